"""Says how a build reaches an installed ROCm's compilers and libraries."""

import os
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

from relbot import process
from relbot.machine.rocm import Rocm, library_folders
from relbot.rocm.route import Tools

_CLANG_FOLDERS = ("lib/llvm/bin", "llvm/bin")
_DEVICE_LIBRARIES = ("amdgcn/bitcode", "lib/llvm/amdgcn/bitcode", "lib/*-linux-gnu/amdgcn/bitcode")
_DEVICE_LIBRARIES_OF_CLANG = ("lib/clang/*/amdgcn/bitcode", "lib/clang/*/lib/amdgcn/bitcode")


def with_rocm(base: Mapping[str, str], rocm: Rocm) -> Tools:
    """Adds the variables that lead a build to this ROCm. Without them torch builds for the CPU alone."""
    env = {**base, "ROCM_PATH": str(rocm.path), "ROCM_HOME": str(rocm.path), "HIP_PLATFORM": "amd"}
    if str(rocm.path / "bin") not in env["PATH"].split(os.pathsep):
        env = process.prepend_paths(env, "PATH", [rocm.path / "bin"])
    clang = _clang_folder(rocm.path, env)
    libraries = [found for pattern in _DEVICE_LIBRARIES for found in rocm.path.glob(pattern)]
    if clang:
        env["HIP_CLANG_PATH"] = str(clang)
        # Debian 13's clang is a link into LLVM's own folder, and the libraries are there.
        homes = [clang.parent, *(program.resolve().parents[1] for program in _clangs(clang))]
        for home, pattern in product(homes, _DEVICE_LIBRARIES_OF_CLANG):
            libraries += home.glob(pattern)
    if libraries:  # without it, a distribution's ROCm configures and then fails every HIP file
        env["HIP_DEVICE_LIB_PATH"] = str(libraries[0])
    return Tools(env, rocm)


def hip_clang(env: Mapping[str, str]) -> Path | None:
    return next(_clangs(Path(env["HIP_CLANG_PATH"])), None) if "HIP_CLANG_PATH" in env else None


def _clangs(folder: Path) -> Iterator[Path]:
    candidates = [folder / "clang++", folder / "clang++.exe", *sorted(folder.glob("clang++-*"), reverse=True)]
    return filter(Path.is_file, candidates)


def _clang_folder(rocm: Path, env: Mapping[str, str]) -> Path | None:
    for name in _CLANG_FOLDERS:
        if any((rocm / name).glob("clang*")):
            return rocm / name
    if (rocm / "bin/hipconfig").is_file():
        answer = process.run([rocm / "bin/hipconfig", "--hipclangpath"], env=env, timeout=60).stdout.strip()
        if answer and any(Path(answer).glob("clang*")):
            return Path(answer)
    return None


def loader_env(tools: Tools) -> dict[str, str]:
    """An environment in which the loader finds all that the build linked to."""
    folders = library_folders(tools.rocm.path) if tools.rocm else []
    return process.prepend_paths(tools.env, "LD_LIBRARY_PATH", folders)
