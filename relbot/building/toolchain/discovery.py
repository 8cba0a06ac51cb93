"""Finds the plan's ROCm on this machine, and says how a build reaches it."""

import os
import platform
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from packaging.version import Version

from relbot import console, containers, host, process
from relbot.errors import BuildError
from relbot.machine.rocm import Rocm, find_installations
from relbot.model.plan import Plan

_CLANG_FOLDERS = ("lib/llvm/bin", "llvm/bin")
_DEVICE_LIBRARIES = ("amdgcn/bitcode", "lib/llvm/amdgcn/bitcode", "lib/*-linux-gnu/amdgcn/bitcode")
_DEVICE_LIBRARIES_OF_CLANG = ("lib/clang/*/amdgcn/bitcode", "lib/clang/*/lib/amdgcn/bitcode")


@dataclass(frozen=True)
class Tools:
    env: Mapping[str, str]  # all that a child gets, before the cache's and the recipe's variables
    rocm: Rocm | None = None


def fits(found: str, wanted: str) -> bool:
    """Whether `found` is in the series, or is the exact version, that `wanted` names."""
    have, want = re.findall(r"\d+", found)[:3], wanted.split(".")
    return have[: len(want)] == want[: len(have)]  # some installations tell only their series


def find_system_rocm(plan: Plan) -> Rocm:
    toolchain = plan.toolchain
    wanted = toolchain.rocm or plan.key.rocm or ""
    # Not every container can be told from inside, but a workflow's `container:` key has entered it.
    if toolchain.kind == "container" and not (host.in_container() or console.in_actions()):
        raise BuildError(f"This target builds in the image {toolchain.image}.", container_remedy(plan))
    installed = find_installations(Path(toolchain.rocm_path) if toolchain.rocm_path else None)
    for rocm in installed:
        if fits(rocm.version, wanted):
            return rocm
    found = ", ".join(f"{rocm.version} in {rocm.path}" for rocm in installed) or "none"
    remedy = (
        f"Install ROCm {wanted}, say where it is with the target's 'rocm-path', change the target's 'rocm', "
        "or set 'toolchain: pip' to let relbot install it."
    )
    raise BuildError(
        f"The plan needs ROCm {wanted}; this machine has {found}.",
        container_remedy(plan) if toolchain.kind == "container" else remedy,
    )


def container_remedy(plan: Plan) -> str:
    return (
        "A workflow enters it by itself. By hand, enter it from your repository with\n"
        f"  {containers.enter_command(plan.toolchain.image or 'IMAGE', gpu=plan.gpu_test)}\n"
        f"There, run\n  {containers.install_command()}\n"
        "then install relbot, and run this command again."
    )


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


def version_of(command: process.Command, env: Mapping[str, str]) -> str:
    """The line in which a tool names its version, without any path."""
    result = process.run([*command, "--version"], env=env, timeout=60)
    for line in (result.stdout + result.stderr).splitlines():
        if re.search(r"\d+\.\d+", line):
            return " ".join(word for word in line.split() if not re.search(r"[/\\]", word))[:200]
    return "unknown"


def installed_version(name: str, env: Mapping[str, str]) -> Version | None:
    """The version of the program of this name on PATH, if there is one."""
    program = shutil.which(name, path=env["PATH"])
    found = re.search(r"\d+(\.\d+)+", version_of([program], env)) if program else None
    return Version(found[0]) if found else None


def system_name() -> str:
    with suppress(OSError):
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"{platform.system()} {platform.release()}"
