"""Reads from a checkout what its build needs: requirements, back end, CMake and ROCm packages."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from relbot.errors import BuildError
from relbot.model.names import AUDIO, MAIN_PROJECTS, TORCH
from relbot.model.packages import project_of

VERSION_FILE = ".info/version-dev"  # in ROCm's folder
LOAD_HIP = "cmake/public/LoadHIP.cmake"  # in torch's tree
_REQUIREMENT_FILES = {TORCH: ("requirements.txt", "requirements-build.txt"), AUDIO: ("requirements.txt",)}


def requirements(project: str, folder: Path) -> list[str]:
    """Reads the tree's build requirements, but for torch, which must never come from an index."""
    declared = _pyproject(folder).get("build-system", {}).get("requires", ["setuptools", "wheel"])
    listed = [line for name in _REQUIREMENT_FILES.get(project, ()) for line in _lines(folder / name)]
    return [line for line in [*declared, *listed] if project_of(line) not in (None, *MAIN_PROJECTS)]


def backend(folder: Path) -> str:
    return str(_pyproject(folder).get("build-system", {}).get("build-backend", "setuptools"))


def forgets_build_folder(folder: Path) -> bool:
    """Whether the back end builds in a temporary folder, as scikit-build-core does, and cannot resume."""
    settings = _pyproject(folder).get("tool", {}).get("scikit-build", {})
    return backend(folder).startswith("scikit_build_core") and "build-dir" not in settings


def cmake_floor(folder: Path) -> str | None:
    """Returns the oldest CMake that the tree accepts. None if CMake has no part in the build."""
    if not (folder / "CMakeLists.txt").is_file():
        return None
    pattern = r"^\s*cmake_minimum_required\s*\(\s*VERSION\s+(\d+(?:\.\d+)*)"
    match = re.search(pattern, _read(folder / "CMakeLists.txt"), re.IGNORECASE | re.MULTILINE)
    return match[1] if match else "3"


def hip_is_cmake_language(folder: Path) -> bool:
    """Whether CMake compiles HIP itself, as from torch 2.13. Before that, FindHIP runs hipcc."""
    files = [folder / "CMakeLists.txt", *folder.glob("cmake/*.cmake"), *folder.glob("cmake/public/*.cmake")]
    pattern = re.compile(r"^\s*(enable_language\s*\(|project\s*\(\s*\S+\s)[^)#]*\bHIP\b", re.MULTILINE)
    return any(pattern.search(_read(file)) for file in files)


def load_hip_script(folder: Path) -> str:
    return _read(folder / LOAD_HIP)


def required_cmake_packages(script: str) -> set[str]:
    """Returns the packages that a LoadHIP.cmake requires, if only on some ROCm versions."""
    return set(re.findall(r"^\s*find_package\w*\(\s*([\w-]+)[^)]*\bREQUIRED\b", script, re.MULTILINE))


def cxx_flag_for_c(folder: Path) -> str | None:
    """Returns the -std=c++NN that a ROCm build of this tree hands on to its C files, as older torches do."""
    flags = _read(folder / "cmake/Dependencies.cmake")
    flag = re.search(r"^\s*list\(APPEND HIP_CXX_FLAGS (-std=c\+\+\d+)\)", flags, re.MULTILINE)
    handed_on = "(torch_hip PUBLIC ${HIP_CXX_FLAGS})" in _read(folder / "caffe2/CMakeLists.txt")
    return flag[1] if flag and handed_on else None


def insists_on_version_file(folder: Path) -> bool:
    """Whether CMake reads VERSION_FILE without asking if it exists, as torchaudio's does before 2.10."""
    script = _read(folder / "cmake/LoadHIP.cmake")
    uses = re.findall(rf"^[^#\n]*\b(READ|EXISTS)\s+\S*{re.escape(VERSION_FILE)}", script, re.MULTILINE)
    return set(uses) == {"READ"}


def _pyproject(folder: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_read(folder / "pyproject.toml"))
    except tomllib.TOMLDecodeError as problem:
        raise BuildError(
            f"{folder.name}'s pyproject.toml is not TOML: {problem}.", "Correct it with a patch."
        ) from None


def _lines(path: Path, depth: int = 0) -> Iterator[str]:
    for line in _read(path).splitlines():
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[ =]*(\S+)", line):
            yield from _lines(path.parent / included[1], depth + 1) if depth < 5 else ()
        elif line:
            yield line


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
