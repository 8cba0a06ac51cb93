"""What torch needs when it runs: rocBLAS kernels and variables. All of it lives inside the environment."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from relbot import disk
from relbot.install.needs import Needs
from relbot.machine import kernels
from relbot.machine.python import Interpreter
from relbot.model.catalogue import Build
from relbot.model.receipt import KERNELS_PATH, STARTUP_FILE


def system_kernels(build: Build, needs: Needs) -> Path | None:
    """The kernel folder of the ROCm that this build will run on."""
    if build.sdk:
        roots = sorted(needs.interpreter.site_packages.glob("_rocm_sdk_libraries*"))
    else:
        roots = [found.path] if (found := needs.installation(build.key.rocm)) else []
    return next(filter(None, map(kernels.kernel_folder, roots)), None)


def place_kernels(build: Build, needs: Needs, stage: Path) -> Path | None:
    """Even where ROCm has kernels of its own: the release was tested with exactly the attached ones."""
    target = needs.interpreter.prefix / KERNELS_PATH
    if build.kernels is None:
        shutil.rmtree(target, ignore_errors=True)  # an earlier build's
        return None
    return kernels.assemble(stage / build.kernels.name, system_kernels(build, needs), target)


def set_variables(interpreter: Interpreter, variables: Mapping[str, str]) -> None:
    """Python runs a .pth file however it is started, which an activation script cannot promise."""
    path = interpreter.site_packages / STARTUP_FILE
    lines = [f"import os; os.environ.setdefault({name!a}, {value!a})\n" for name, value in variables.items()]
    if lines:
        disk.write_atomically(path, "# Written by `relbot install`.\n" + "".join(lines))
    else:
        path.unlink(missing_ok=True)
