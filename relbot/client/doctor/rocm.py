"""Faults of what torch needs around it: ROCm, rocBLAS's kernels and variables."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from relbot import host, text
from relbot.client.doctor.facts import Facts
from relbot.client.doctor.findings import Finding
from relbot.client.doctor.torch_build import Label, TorchBuild
from relbot.datafiles import DataFiles
from relbot.errors import CheckError, RelbotError
from relbot.inspection.knowledge import knowledge
from relbot.machine import gpus, libraries, rocm
from relbot.model import spelling
from relbot.model.names import TORCH
from relbot.model.packages import KERNELS_PROJECT, RUNTIME_PROJECT, SETTINGS_PROJECT
from relbot.model.recipe import Recipe
from relbot.recipes import ecosystem
from relbot.recipes.query import Query
from relbot.recipes.registry import Recipes
from relbot.rocm import gaps, kernels

_SDK_PACKAGE = "rocm"
# Whole families of kernels. A variable for one solver, such as a release sets, leaves the others.
_MIOPEN_SWITCH = re.compile(
    r"MIOPEN_DEBUG_(CONV_(DIRECT|GEMM|WINOGRAD|IMPLICIT_GEMM|FFT|DIRECT_NAIVE_CONV_\w+)"
    r"|(GCN_ASM|HIP)_KERNELS|OPENCL_CONVOLUTIONS)=(0|no|off|false|disabled?)|MIOPEN_DEBUG_FIND_ONLY_SOLVER=.+"
)


def wrong_rocm(facts: Facts) -> Iterator[Finding]:
    torch = facts.torch
    if not (torch and torch.rocm) or torch.runtime == "bundled":
        return
    needs = f"torch {torch.version} is built for ROCm {torch.rocm}"
    if torch.runtime == "wheel":
        yield from _wrong_runtime_wheel(facts, torch)
        return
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
    unfound = None if loaded or facts.trial.imported else _rocm_library_not_found(facts)
    in_wsl = f" {gpus.WSL_ADVICE}" if facts.in_wsl else ""
    if fitting is None:
        found = loaded or next(iter(facts.installations), None)
        has = f"ROCm {found.version} in {found.path}" if found else "no ROCm"
        other = f", or run {facts.install_command} for a build that fits {found.series}" if found else ""
        fix = f"Install ROCm {torch.rocm}{other}. If it is somewhere unusual, set ROCM_PATH."
        yield Finding("wrong-rocm", f"{needs}, and this machine has {has}.", fix + in_wsl)
    elif unfound and not any((folder / unfound).exists() for folder in rocm.library_folders(fitting.path)):
        fix = (
            f"Install the package of ROCm {torch.rocm} that holds it. If it is in another folder, run "
            "`export LD_LIBRARY_PATH=FOLDER` before the application."
        )
        yield Finding("wrong-rocm", f"{needs}, but the one in {fitting.path} lacks {unfound}.", fix + in_wsl)
    elif loaded or unfound:
        problem = f"loads the {loaded.version} in {loaded.path}" if loaded else "the loader does not find it"
        folders = ":".join(map(str, rocm.library_folders(fitting.path)))
        export = f"export ROCM_PATH={shlex.quote(str(fitting.path))} LD_LIBRARY_PATH={shlex.quote(folders)}"
        yield Finding("wrong-rocm", f"{needs}, but {problem}.", f"Run `{export}` before the application.")


def gpu_support(facts: Facts) -> Iterator[Finding]:
    """Finds the packages, kernel files and library code that torch's ROCm lacks for the main GPU."""
    gpu, torch, home = facts.main_gpu, facts.torch, _home_of_rocblas(facts)
    if gpu is None or (torch and torch.backend != "ROCm"):
        return
    arch, chosen = facts.arch_used(gpu), facts.variables.get(kernels.VARIABLE)
    usual = kernels.kernel_folder(home) if home else None
    folder = Path(chosen) if chosen else usual
    if torch and _lacks_device_package(facts, torch, arch, folder):
        yield _device_package_finding(facts, torch, arch)
        return
    found = []
    with suppress(CheckError):  # a damaged library stops `import torch`, which says more
        found = list(gaps.find(home, [arch], folder)) if home else []
    if (chosen or home) and not kernels.has_kernels(folder, arch):
        where = f"{kernels.VARIABLE}={chosen}" if chosen else str(usual or home)
        cause = f"{where} has no rocBLAS kernels for {arch}, so the first matrix multiplication will abort."
        yield Finding("missing-rocblas-kernels", cause, _how_to_get_kernels(facts, arch, usual))
    elif any(map(gaps.is_fatal, found)):
        cause = (
            f"The kernels for {arch} in {folder} lack their build's *_fallback.dat, so no product will run."
        )
        yield Finding("missing-rocblas-kernels", cause, _how_to_get_kernels(facts, arch, usual))
    found = [gap for gap in found if not gaps.is_fatal(gap)]
    if not all(map(gaps.is_minor, found)):
        yield Finding(
            gaps.FINDING,
            " ".join([f"The ROCm in {home} serves this GPU only in part.", *map(gaps.describe, found)]),
            f"Run those on the CPU, or use a build on a ROCm that has the card. {gaps.way_out(arch)}",
            "warning",
        )


