"""Places the rocBLAS kernels and the variables of a release that has no wheels for them, as in relbot 0.1."""

import shutil
from pathlib import Path

from relbot import disk
from relbot.client.install.fetching import UNCHANGED
from relbot.client.install.needs import Needs
from relbot.errors import CheckError
from relbot.model.catalogue import Build
from relbot.model.receipt import KERNELS_PATH, KERNELS_VARIABLE, STARTUP_FILE
from relbot.rocm import kernel_archive, kernels


def system_kernels(build: Build, needs: Needs) -> Path | None:
    """The kernel folder of the ROCm that this build will run on."""
    if build.sdk:
        roots = sorted(needs.interpreter.site_packages.glob("_rocm_sdk_libraries*"))
    else:
        roots = [found.path] if (found := needs.installation(build.key.rocm)) else []
    return next(filter(None, map(kernels.kernel_folder, roots)), None)


def try_kernels(build: Build, stage: Path) -> None:
    """Raises, while the environment is still untouched, if the archive does not unpack."""
    if archive := build.unpackaged_kernels:
        try:
            kernel_archive.assemble(stage / archive.name, None, stage / "trial")
        except CheckError as problem:
            raise CheckError(problem.message, f"{UNCHANGED} Report it at {build.url}") from None


def place_kernels(build: Build, needs: Needs, stage: Path) -> Path | None:
    """Unpacks the archive, even where ROCm has kernels of its own: the release was tested with these."""
    target = needs.interpreter.prefix / KERNELS_PATH
    if (archive := build.unpackaged_kernels) is None:
        shutil.rmtree(target, ignore_errors=True)  # an earlier build's
        return None
    return kernel_archive.assemble(stage / archive.name, system_kernels(build, needs), target)


def set_variables(build: Build, site_packages: Path) -> Path:
    """Writes a .pth file, which Python runs however it is started, or removes one that is not needed."""
    path = site_packages / STARTUP_FILE
    values = {name: ascii(value) for name, value in build.unpackaged_variables.items()}
    if build.unpackaged_kernels:  # found at start-up, so that the environment can move
        values[KERNELS_VARIABLE] = f"os.path.join(sys.prefix, *{KERNELS_PATH.parts!a})"
    lines = [f"import os, sys; os.environ.setdefault({name!a}, {value})\n" for name, value in values.items()]
    if lines:
        disk.write_atomically(path, "# Written by `relbot install`.\n" + "".join(lines))
    else:
        path.unlink(missing_ok=True)
    return path
