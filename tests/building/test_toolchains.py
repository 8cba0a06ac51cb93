"""The parts of the Windows route that run anywhere."""

import psutil
import pytest

from relbot import disk, host
from relbot.building import environment
from relbot.building.preflight import examination
from relbot.building.preflight.problems import Problems
from relbot.building.toolchain import windows
from relbot.errors import BuildError
from relbot.machine import limits
from relbot.model.plan import GitSource
from tests.building.bench import write


def test_a_developer_prompt_gives_its_compiler_and_nothing_else(tmp_path, monkeypatch):
    for name in ("VCINSTALLDIR", "INCLUDE", "WINDOWSSDKDIR", "HIP_PATH", "GITHUB_TOKEN"):
        monkeypatch.setenv(name, "set")
    monkeypatch.setenv("VCTOOLSREDISTDIR", str(tmp_path / "redist"))
    write(tmp_path, {"redist/debug_nonredist/x64/OpenMP/libomp140.x86_64.dll": "omp"})
    env = windows.with_visual_studio(environment.inherited(), tmp_path)
    assert {name for name, value in env.items() if value == "set"} == {
        "VCINSTALLDIR",
        "INCLUDE",
        "WINDOWSSDKDIR",
    }

    env = windows.with_clang_cl(env | {"HIP_CLANG_PATH": "/sdk/lib/llvm/bin"})
    assert env["CC"] == env["CXX"] == "/sdk/lib/llvm/bin/clang-cl.exe"
    windows.bundle_runtime(env, tmp_path / "tree")
    assert (tmp_path / "tree/torch/lib/libomp140.x86_64.dll").read_text() == "omp"


def test_without_visual_studio_the_remedy_names_the_workload(tmp_path):
    with pytest.raises(BuildError, match="Desktop development with C"):
        windows.with_visual_studio({"PROGRAMFILES(X86)": str(tmp_path)}, tmp_path)


def test_only_a_build_without_rocm_that_names_its_compiler_does_without_it(bench, tmp_path, monkeypatch):
    monkeypatch.delenv("VCINSTALLDIR", raising=False)
    base = {"PROGRAMFILES(X86)": str(tmp_path)}
    source = GitSource(url="unused", ref="main", commit="0" * 40)
    named, unnamed = bench.project("torch", source, env={"CC": "gcc"}), bench.project("torchvision", source)
    assert windows.compiler_environment(bench.plan(named), base, tmp_path) == base
    for plan in (bench.plan(named, unnamed), bench.plan(named, arch="gfx1151", rocm="7.2")):
        with pytest.raises(BuildError, match="Visual Studio"):
            windows.compiler_environment(plan, base, tmp_path)


@pytest.mark.skipif(not host.WINDOWS, reason="this runs cmd")
def test_vcvars_is_run_by_cmd(tmp_path, monkeypatch):
    script = "@set VCINSTALLDIR=C:\\VC\r\n@set STRAY=1\r\n@set PATH=C:\\VC\\bin;%PATH%\r\n"
    vcvars = tmp_path / "Program Files (x86)/vcvars64.bat"
    disk.write_atomically(vcvars, script)
    monkeypatch.delenv("VCINSTALLDIR", raising=False)
    monkeypatch.setattr(windows, "_vcvars", lambda env: vcvars)
    env = windows.with_visual_studio(environment.inherited(), tmp_path / "my scratch")
    assert (env["VCINSTALLDIR"], env["PATH"].split(";")[0], "STRAY" in env) == (
        "C:\\VC",
        "C:\\VC\\bin",
        False,
    )


def test_cmake_gets_clangs_folder_with_forward_slashes(tmp_path):
    env = windows.with_clang_cl({"HIP_CLANG_PATH": str(tmp_path / "llvm/bin")})
    assert env["HIP_CLANG_PATH"] == f"{tmp_path.as_posix()}/llvm/bin"


def test_a_dll_that_torch_would_lack_is_named_before_the_build(tmp_path):
    windows.require_runtime({})
    env = {"HIP_CLANG_PATH": "/sdk", "VCTOOLSREDISTDIR": str(tmp_path), "libuv_ROOT": str(tmp_path)}
    with pytest.raises(BuildError, match=r"lack libomp140\.x86_64\.dll"):
        windows.require_runtime(env)
    write(tmp_path, {"x64/libomp140.x86_64.dll": "omp"})
    with pytest.raises(BuildError, match=r"no bin/uv\.dll"):
        windows.require_runtime(env)
    write(tmp_path, {"bin/uv.dll": "uv"})
    windows.require_runtime(env)
    windows.bundle_runtime(env, tmp_path / "tree")
    assert sorted(path.read_text() for path in tmp_path.glob("tree/torch/lib/*")) == ["omp", "uv"]


def test_a_ninja_that_fails_on_windows_is_refused(tmp_path):
    env = environment.inherited() | {"PATH": str(tmp_path)}

    def install(version):
        program = tmp_path / ("ninja.bat" if host.WINDOWS else "ninja")
        program.write_text(f"@echo {version}\n" if host.WINDOWS else f"#!/bin/sh\necho {version}\n")
        program.chmod(0o755)

    with pytest.raises(BuildError, match="this machine has none"):
        windows.require_ninja(env)
    install("1.13.0.git.kitware.jobserver-pipe-1")
    with pytest.raises(BuildError, match=r"this machine has 1\.13\.0\."):
        windows.require_ninja(env)
    install("1.13.1")
    windows.require_ninja(env)


def test_preflight_asks_for_ninja_and_the_dlls_on_windows_alone(tmp_path, monkeypatch):
    env = {"PATH": str(tmp_path), "HIP_CLANG_PATH": "/sdk"}
    problems = Problems()
    monkeypatch.setattr(host, "WINDOWS", False)
    examination._examine_tools_for_torch(env, "2.14.0", problems)
    problems.raise_all()
    monkeypatch.setattr(host, "WINDOWS", True)
    examination._examine_tools_for_torch(env, "2.14.0", problems)
    with pytest.raises(BuildError, match=r"(?s)ninja.*libomp140"):
        problems.raise_all()


def test_memory_is_measured_without_performance_counters(monkeypatch):
    def disabled():
        raise RuntimeError("PdhAddEnglishCounterW failed. Performance counters may be disabled.")

    monkeypatch.setattr(psutil, "swap_memory", disabled)
    measured = limits.measure()
    assert measured.swap == 0 < measured.memory