def missing_libraries(facts: Facts) -> Iterator[Finding]:
    """Lists the absent system libraries. An import names only the first, and torchvision's only warns."""
    torch, release = facts.torch, facts.release
    if not (torch and release and release.versions.get(TORCH) == torch.version):
        return
    if names := libraries.missing(release.requirements, facts.interpreter, facts.variables):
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
                f"Run `{host.set_command(name, value)}` before the application.",
                "warning",
            )


def miopen_switches(facts: Facts) -> Iterator[Finding]:
    """Finds debugging variables that take kernels away from MIOpen, as old guides advise for other faults."""
    wanted = wanted_variables(facts)
    switches = {
        name: value
        for name, value in sorted(facts.variables.items())
        if _MIOPEN_SWITCH.fullmatch(f"{name}={value.lower()}") and wanted.get(name) != value
    }
    if switches and facts.torch and facts.torch.backend == "ROCm":
        yield Finding(
            "miopen-switch",
            f"{' and '.join(map('='.join, switches.items()))} takes kernels away from MIOpen. A convolution "
            "that no other kernel serves then fails with miopenStatusUnknownError, and others may be slow.",
            f"Run `{host.unset_command(*switches)}`, and take it out of the place that sets it.",
            "warning",
        )


def wanted_variables(facts: Facts) -> dict[str, str]:
    """Lists the variables that torch needs: from the release if it is this torch's, else the recipe's."""
    torch, release = facts.torch, facts.release
    if not torch or torch.backend != "ROCm":
        return {}
    if release and release.runtime_env is not None and release.versions.get(TORCH) == torch.version:
        return release.runtime_env
    if SETTINGS_PROJECT in facts.interpreter.installed:  # it sets them, from the publisher's own recipe
        return {}
    arch = facts.main_gpu.arch if facts.main_gpu else next(iter(Label.of(torch.version).archs), None)
    recipe = _recipe(facts, arch) if arch else None
    wanted = dict(recipe.advice.runtime_env) if recipe else {}
    # Another torch needs this one only beside a triton that does not fit, which has its own finding.
    wanted.pop("TORCH_DISABLE_NATIVE_JIT", None)
    if facts.interpreter.installed.keys().isdisjoint(ecosystem.table()["triton"].distributions):
        wanted.pop("AMDGCN_USE_BUFFER_OPS", None)
    return wanted


def _wrong_runtime_wheel(facts: Facts, torch: TorchBuild) -> Iterator[Finding]:
    installed, home = facts.interpreter.installed.get(RUNTIME_PROJECT), _home_of_rocblas(facts)
    loaded = facts.trial.hip_library
    if installed != torch.runtime_version:
        has = f"version {installed}" if installed else "none"
        yield Finding(
            "wrong-rocm",
            f"torch {torch.version} runs on {RUNTIME_PROJECT} {torch.runtime_version}, and this environment "
            f"has {has}.",
            f"Run {facts.install_command}, or the line in the release's notes, without `--no-deps`.",
        )
    elif loaded and home and not loaded.resolve().is_relative_to(home.resolve()):
        yield Finding(
            "wrong-rocm",
            f"torch has its own ROCm, but {loaded} was loaded before it.",
            "Take that library out of LD_PRELOAD, and import torch before any other package that uses ROCm.",
        )


