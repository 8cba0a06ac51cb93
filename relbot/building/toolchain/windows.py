"""Visual Studio's environment, which a Windows build needs even though ROCm's clang-cl compiles."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from relbot import disk, process
from relbot.building.toolchain import discovery
from relbot.errors import BuildError
from relbot.model.plan import Plan

_OF_VISUAL_STUDIO = re.compile(
    r"(EXTERNAL_)?INCLUDE|LIB|LIBPATH|V[CS]\w*(DIR|VERSION)|VSCMD_\w+|WINDOWS(SDK|LIB)\w+|UCRTVERSION"
    r"|UNIVERSALCRTSDKDIR|PLATFORM"
)
_OPENMP = "libomp140.x86_64.dll"
_OLDEST_NINJA = "1.13.1"
_REMEDY = "Install Visual Studio's Build Tools with the workload 'Desktop development with C++'."


def compiler_environment(plan: Plan, base: Mapping[str, str], scratch: Path) -> dict[str, str]:
    """Visual Studio's. A build with no ROCm that names its own compiler may do without."""
    try:
        return with_visual_studio(base, scratch)
    except BuildError:
        if plan.key.rocm or any("CC" not in project.recipe.env for project in plan.projects):
            raise
        return dict(base)


def with_visual_studio(base: Mapping[str, str], scratch: Path) -> dict[str, str]:
    """As in a developer prompt: the one that relbot was started from, else the newest installed."""
    if "VCINSTALLDIR" in os.environ:
        prompt = {**os.environ, "PATH": base["PATH"]}
    else:
        script = scratch / "prompt.bat"
        # The variables say whether it worked. The exit code may be chcp's, which fails without a console.
        disk.write_atomically(script, f'@chcp 65001 >nul\r\n@call "{_vcvars(base)}" >nul\r\n@set\r\n')
        result = process.run(["cmd", "/d", "/c", script], env=base, timeout=300)
        pairs = (line.partition("=") for line in result.stdout.splitlines())
        prompt = {name.upper(): value for name, _, value in pairs}
    if "VCINSTALLDIR" not in prompt:
        raise BuildError("Visual Studio's vcvars64.bat did not set up a compiler.", _REMEDY)
    kept = {name: value for name, value in prompt.items() if _OF_VISUAL_STUDIO.fullmatch(name)}
    return {**base, **kept, "PATH": prompt["PATH"], "DISTUTILS_USE_SDK": "1"}


def with_clang_cl(env: Mapping[str, str]) -> dict[str, str]:
    if "HIP_CLANG_PATH" not in env:
        return dict(env)
    folder = Path(env["HIP_CLANG_PATH"])
    compiler = (folder / "clang-cl.exe").as_posix()  # CMake takes a backslash for an escape
    found = process.prepend_paths(env, "PATH", [folder])
    return found | {"CC": compiler, "CXX": compiler, "HIP_CLANG_PATH": folder.as_posix()}


def bundle_runtime(env: Mapping[str, str], checkout: Path) -> None:
    """torch's DLLs load these from torch/lib, and its build does not put them there."""
    for library in filter(None, (_openmp(env), _libuv(env))):
        (checkout / "torch/lib").mkdir(parents=True, exist_ok=True)
        shutil.copyfile(library, checkout / "torch/lib" / library.name)


def require_runtime(env: Mapping[str, str]) -> None:
    """Checks for what `bundle_runtime` copies. Without it, a finished torch cannot be packed or imported."""
    links_openmp = "HIP_CLANG_PATH" in env or _OPENMP in env.get("SKBUILD_WHEEL_FORCE_INCLUDE", "")
    if links_openmp and not _openmp(env):
        raise BuildError(f"Visual Studio's redistributable files lack {_OPENMP}, which torch loads.", _REMEDY)
    if (root := _setting(env, "libuv_ROOT")) and not _libuv(env):
        raise BuildError(
            f"libuv_ROOT is {root}, which has no bin/uv.dll.", "Correct it in the target's 'env'."
        )


def require_ninja(env: Mapping[str, str]) -> None:
    """Checks the runner's ninja. The index's either hangs (1.11.1) or breaks the linker's input (1.13.0)."""
    found = discovery.installed_version("ninja", env)
    if not found or found < Version(_OLDEST_NINJA):
        raise BuildError(
            f"torch needs ninja {_OLDEST_NINJA} or later; this machine has {found or 'none'}.",
            "Install it, such as with `winget install Ninja-build.Ninja`, and put it first on PATH.",
        )


def _setting(env: Mapping[str, str], name: str) -> str:
    return next((value for key, value in env.items() if key.upper() == name.upper()), "")


def _openmp(env: Mapping[str, str]) -> Path | None:
    folder = _setting(env, "VCToolsRedistDir")
    return min(Path(folder).rglob(_OPENMP), default=None) if folder else None


def _libuv(env: Mapping[str, str]) -> Path | None:
    folder = _setting(env, "libuv_ROOT")
    return next(Path(folder).glob("bin/uv.dll"), None) if folder else None


def _vcvars(env: Mapping[str, str]) -> Path:
    programs = Path(env.get("PROGRAMFILES(X86)", r"C:\Program Files (x86)"))
    vswhere = programs / "Microsoft Visual Studio/Installer/vswhere.exe"
    if vswhere.is_file():
        needs = ["-requires", "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"]
        search: process.Command = [
            vswhere,
            "-utf8",
            "-latest",
            "-products",
            "*",
            *needs,
            "-property",
            "installationPath",
        ]
        if found := process.run(search, env=env, timeout=60).stdout.strip():
            return Path(found) / "VC/Auxiliary/Build/vcvars64.bat"
    raise BuildError("Visual Studio's C++ tools are not installed.", _REMEDY)
