"""What a build folder must pass before anything in it is installed."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from relbot import disk
from relbot.errors import CheckError, UsageError
from relbot.inspection import matching, metadata
from relbot.inspection.findings import InspectedWheel, Problem
from relbot.inspection.wheels import inspect_wheels
from relbot.model.checks import PARTIAL_COVERAGE
from relbot.model.manifest import CheckResult, Manifest
from relbot.model.names import MAIN_PROJECTS, TORCH
from relbot.model.plan import Plan
from relbot.model.recipe import Download
from relbot.verify.judging import result
from relbot.verify.packages import Packages, runtime_problems
from relbot.verify.prober import Log

_SDK = "rocm"
_SDK_LOADER = "torch/_rocm_init.py"


@dataclass(frozen=True)
class Admitted:
    main: tuple[InspectedWheel, ...]
    extras: tuple[InspectedWheel, ...]
    rejected: dict[Path, str]  # extras, each with its first problem
    excused: tuple[CheckResult, ...]


def check_hashes(manifest: Manifest, dist: Path) -> None:
    for file in manifest.local_files:
        path = dist / file.name
        if not path.is_file() or disk.sha256(path) != file.sha256:
            fault = "differs from the one in the manifest" if path.is_file() else "is missing"
            raise CheckError(
                f"{path} {fault}.", "Fetch the build's files again, or run `relbot build` again."
            )


def admit(manifest: Manifest, dist: Path, packages: Packages, log: Log) -> Admitted:
    """Inspects the wheels as a set. A faulty extra is set aside, and any other problem raises."""
    plan = manifest.plan
    _refuse(packages.problems)
    expected = [project.name for project in plan.projects if not project.extra and not project.prebuilt]
    inspection = inspect_wheels(
        [dist / wheel.name for wheel in manifest.wheels], plan.key.gpus, expected=expected
    )
    for note in inspection.notes:
        log(f"note: {note}")
    extras = {dist / wheel.name for wheel in manifest.wheels if wheel.project not in MAIN_PROJECTS}
    found = [*inspection.problems, *runtime_problems(manifest, packages, inspection.files)]
    rejected = {p.wheel: p.message for p in reversed(found) if p.wheel and p.wheel in extras}
    problems = [problem for problem in found if problem.wheel not in extras]
    main = tuple(wheel for wheel in inspection.files if wheel.path not in extras)
    # Some of torch's source files are compiled for certain GPUs only, and a recipe can say so.
    excused = [p for p in problems if p.id == PARTIAL_COVERAGE.id and p.id in plan.advice.known_failures]
    _refuse([*(problem for problem in problems if problem not in excused), *_undeclared_sdk(plan, main)])
    _refuse(_missing_sdk_loader(plan, main))  # only now are the archives known to be sound
    for wheel in main:
        log(f"{wheel.path.name}: GPU code: {', '.join(wheel.archs) or 'none'}")
    return Admitted(
        main,
        tuple(wheel for wheel in inspection.files if wheel.path in extras and wheel.path not in rejected),
        rejected,
        tuple(
            result(PARTIAL_COVERAGE, "failed", p.message).model_copy(update={"known": True}) for p in excused
        ),
    )


def prebuilt_torch(
    given: Download, chosen: Path | None, companions: Sequence[InspectedWheel], folder: Path
) -> InspectedWheel:
    """Finds the torch that the companions were built against. It is not inspected, but must fit them."""
    if chosen is None:
        if not given.url:
            raise UsageError(f"These wheels were built against {given.name}.", "Name it with --torch-wheel.")
        from relbot import net

        path = net.download(given.url, folder / given.name, given.sha256)
    elif chosen.is_file() and chosen.name == given.name and disk.sha256(chosen) == given.sha256:
        path = chosen
    else:
        raise UsageError(
            f"{chosen} is not the torch that these wheels were built against.",
            f"Give --torch-wheel the file {given.name}, with SHA-256 {given.sha256}.",
        )
    torch = InspectedWheel(path, metadata.read_identity(path))
    _refuse(list(matching.conflicts([torch, *companions])))
    return torch


def _undeclared_sdk(plan: Plan, wheels: Sequence[InspectedWheel]) -> list[Problem]:
    if plan.toolchain.kind != "pip" or plan.key.rocm is None:
        return []
    return [
        Problem(
            "undeclared-sdk", f"{wheel.path.name} is built on ROCm's pip SDK, but does not require {_SDK}."
        )
        for wheel in wheels
        if wheel.identity and wheel.project == TORCH
        if all(canonicalize_name(found.name) != _SDK for found in matching.applicable(wheel.identity))
    ]


def _missing_sdk_loader(plan: Plan, wheels: Sequence[InspectedWheel]) -> list[Problem]:
    """Looks for the SDK's loader. Without it, torch finds the SDK only through the build's search paths."""
    torch = next((wheel.path for wheel in wheels if wheel.project == TORCH), None)
    if plan.toolchain.kind != "pip" or plan.key.rocm is None or torch is None:
        return []
    with zipfile.ZipFile(torch) as archive:
        if _SDK_LOADER in archive.namelist():
            return []
    return [Problem("no-sdk-loader", f"{torch.name} is built on ROCm's pip SDK, but has no {_SDK_LOADER}.")]


def _refuse(problems: Sequence[Problem]) -> None:
    if problems:
        listed = "\n".join(f"[{problem.id}] {problem.message}" for problem in problems)
        raise CheckError(f"The wheels failed inspection:\n{listed}", "Correct the recipe, and build again.")
