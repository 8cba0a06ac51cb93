"""Preflight's questions about the machine. Each raises a BuildError that holds the fix.

What may mend with no change to the inputs (a full disk, busy memory, an absent GPU) is a MachineError.
"""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.version import Version

from relbot import console, containers, disk, host, process
from relbot.building.preflight import needs
from relbot.building.toolchain import discovery
from relbot.building.toolchain.compiler_cache import compiler_command
from relbot.errors import BuildError, MachineError
from relbot.machine import gpus
from relbot.machine.limits import GB, Limits
from relbot.model.names import BuildKey
from relbot.model.packages import project_of
from relbot.model.plan import Plan
from relbot.rocm.toolchain import hip_clang

TORCH_SOURCES = 2500  # of its own, in torch 2.6, which needs 15 GB for one GPU
_DISK_PER_SOURCE = 6 << 20
_DISK_PER_FURTHER_GPU = 0.2
LEAST_DISK = GB // 2
_LARGE_PROJECT = 500  # sources
_LEAST_MEMORY = 3 * GB  # for a large project's worst file
_HOST_TRIALS = {
    "CC": ("trial.c", "#include <stdio.h>\nint main(void) { return 0; }\n"),
    "CXX": ("trial.cpp", "#include <new>\nint main() { delete new int; }\n"),
}
_GPU_TRIAL = """\
#include <hip/hip_runtime.h>
__global__ void k(float *x) { x[threadIdx.x] = sinf(*x); }
int main() { k<<<1, 1>>>(nullptr); }
"""
_LINK_ERROR = re.compile(
    r"undefined (reference|symbol)|cannot find -l|unable to find library|not found \(try"
)


def git(env: Mapping[str, str]) -> None:
    if not shutil.which("git", path=env["PATH"]):
        command = "winget install Git.Git" if host.WINDOWS else "apt-get install git"
        raise BuildError("git is not installed.", f"Install it, such as with `{command}`.")


def operating_system(key: BuildKey) -> None:
    if (key.os == "windows") != host.WINDOWS:
        raise BuildError(
            f"The plan is for {key.os}, and relbot does not cross-compile.",
            "Build it on such a machine: check the target's 'os' and 'runs-on'.",
        )


def container(plan: Plan) -> None:
    # Not every container can be told from inside, but a workflow's `container:` key has entered it.
    if (image := plan.toolchain.image) and not (host.in_container() or console.in_actions()):
        raise BuildError(
            f"This target builds in the image {image}.", containers.how_to_enter(image, gpu=plan.gpu_test)
        )


def disk_needed(sources: int, gpu_count: int) -> int:
    return int(sources * _DISK_PER_SOURCE * (1 + _DISK_PER_FURTHER_GPU * max(0, gpu_count - 1)))


def disk_space(folder: Path, needed: int) -> None:
    needed = max(needed, LEAST_DISK)
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    if free < needed:
        raise MachineError(
            f"{folder} has {free / GB:.1f} GB free, and the build needs about {needed / GB:.1f} GB.",
            "Free some space, lower build.disk-limit-gb, or choose another --work-dir.",
        )


def memory(limits: Limits, sources: int) -> None:
    if sources >= _LARGE_PROJECT and limits.memory + limits.swap < _LEAST_MEMORY:
        raise MachineError(
            f"{limits.memory / GB:.1f} GB of memory is free; one job alone needs {_LEAST_MEMORY // GB} GB.",
            "Close other programs, raise the container's limit, or add swap.",
        )


def host_compiler(env: Mapping[str, str], variable: str, scratch: Path) -> None:
    language = "C++" if variable == "CXX" else "C"
    package = "Visual Studio's Build Tools" if host.WINDOWS else "`apt-get install g++`"
    remedy = f"Install one ({package}), or name one with {variable} in the target's 'env'."
    if not (command := compiler_command(env, variable)):
        raise BuildError(f"There is no {language} compiler {env.get(variable, '')}".strip() + ".", remedy)
    result = _host_trial(command, variable, env, scratch)
    if not result.ok:
        raise BuildError(f"{command[0]} cannot build a {language} program: {first_error(result)}", remedy)


def c_compiler_takes(env: Mapping[str, str], cxx_flag: str, scratch: Path) -> None:
    """Checks that the C compiler accepts a C++ flag. GCC warns; clang stops, late in the build."""
    if host.WINDOWS or not (command := compiler_command(env, "CC")):
        return
    result = _host_trial([*command, cxx_flag, "-c"], "CC", env, scratch)
    if not result.ok and cxx_flag in result.stderr:
        raise BuildError(
            f"This torch gives {cxx_flag} to its C files, which {command[0]} refuses: {first_error(result)}",
            "Name GCC with CC and CXX in the target's 'env'.",
        )


def compiler_version(env: Mapping[str, str], torch: str) -> None:
    command = compiler_command(env, "CXX")
    floor = needs.oldest_gcc(torch)
    if not command or not floor or host.WINDOWS:
        return
    macros = process.run([*command, "-dM", "-E", "-x", "c++", "-"], env=env, timeout=60).stdout
    found = dict(re.findall(r"#define __(GNUC|GNUC_MINOR|clang)__ (\d+)", macros))
    if "GNUC" in found and "clang" not in found:
        version = f"{found['GNUC']}.{found.get('GNUC_MINOR', 0)}"
        if Version(version) < Version(floor):
            raise BuildError(
                f"torch {torch} needs GCC {floor} or later, and {command[0]} is GCC {version}.",
                "Install a newer one, and name it with CC and CXX in the target's 'env'.",
            )


