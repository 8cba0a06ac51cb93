"""Lets torch's CMake use a distribution's ROCm, whose layout is not AMD's. The system is not changed."""

import re
from dataclasses import replace
from pathlib import Path

from relbot import disk, host, process
from relbot.machine.rocm import library_folders
from relbot.rocm.route import Tools

_VERSION_HEADER = "rocm-core/rocm_version.h"


def adapt(tools: Tools, folder: Path) -> Tools:
    """Supplies from `folder` what torch expects of AMD's layout and this ROCm keeps elsewhere, or lacks."""
    rocm, env = tools.rocm, dict(tools.env)
    if rocm is None or host.WINDOWS:
        return tools
    modules = [path / "cmake/hip" for path in library_folders(rocm.path)]
    modules = [path for path in modules if (path / "FindHIP.cmake").is_file()]
    if modules and rocm.path / "lib/cmake/hip" not in modules:
        # The one setting that every project's CMake takes from the environment.
        _write(folder / "toolchain.cmake", f"list(APPEND CMAKE_MODULE_PATH [[{modules[0]}]])\n")
        env["CMAKE_TOOLCHAIN_FILE"] = str(folder / "toolchain.cmake")
    if modules and not (rocm.path / "include" / _VERSION_HEADER).is_file():
        _write(folder / "include" / _VERSION_HEADER, _version_header(rocm.version))
        env = process.prepend_paths(env, "CPATH", [folder / "include"])
        env["ROCM_INCLUDE_DIRS"] = str(folder / "include")
    return replace(tools, env=env)


def _version_header(version: str) -> str:
    major, minor, patch = [*re.findall(r"\d+", version), "0"][:3]
    macros = {"VERSION_MAJOR": major, "VERSION_MINOR": minor, "VERSION_PATCH": patch}
    macros["BUILD_INFO"] = f'"{major}.{minor}.{patch}"'  # torch's TunableOp reads it
    return "".join(f"#define ROCM_{name} {value}\n" for name, value in macros.items())


def _write(path: Path, content: str) -> None:
    """Leaves an unchanged file alone: a new date would have CMake configure, and ninja compile, again."""
    if not path.is_file() or path.read_bytes() != content.encode():
        disk.write_atomically(path, content)
