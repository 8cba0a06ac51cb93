"""Finds ROCm installations: AMD's packages in either layout, and a distribution's under /usr."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from relbot.machine import sysroot

# Later, the two numberings part: ROCm 10.1 has HIP 7.16.
_LAST_HIP_NUMBERED_AS_ROCM = (7, 2)
_VERSION = r"\d{1,3}\.\d{1,3}(?:\.\d{1,3}(?!\d))?"
_LIBRARY_FOLDERS = ("lib", "lib64", "lib/*-linux-gnu")


@dataclass(frozen=True)
class Rocm:
    path: Path
    version: str  # `7.2.4`; only the series where nothing says more
    hip: str | None = None  # HIP's own version

    @property
    def series(self) -> str:
        return ".".join(self.version.split(".")[:2])


def find_installations(first: Path | None = None, root: Path | None = None) -> list[Rocm]:
    """Lists every ROCm, best first: `first`, ROCM_PATH, /opt/rocm, those side by side by age, /usr."""
    root = sysroot.resolve(root)
    named = [_rooted(Path(path), root) for path in (first, os.environ.get("ROCM_PATH")) if path]
    beside = [
        rocm
        for pattern in ("opt/rocm-*", "opt/rocm/core-*")
        for path in sorted(root.glob(pattern))
        if (rocm := installation_at(path))
    ]
    beside.sort(key=lambda rocm: _numbers(rocm.version), reverse=True)
    found: dict[Path, Rocm] = {}
    for rocm in [*map(installation_at, [*named, root / "opt/rocm"]), *beside, installation_at(root / "usr")]:
        if rocm:
            found.setdefault(rocm.path.resolve(), rocm)
    return list(found.values())


def installation_at(path: Path) -> Rocm | None:
    """Returns the ROCm at `path`. None if there is none, or its version cannot be told."""
    if not _declared_version(path) and _declared_version(path / "core"):
        path = path / "core"
    hip = _hip_version(path)
    version = _declared_version(path) or _header_version(path)
    if hip and not version:
        version = _debian_version(path, hip) or series_of_hip(hip)
    return Rocm(path, version, hip) if version else None


def series_of_hip(hip: str) -> str | None:
    """Returns the ROCm series that a HIP version belongs to, where the number tells."""
    match = re.match(r"\d+\.\d+", hip)
    return match[0] if match and _numbers(match[0]) <= _LAST_HIP_NUMBERED_AS_ROCM else None


def library_folders(path: Path) -> list[Path]:
    """Returns where the installation at `path` keeps its shared libraries."""
    return [folder for pattern in _LIBRARY_FOLDERS for folder in sorted(path.glob(pattern))]


def _rooted(path: Path, root: Path) -> Path:
    path = path.expanduser().absolute()
    inside = root / path.relative_to(path.anchor)
    return inside if os.access(inside, os.F_OK) else path


def _declared_version(path: Path) -> str | None:
    match = re.match(_VERSION, sysroot.read(path / ".info/version"))
    return match[0] if match else None


def _header_version(path: Path) -> str | None:
    headers = ("include/rocm-core/rocm_version.h", "include/rocm_version.h")
    return _from_definitions("ROCM", [path / header for header in headers])


def _hip_version(path: Path) -> str | None:
    files = ("share/hip/version", "bin/.hipVersion", "include/hip/hip_version.h")
    if version := _from_definitions("HIP", [path / file for file in files]):
        return version
    # A machine that only runs wheels has the library alone.
    versions = [
        match[1]
        for folder in library_folders(path)
        for library in folder.glob("libamdhip64.so.*")
        if (match := re.match(r"libamdhip64\.so\.(\d+\.\d+\.\d+)", library.name))
    ]
    return max(versions, key=_numbers, default=None)


def _from_definitions(prefix: str, files: list[Path]) -> str | None:
    for file in files:
        parts = dict(re.findall(rf"\b{prefix}_VERSION_(MAJOR|MINOR|PATCH)[ \t=]+(\d+)", sysroot.read(file)))
        if len(parts) == 3:
            return "{MAJOR}.{MINOR}.{PATCH}".format(**parts)
    return None


def _debian_version(path: Path, hip: str) -> str | None:
    """Returns the ROCm release of Debian's HIP runtime package. Its hipcc may come from a later one."""
    if path.name != "usr":
        return None
    package = f"Package: libamdhip64-{hip.partition('.')[0]}\n"
    for entry in sysroot.read(path.parent / "var/lib/dpkg/status").split("\n\n"):
        if entry.startswith(package) and " ok installed" in entry:
            match = re.search(rf"^Version: (?:\d+:)?({_VERSION})", entry, re.MULTILINE)
            return match[1] if match else None
    return None


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