def _lacks_device_package(facts: Facts, torch: TorchBuild, arch: str, kernel_folder: Path | None) -> bool:
    if torch.runtime != "sdk" and not torch.split:
        return False
    installed = facts.interpreter.installed
    if torch.split and not (
        f"amd-torch-device-{arch}" in installed or any(torch.folder.glob(f".kpack/*{arch}[._-]*"))
    ):
        return True
    if kernels.VARIABLE in facts.variables or f"rocm-sdk-device-{arch}" in installed:
        return False
    return _home_of_rocblas(facts) is not None and not kernels.has_kernels(kernel_folder, arch)


def _device_package_finding(facts: Facts, torch: TorchBuild, arch: str) -> Finding:
    cause = (
        f"torch {torch.version} gets its GPU code from a package for each GPU, and that for {arch} is absent."
    )
    if Label.of(torch.version).archs:  # one of relbot's, which lists AMD's files by their addresses
        fix = f"Run {facts.install_command}, which installs rocm-sdk-device-{arch}."
    else:
        wanted = host.quote(f"torch[device-{arch}]=={torch.version}")
        fix = (
            f"Run `pip install {wanted} --index-url INDEX`, where INDEX is AMD's index that torch came from."
        )
    return Finding("missing-device-package", cause, fix)


def _how_to_get_kernels(facts: Facts, arch: str, usual: Path | None) -> str:
    site, chosen = facts.interpreter.site_packages, facts.variables.get(kernels.VARIABLE)
    placed = []
    if KERNELS_PROJECT in facts.interpreter.installed:
        placed.append(site / KERNELS_PROJECT.replace("-", "_") / "library")
    others = [folder for folder in (usual, *placed) if chosen and folder != Path(chosen)]
    if kernels.VARIABLE in os.environ and any(kernels.has_kernels(folder, arch) for folder in others):
        return f"Run `{host.unset_command(kernels.VARIABLE)}`: it hides a folder that has them."
    if placed or (facts.torch and facts.torch.runtime in ("wheel", "sdk")):
        return f"Run {facts.install_command}, which puts the kernels for this GPU in place."
    recipe = _recipe(facts, arch)
    source = recipe.kernels.where_to_get if recipe and recipe.kernels else "Install ROCm's rocblas package."
    if facts.torch and facts.torch.runtime == "bundled":
        source = "Use another torch, since this one ignores the machine's rocBLAS."
    return f"{facts.install_command} puts them in place if the release has them. Otherwise: {source}"


def _rocm_library_not_found(facts: Facts) -> str | None:
    output = "\n".join(failure.output for failure in facts.trial.failures)
    names = re.findall(r"\b([\w+.-]{1,80}): cannot open shared object", output)
    return next(filter(knowledge().is_rocm, names), None)


def _home_of_rocblas(facts: Facts) -> Path | None:
    """Finds the prefix of the ROCm whose maths libraries torch loads."""
    torch, site = facts.torch, facts.interpreter.site_packages
    if torch and torch.runtime == "bundled":
        return torch.folder
    if torch and torch.runtime != "system":
        name = "_rocm_sdk_libraries*" if torch.runtime == "sdk" else RUNTIME_PROJECT.replace("-", "_")
        return next(
            (found for folder in (torch.folder.parent, site) for found in sorted(folder.glob(name))), None
        )
    found = facts.loaded_rocm or facts.fitting_rocm
    return found.path if found else None


def _recipe(facts: Facts, arch: str) -> Recipe | None:
    """Resolves the bundled recipe for this set-up. None if there is none, or torch's version is odd."""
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
            toolchain="pip" if torch.runtime == "sdk" else "system",
            runtime="system" if torch.runtime == "bundled" else torch.runtime,
        )
        return _bundled_recipes().resolve(query)
    except (RelbotError, ValueError):
        return None


@cache
def _bundled_recipes() -> Recipes:
    return Recipes(DataFiles())
