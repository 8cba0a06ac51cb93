"""Faults of what torch needs around it: ROCm, rocBLAS's kernels and variables."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from relbot import text
from relbot.datafiles import DataFiles
from relbot.doctor import override
from relbot.doctor.facts import Facts
from relbot.doctor.findings import Finding
from relbot.doctor.torch_build import Label
from relbot.errors import RelbotError
from relbot.inspection.knowledge import knowledge
from relbot.machine import kernels, libraries, rocm
from relbot.model import spelling
from relbot.model.names import TORCH
from relbot.model.recipe import Recipe
from relbot.recipes.catalogue import Catalogue
from relbot.recipes.query import Query

_SDK_PACKAGE = "rocm"


def wrong_rocm(facts: Facts) -> Iterator[Finding]:
    torch = facts.torch
    if not (torch and torch.rocm) or torch.runtime == "bundled":
        return
    needs = f"torch {torch.version} is built for ROCm {torch.rocm}"
    if torch.runtime == "sdk":
        sdk = facts.interpreter.installed.get(_SDK_PACKAGE)
        if Label.of(f"+rocm{sdk}").rocm != torch.rocm:
            has = f"version {sdk}" if sdk else "none"
            fix = f"Run {facts.install_command}, which installs it from AMD's index."
            yield Finding("wrong-rocm", f"{needs} from pip, and this environment has {has}.", fix)
        return
    loaded, fitting = facts.loaded_rocm, facts.fitting_rocm
    if loaded and loaded.series == torch.rocm:
        return
    if fitting is None:
        found = loaded or next(iter(facts.installations), None)
        has = f"ROCm {found.version} in {found.path}" if found else "no ROCm"
        other = f", or run {facts.install_command} for a build that fits {found.series}" if found else ""
        fix = f"Install ROCm {torch.rocm}{other}. If it is somewhere unusual, set ROCM_PATH."
        yield Finding("wrong-rocm", f"{needs}, and this machine has {has}.", fix)
    elif loaded or (not facts.trial.imported and _rocm_library_not_found(facts)):
        problem = f"loads the {loaded.version} in {loaded.path}" if loaded else "the loader does not find it"
        folders = ":".join(map(str, rocm.library_folders(fitting.path)))
        export = f"export ROCM_PATH={shlex.quote(str(fitting.path))} LD_LIBRARY_PATH={shlex.quote(folders)}"
        yield Finding("wrong-rocm", f"{needs}, but {problem}.", f"Run `{export}` before the application.")


def missing_kernels(facts: Facts) -> Iterator[Finding]:
    gpu, torch = facts.main_gpu, facts.torch
    chosen = facts.variables.get(kernels.VARIABLE)
    home = _home_of_rocblas(facts)
    if gpu is None or (torch and torch.backend != "ROCm") or not (chosen or home):
        return
    arch = override.borrowed_arch(facts) or gpu.arch
    usual = kernels.kernel_folder(home) if home else None
    if kernels.has_kernels(Path(chosen) if chosen else usual, arch):
        return
    placed = facts.receipt.kernels if facts.receipt else None
    if chosen and any(
        kernels.has_kernels(folder, arch) for folder in (usual, Path(placed) if placed else None)
    ):
        fix = f"Run `unset {kernels.VARIABLE}`: it hides a folder that has them."
    elif placed:
        fix = f"Run {facts.install_command} again, which puts them in place."
    else:
        recipe = _recipe(facts, arch)
        source = (
            recipe.kernels.where_to_get if recipe and recipe.kernels else "Install ROCm's rocblas package."
        )
        fix = f"{facts.install_command} puts them in place if the release has them. Otherwise: {source}"
    where = f"{kernels.VARIABLE}={chosen}" if chosen else str(usual or home)
    cause = f"{where} has no rocBLAS kernels for {arch}, so the first matrix multiplication will abort."
    yield Finding("missing-rocblas-kernels", cause, fix)


def missing_libraries(facts: Facts) -> Iterator[Finding]:
    """An import names only the first, and torchvision's at most warns."""
    torch, receipt = facts.torch, facts.receipt
    if not (torch and receipt and receipt.versions.get(TORCH) == torch.version):
        return
    if names := libraries.missing(receipt.requirements, facts.interpreter, facts.variables):
        fatal = any(name in failure.output for failure in facts.trial.failures for name in names)
        yield Finding(
            "missing-shared-library",
            f"The wheels link against {text.one_line(', '.join(names))}, which this machine lacks.",
            libraries.REMEDY,
            "error" if fatal else "warning",
        )


def missing_variables(facts: Facts) -> Iterator[Finding]:
    for name, value in wanted_variables(facts).items():
        if facts.variables.get(name) != value:
            state = f"is {facts.variables[name]}" if facts.variables.get(name) else "is not set"
            yield Finding(
                "missing-variable",
                f"{name} {state}. On this GPU torch needs it to be {value}, or it is slow or fails.",
                f"Run `export {name}={shlex.quote(value)}` before the application.",
                "warning",
            )


def wanted_variables(facts: Facts) -> dict[str, str]:
    """From the receipt while it describes the installed torch, else from the GPU's recipe."""
    torch, receipt = facts.torch, facts.receipt
    if not torch or torch.backend != "ROCm":
        return {}
    if receipt and receipt.versions.get(TORCH) == torch.version:
        return receipt.runtime_env
    arch = facts.main_gpu.arch if facts.main_gpu else next(iter(Label.of(torch.version).archs), None)
    recipe = _recipe(facts, arch) if arch else None
    return recipe.advice.runtime_env if recipe else {}


def _rocm_library_not_found(facts: Facts) -> bool:
    output = "\n".join(failure.output for failure in facts.trial.failures)
    return any(map(knowledge().is_rocm, re.findall(r"\b([\w+.-]{1,80}): cannot open shared object", output)))


def _home_of_rocblas(facts: Facts) -> Path | None:
    torch = facts.torch
    if torch and torch.runtime == "bundled":
        return torch.folder
    if torch and torch.runtime == "sdk":
        return next(
            filter(kernels.kernel_folder, sorted(torch.folder.parent.glob("_rocm_sdk_libraries*"))), None
        )
    found = facts.loaded_rocm or facts.fitting_rocm
    return found.path if found else None


def _recipe(facts: Facts, arch: str) -> Recipe | None:
    """None for a GPU without a recipe, or a torch whose version says too little."""
    torch = facts.torch
    if torch is None:
        return None
    try:
        query = Query(
            archs=[arch],
            torch=spelling.torch_version(torch.version),
            python=facts.interpreter.version,
            rocm=torch.rocm,
            os="windows" if facts.interpreter.platform.startswith("win") else "linux",
        )
        return Catalogue(DataFiles()).resolve(query)
    except (RelbotError, ValueError):
        return None
