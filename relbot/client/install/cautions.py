"""What could still keep a fitting build from working on this machine."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse

from relbot import text
from relbot.client.install import unpackaged
from relbot.client.install.needs import Needs
from relbot.errors import CheckError
from relbot.machine import gpus, libraries, visibility
from relbot.model.catalogue import Build
from relbot.model.receipt import KERNELS_VARIABLE
from relbot.model.runtime import LibraryGap
from relbot.rocm import gaps, kernels

_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


def about_build(build: Build, needs: Needs) -> Iterator[str]:
    if build.rehearsal:
        yield "This is a rehearsal build: its wheels are not PyTorch."
    if build.key.has_device and not build.tested_on:
        yield "This build was not tested on a GPU."
    if build.failed_checks:
        yield f"Known to fail: {', '.join(build.failed_checks)}. The release's notes say why."
    if build.flaky_checks:
        yield f"Flaky: {', '.join(build.flaky_checks)} failed once, and passed when run again."
    for arch in needs.archs:
        if arch not in build.key.archs:
            yield f"This build has no code for your {arch}; --arch {arch} looks for one that has."
        elif build.tested_arch not in (None, arch):
            yield f"This build was tested on {build.tested_arch}, but not on {arch}."


def about_machine(build: Build, needs: Needs, where_to_get_kernels: str) -> Iterator[str]:
    if names := libraries.missing(build.requirements, needs.interpreter, os.environ):
        listed = text.one_line(", ".join(names))
        yield f"The wheels link against {listed}, which this machine lacks. {libraries.REMEDY}"
    if not build.key.gpus:
        return
    yield from _rocm(build, needs)
    yield from (f"Missing operations: {text.one_line(gaps.describe(gap))}" for gap in _gaps(build, needs))
    yield from _first_gpu(build)
    folder = unpackaged.system_kernels(build, needs)
    chosen = os.environ.get(KERNELS_VARIABLE)
    if (build.kernels or build.brings_rocm) and chosen and "relbot" not in chosen:
        yield f"{KERNELS_VARIABLE} is set, and hides the release's rocBLAS kernels. Unset it."
    lacking = [a for a in needs.archs if a in build.key.gpus and not kernels.has_kernels(folder, a)]
    # A runtime brings the kernels of the GPUs that it was installed for.
    if lacking and not (build.kernels or build.brings_rocm or chosen) and needs.installation(build.key.rocm):
        yield (
            f"This ROCm has no rocBLAS kernels for {' and '.join(lacking)}, and the release has none, "
            f"so the first matmul will abort. {where_to_get_kernels or 'Install the rocblas package.'}"
        )
    if os.environ.get(_OVERRIDE) and _OVERRIDE not in build.runtime_env:
        yield f"{_OVERRIDE} is set, so ROCm will look for another GPU's code. Unset it everywhere."
    if needs.os == "linux" and (problem := gpus.access_problem()):
        yield problem
    if gpus.in_wsl():
        yield gpus.WSL_ADVICE


def _gaps(build: Build, needs: Needs) -> list[LibraryGap]:
    """The gaps of what the build will run on. Libraries and kernels may each be its own or the machine's."""
    mine = [arch for arch in needs.archs if arch in build.key.gpus]
    recorded = [gap for gap in build.library_gaps if gap.gpu in mine]
    if not build.brings_rocm and (installation := needs.installation(build.key.rocm)):
        with suppress(CheckError):
            found = gaps.find(installation.path, mine)
            if build.kernels:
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


def _rocm(build: Build, needs: Needs) -> Iterator[str]:
    if build.brings_rocm:
        return
    fitting = needs.installation(build.key.rocm)
    if fitting is None:
        yield f"torch will not import until ROCm {build.key.rocm} is installed."
    elif fitting != needs.installations[0]:
        yield (
            f"This build needs the ROCm in {fitting.path}, but {needs.installations[0].path} comes first. "
            f"Set ROCM_PATH={fitting.path} and LD_LIBRARY_PATH={fitting.path / 'lib'} when you run it."
        )
