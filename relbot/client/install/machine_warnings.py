"""Warns of what could still keep a fitting build from working on this machine."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse

from relbot import text
from relbot.client.choosing.target_machine import TargetMachine
from relbot.errors import CheckError
from relbot.machine import gpus, libraries, visibility
from relbot.model.catalogue import Build
from relbot.model.runtime import LibraryGap
from relbot.presentation.caveats import caveats
from relbot.rocm import gaps, kernels

_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


def about_build(build: Build, machine: TargetMachine, *, for_this_machine: bool) -> Iterator[str]:
    """Yields the build's caveats. `for_this_machine`, the gaps are those of the ROCm that it will use."""
    if for_this_machine:
        build = build.model_copy(update={"library_gaps": tuple(_gaps(build, machine))})
    yield from map(str, caveats(build, machine.archs))
    for arch in machine.archs:
        if arch not in build.key.archs:
            yield f"This build has no code for your {arch}; --arch {arch} looks for one that has."


def about_machine(build: Build, machine: TargetMachine) -> Iterator[str]:
    if names := libraries.missing(build.requirements, machine.interpreter, os.environ):
        listed = text.one_line(", ".join(names))
        yield f"The wheels link against {listed}, which this machine lacks. {libraries.REMEDY}"
    if not build.key.gpus:
        return
    yield from _rocm(build, machine)
    yield from _first_gpu(build)
    yield from _kernels(build, machine)
    if os.environ.get(_OVERRIDE) and _OVERRIDE not in build.runtime_env:
        yield f"{_OVERRIDE} is set, so ROCm will look for another GPU's code. Unset it everywhere."
    if machine.os == "linux" and (problem := gpus.access_problem()):
        yield problem
    if gpus.in_wsl():
        yield gpus.WSL_ADVICE


def _kernels(build: Build, machine: TargetMachine) -> Iterator[str]:
    chosen = os.environ.get(kernels.VARIABLE)
    if build.with_role("kernels") or build.brings_rocm:  # which has the kernels of the build's GPUs
        if chosen and "relbot" not in chosen:
            yield f"{kernels.VARIABLE} is set, and hides the release's rocBLAS kernels. Unset it."
        return
    own_rocm = machine.rocm_of(build.key.rocm)
    if chosen or own_rocm is None:
        return
    folder = kernels.kernel_folder(own_rocm.path)
    served = [arch for arch in machine.archs if arch in build.key.gpus]
    if lacking := [arch for arch in served if not kernels.has_kernels(folder, arch)]:
        yield (
            f"This ROCm has no rocBLAS kernels for {' and '.join(lacking)}, and the release has none, "
            f"so the first matmul will abort. `relbot doctor` says where to get them."
        )


def _gaps(build: Build, machine: TargetMachine) -> list[LibraryGap]:
    """Finds the gaps of the ROCm that the build will run on, with the kernels that it will use."""
    mine = [arch for arch in machine.archs if arch in build.key.gpus]
    recorded = [gap for gap in build.library_gaps if gap.gpu in mine]
    if not build.brings_rocm and (installation := machine.rocm_of(build.key.rocm)):
        with suppress(CheckError):
            found = gaps.find(installation.path, mine)
            if build.with_role("kernels"):
                return [
                    *filter(gaps.is_in_kernel_files, recorded),
                    *filterfalse(gaps.is_in_kernel_files, found),
                ]
            return [*filterfalse(gaps.is_fatal, found)]  # missing kernel files have a warning of their own
    return recorded


def _first_gpu(build: Build) -> Iterator[str]:
    present = gpus.find_gpus()
    served = [gpu for gpu in present if gpu.arch in build.key.gpus]
    seen = visibility.visible(present, os.environ)
    if served and seen and seen[0] not in served:
        yield (
            f"Device 0 is a {seen[0].arch}, and this build has no code for it. "
            f"Run `{visibility.command_to_show_only(served, os.environ)}` before the application."
        )


def _rocm(build: Build, machine: TargetMachine) -> Iterator[str]:
    if build.brings_rocm:
        return
    fitting = machine.rocm_of(build.key.rocm)
    if fitting is None:
        yield f"torch will not import until ROCm {build.key.rocm} is installed."
    elif fitting != (first := machine.rocm_installations[0]):
        yield (
            f"This build needs the ROCm in {fitting.path}, but {first.path} comes first. "
            f"Set ROCM_PATH={fitting.path} and LD_LIBRARY_PATH={fitting.path / 'lib'} when you run it."
        )
