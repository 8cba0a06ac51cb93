"""Describes what a build must fit: the GPU, the ROCm and the Python, as found or as the user names them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.version import Version

from relbot.errors import UsageError
from relbot.machine import gpus, rocm, sysroot
from relbot.machine.python import Interpreter
from relbot.machine.rocm import Rocm
from relbot.model.names import BuildKey

_CXX_LIBRARIES = ("usr/lib/*-linux-gnu/libstdc++.so.6", "usr/lib64/libstdc++.so.6", "usr/lib/libstdc++.so.6")


@dataclass(frozen=True)
class Wishes:
    """What `--arch`, `--rocm` and `--torch` ask for."""

    archs: tuple[str, ...] = ()
    rocm: str | None = None  # a series
    torch: str | None = None

    def unmet_by(self, key: BuildKey) -> Iterator[str]:
        if lacking := [arch for arch in self.archs if arch not in key.archs]:
            yield f"it has no code for {' and '.join(lacking)}"
        if self.rocm and key.rocm not in (None, self.rocm):
            yield f"it is for ROCm {key.rocm}, not {self.rocm}"
        if self.torch and Version(key.torch) != Version(self.torch):
            yield f"it is not torch {self.torch}"


@dataclass(frozen=True)
class TargetMachine:
    archs: tuple[str, ...]  # a build for one of them will do, unless the user has named them
    interpreter: Interpreter
    wishes: Wishes
    rocm_installations: tuple[Rocm, ...] = ()
    glibcxx: str | None = None
    cards: tuple[str, ...] = ()

    @property
    def os(self) -> str:
        platform = self.interpreter.platform.partition("_")[0]
        return "windows" if platform.startswith("win") else platform

    @property
    def rocm_versions(self) -> str:
        return " and ".join(found.version for found in self.rocm_installations)

    def rocm_of(self, series: str | None) -> Rocm | None:
        return next((found for found in self.rocm_installations if found.series == series), None)

    def __str__(self) -> str:
        parts = [" and ".join(self.archs) + (f" ({', '.join(self.cards)})" if self.cards else "")]
        parts.append(f"ROCm {self.rocm_versions}" if self.rocm_versions else "no ROCm")
        parts.append(f"Python {self.interpreter.version}")
        if self.interpreter.glibc:
            parts.append(f"glibc {self.interpreter.glibc}")
        return ", ".join(parts)


def describe_machine(
    interpreter: Interpreter, wishes: Wishes, without_gpu: tuple[str, ...] = ()
) -> TargetMachine:
    """Looks at the machine. `without_gpu` are the architectures to assume where it shows no GPU."""
    present = [] if wishes.archs else gpus.find_gpus()
    # An integrated GPU counts only where there is no card beside it.
    found = [gpu for gpu in present if not gpu.integrated] or present
    archs = wishes.archs or tuple(dict.fromkeys(gpu.arch for gpu in found)) or without_gpu
    if not archs:
        raise _no_gpu()
    cards = tuple(dict.fromkeys(gpu.name for gpu in found if gpu.arch not in gpu.name))
    installations = tuple(rocm.find_installations())
    return TargetMachine(archs, interpreter, wishes, installations, _newest_glibcxx(interpreter), cards)


def _no_gpu() -> UsageError:
    remedy = 'Name the card with --arch, such as --arch "RX 5700 XT", or ask for --arch cpu.'
    if gpus.in_wsl():
        return UsageError("This is WSL, which hides what the GPU is.", f"{remedy} {gpus.WSL_ADVICE}")
    return UsageError("Found no AMD GPU that can compute.", f"`relbot doctor` says why. {remedy}")


def _newest_glibcxx(interpreter: Interpreter) -> str | None:
    libraries = [path for pattern in _CXX_LIBRARIES for path in sysroot.resolve().glob(pattern)]
    libraries.append(interpreter.prefix / "lib/libstdc++.so.6")  # conda brings its own
    content = b"".join(library.read_bytes() for library in libraries if library.is_file())
    return max(map(bytes.decode, re.findall(rb"GLIBCXX_(3\.4\.\d+)\0", content)), key=Version, default=None)
