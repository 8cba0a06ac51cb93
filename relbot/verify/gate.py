"""What a build folder must pass before anything in it is installed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relbot import disk
from relbot.errors import CheckError, UsageError
from relbot.inspection import matching, metadata
from relbot.inspection.findings import InspectedWheel, Problem
from relbot.inspection.wheels import inspect_wheels
from relbot.model.checks import PARTIAL_COVERAGE
from relbot.model.manifest import CheckResult, Manifest
from relbot.model.names import TORCH
from relbot.model.recipe import Download
from relbot.rocm import kernel_wheel, kernels, routes
from relbot.verify.judging import result
from relbot.verify.packages import Fetch, Packages, runtime_problems
from relbot.verify.prober import Log


@dataclass(frozen=True)
class Admitted:
    main: tuple[InspectedWheel, ...]
    extras: tuple[InspectedWheel, ...]
    rejected: dict[Path, str]  # extras, each with its first problem
    excused: tuple[CheckResult, ...]


def check_completeness(manifest: Manifest, dist: Path) -> None:
    """Refuses a build that lacks a package for something that its plan calls for."""
    if missing := routes.missing_packages(manifest):
        raise CheckError(f"{dist} lacks {' and '.join(missing)}.", "Run `relbot build` again.")


def installed_kernels(manifest: Manifest, prefix: Path) -> Path | None:
    """The folder of the release's rocBLAS kernels in the environment at `prefix`, if it ships any."""
    shipped, planned = manifest.with_role("kernels"), manifest.plan.kernels
    if not (shipped and planned):
        return None
    folder = next(prefix.glob(f"**/site-packages/{kernel_wheel.PACKAGE}/library"), None)
    if not manifest.shipped_rocm:  # which may have the kernels of some of these GPUs itself
        for arch in planned.archs:
            if not kernels.has_kernels(folder, arch):
                raise CheckError(
                    f"{shipped[0].name} has no rocBLAS kernels for {arch}.",
                    planned.where_to_get or f"It must hold TensileLibrary_lazy_{arch}.dat.",
                )
    return folder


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
    extras = {dist / wheel.name for wheel in manifest.with_role("extra")}
    found = [*inspection.problems, *runtime_problems(manifest, packages, inspection.files)]
    rejected = {p.wheel: p.message for p in reversed(found) if p.wheel and p.wheel in extras}
    problems = [problem for problem in found if problem.wheel not in extras]
    main = tuple(wheel for wheel in inspection.files if wheel.path not in extras)
    # Some of torch's source files are compiled for certain GPUs only, and a recipe can say so.
    excused = [p for p in problems if p.id == PARTIAL_COVERAGE.id and p.id in plan.advice.known_failures]
    _refuse([problem for problem in problems if problem not in excused])
    torch = next((wheel for wheel in main if wheel.project == TORCH), None)
    # Only now are the archives known to be sound.
    _refuse(list(routes.named(plan.toolchain.route).inspect(plan, torch, packages.own)))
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
    given: Download, chosen: Path | None, companions: Sequence[InspectedWheel], fetch: Fetch
) -> InspectedWheel:
    """Finds the torch that the companions were built against. It is not inspected, but must fit them."""
    if chosen is None:
        if not given.url:
            raise UsageError(f"These wheels were built against {given.name}.", "Name it with --torch-wheel.")
        path = fetch(given)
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


def _refuse(problems: Sequence[Problem]) -> None:
    if problems:
        listed = "\n".join(f"[{problem.id}] {problem.message}" for problem in problems)
        raise CheckError(f"The wheels failed inspection:\n{listed}", "Correct the recipe, and build again.")
