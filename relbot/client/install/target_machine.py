"""Describes what a build must fit: the GPU, the ROCm and the Python, as found or as the user names them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from relbot.errors import UsageError
from relbot.machine import gpus, rocm, sysroot
from relbot.machine.python import Interpreter
from relbot.machine.rocm import Rocm
from relbot.model import spelling
from relbot.model.names import OperatingSystem

_CXX_LIBRARIES = ("usr/lib/*-linux-gnu/libstdc++.so.6", "usr/lib64/libstdc++.so.6", "usr/lib/libstdc++.so.6")


@dataclass(frozen=True)
class TargetMachine:
    archs: tuple[str, ...]
    all_archs: bool  # named by the user; of several that were found, one will do
    interpreter: Interpreter
    rocm_installations: tuple[Rocm, ...]
    glibcxx: str | None = None
    rocm: str | None = None  # the series that the user asked for
    torch: str | None = None
    cards: tuple[str, ...] = ()

    @property
    def os(self) -> OperatingSystem | None:
        platform = self.interpreter.platform
        if platform.startswith("win"):
            return "windows"
        return "linux" if platform.startswith("linux") else None

    def rocm_of(self, series: str | None) -> Rocm | None:
        return next((found for found in self.rocm_installations if found.series == series), None)

    def __str__(self) -> str:
        parts = [" and ".join(self.archs) + (f" ({', '.join(self.cards)})" if self.cards else "")]
        versions = " and ".join(found.version for found in self.rocm_installations)
        parts += [f"ROCm {versions}" if versions else "no ROCm", f"Python {self.interpreter.version}"]
        if self.interpreter.glibc:
            parts.append(f"glibc {self.interpreter.glibc}")
        return ", ".join(parts)


def describe_machine(
    interpreter: Interpreter,
    archs: Sequence[str],
    rocm_version: str | None,
    torch: str | None,
    without_gpu: Sequence[str] = (),
) -> TargetMachine:
    """Looks at the machine. `without_gpu` are the architectures to assume where it shows no GPU."""
    if not archs and not gpus.find_gpus():
        archs = without_gpu
    found = [] if archs else _working_gpus()
    series = spelling.series(rocm_version) if rocm_version and rocm_version != spelling.LATEST else None
    return TargetMachine(
        archs=tuple(archs or dict.fromkeys(gpu.arch for gpu in found)),
        all_archs=bool(archs),
        interpreter=interpreter,
        rocm_installations=tuple(rocm.find_installations()),
        glibcxx=_newest_glibcxx(interpreter),
        rocm=series,
        torch=torch,
        cards=tuple(dict.fromkeys(gpu.name for gpu in found if gpu.arch not in gpu.name)),
    )


def _working_gpus() -> list[gpus.Gpu]:
    """Lists the GPUs to serve. An integrated one counts only where there is no card beside it."""
    found = gpus.find_gpus()
    if found:
        return [gpu for gpu in found if not gpu.integrated] or found
    remedy = 'Name the card with --arch, such as --arch "RX 5700 XT", or ask for --arch cpu.'
    if gpus.in_wsl():
        raise UsageError(
            "This is WSL, which does not tell relbot what the GPU is.", f"{remedy} {gpus.WSL_ADVICE}"
        )
    if idle := gpus.cards_without_compute():
        raise UsageError(
            f"The AMD GPU at {idle[0]} is not known to the kernel's compute driver.",
            f"`relbot doctor` says why. To install all the same: {remedy}",
        )
    raise UsageError("Found no AMD GPU on this machine.", remedy)


def _newest_glibcxx(interpreter: Interpreter) -> str | None:
    root = sysroot.resolve()
    libraries = [path for pattern in _CXX_LIBRARIES for path in root.glob(pattern)]
    libraries.append(interpreter.prefix / "lib/libstdc++.so.6")  # conda brings its own
    versions = [
        version.decode()
        for library in libraries
        if library.is_file()
        for version in re.findall(rb"GLIBCXX_(3\.4\.\d+)\0", library.read_bytes())
    ]
    return max(versions, key=Version, default=None)