def cmake(env: Mapping[str, str], floor: str, requirements: list[str]) -> None:
    """Checks CMake's version, unless the build installs its own."""
    if "cmake" in map(project_of, requirements):
        return
    found = discovery.installed_version("cmake", env)
    if not found or found < Version(floor):
        raise BuildError(
            f"The source needs CMake {floor} or later; this machine has {found or 'none'}.",
            "Install it, or add 'cmake' to the 'requires' of a recipe rule.",
        )


def rocm_packages(env: Mapping[str, str], required: set[str]) -> None:
    if host.WINDOWS:
        return
    if missing := needs.missing_cmake_packages(env, required):
        names = ", ".join(part.name for part in missing)
        raise BuildError(
            f"The ROCm in {env['ROCM_PATH']} lacks the development files of {names}.",
            f"{needs.how_to_install(missing, env)} "
            "torch insists on them even for a GPU that they do not serve.",
        )
    if absent := needs.files_that_cmake_will_miss(env, required):
        raise BuildError(
            f"ROCm's CMake files insist on {', '.join(map(str, absent))}, which is not installed.",
            "Install the package that holds it; `apt-file search` names it.",
        )


def rocm_parts(env: Mapping[str, str], torch: str, rocm: str) -> None:
    """Checks for what torch needs although its LoadHIP.cmake does not insist on it."""
    if host.WINDOWS or not (missing := needs.missing_parts(env, torch, rocm)):
        return
    names = ", ".join(dict.fromkeys(part.name for part in missing))
    ways = [needs.how_to_install(missing, env) or "Install the whole SDK."]
    for switch in dict.fromkeys(part.switches[0] for part in missing if part.switches):
        spared = " and ".join(dict.fromkeys(part.name for part in missing if switch in part.switches))
        ways.append(f"`{switch}: 0` in the target's 'env' does without {spared}.")
    raise BuildError(f"torch {torch} needs {names}, which this machine lacks.", " ".join(ways))


def gpu_compiler(env: Mapping[str, str], arch: str, scratch: Path, *, hip_language: bool) -> None:
    """Compiles and links a kernel by the route that the tree will take.

    If such a program does not link, CMake calls the compiler unknown, carries on, and leaves out -O3.
    """
    disk.write_atomically(scratch / "trial.hip", _GPU_TRIAL)
    flags = ["-c"] if host.WINDOWS else []  # there, torch skips CMake's test of the compiler
    compile_hip(env, [arch], scratch / "trial.hip", *flags, hip_language=hip_language)


def compile_hip(
    env: Mapping[str, str], archs: Sequence[str], source: Path, *flags: str, hip_language: bool = False
) -> Path:
    """Compiles a HIP program beside its source, and returns it."""
    hipcc = shutil.which("hipcc", path=Path(env["ROCM_PATH"]) / "bin")
    clang = hip_clang(env)
    command = (
        [hipcc] if hipcc and not (hip_language and clang) else [str(clang), "-x", "hip"] if clang else []
    )
    if not command:
        raise BuildError(
            f"The ROCm in {env['ROCM_PATH']} has no HIP compiler.",
            "Install its development packages (hipcc and rocm-llvm): the runtime alone cannot build.",
        )
    if not ("-c" in flags or command == [hipcc]):  # hipcc adds HIP's library by itself; not every clang does
        flags += (f"-L{Path(env['ROCM_PATH']) / 'lib'}", "-lamdhip64")
    program = source.with_suffix(".out")
    trial = [*command, *(f"--offload-arch={arch}" for arch in archs), source.name, *flags, "-o", program.name]
    result = process.run(trial, cwd=source.parent, env=env, timeout=600)
    if result.ok:
        return program
    if unlinked := next(filter(_LINK_ERROR.search, result.stderr.splitlines()), None):
        raise BuildError(
            f"This ROCm cannot link a HIP program: {unlinked.strip()[:500]}",
            "Another ROCm's library is probably in the way, such as a distribution's libhsa-runtime64. "
            "Remove that package, or take its folder out of LD_LIBRARY_PATH. Otherwise install ROCm again.",
        )
    reason = first_error(result)
    remedy = "Use a ROCm that knows this GPU, with its device libraries (rocm-device-libs)."
    if "file not found" in reason or "standard C++ header" in result.stderr:
        remedy = "Install HIP's headers, and libstdc++-N-dev for the newest GCC N on this machine."
    raise BuildError(f"This ROCm cannot compile a kernel for {' and '.join(archs)}: {reason}", remedy)


def gpu_access(key: BuildKey) -> None:
    if host.WINDOWS or gpus.in_wsl():  # neither lists its GPUs in a file
        return
    otherwise = "To build without the test, set 'gpu-test: false' or 'test-runs-on', or pass --no-gpu."
    if problem := gpus.access_problem():
        raise MachineError(
            "The wheels are to be tested on a GPU, which is out of reach.", f"{problem} {otherwise}"
        )
    present = {gpu.arch for gpu in gpus.find_gpus()}
    if not present & set(key.gpus):
        raise MachineError(
            f"The wheels are to be tested on {' or '.join(key.gpus)}, but this machine has "
            f"{', '.join(sorted(present)) or 'no AMD GPU'}.",
            f"Check the target's 'runs-on'. {otherwise}",
        )


def _host_trial(command: list[str], variable: str, env: Mapping[str, str], scratch: Path) -> process.Result:
    name, source = _HOST_TRIALS[variable]
    disk.write_atomically(scratch / name, source)
    return process.run([*command, name], cwd=scratch, env=env, timeout=300)


def first_error(result: process.Result) -> str:
    lines = (result.stderr + result.stdout).strip().splitlines() or [f"exit code {result.code}"]
    return next((line for line in lines if "error:" in line), lines[-1]).strip()[:500]
