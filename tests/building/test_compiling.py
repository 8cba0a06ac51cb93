"""Real CMake, ninja, compilers and caches, under both of torch's back ends."""

import ctypes
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from relbot.building.toolchain import compiler_scripts
from relbot.environments import pythons
from relbot.rehearsal.miniature import THIS_PYTHON
from tests.building.bench import TREES, wait_for, write
from tests.support.miniature import hip_rocm
from tests.support.tools import missing, need_tool

ROUTES = ["findhip", "language"]
SOURCES = {"first.c", "second.cpp", "module.c", "kernel.hip"}


@pytest.fixture(autouse=True)
def tools():
    for name in ("cmake", "ninja", "ccache", "c++"):
        need_tool(name)


def counts(manifest):
    return manifest.steps[1].cache_hits, manifest.steps[1].cache_misses


def compiled(bench):
    """The sources that ccache has really compiled since the last call, by its own log."""
    log = bench.root / "calls"
    calls = [call.split() for call in log.read_text().split("# ")[1:]]
    log.unlink()
    return sorted({Path(call[0]).name for call in calls if "cache_miss" in call} & SOURCES)


def gpu_plan(bench, source, arch, version="2.16.0", **env):
    env |= {"USE_ROCM": "1", "PYTORCH_ROCM_ARCH": arch, "CCACHE_STATSLOG": str(bench.root / "calls")}
    torch = bench.project("torch", source, version=f"{version}+{arch}", env=env)
    return bench.plan(torch, arch=arch, rocm=hip_rocm())


@pytest.mark.parametrize("route", [pytest.param("findhip", marks=pytest.mark.slow), "language"])
def test_host_and_hip_objects_are_shared_between_releases_and_gpus(bench, route):
    source = bench.repository("torch", "common", route)
    bench.build(gpu_plan(bench, source, "gfx906"))
    assert compiled(bench) == sorted(SOURCES)

    release = bench.repository("torch", "common", route, files={"first.c": "int first;"})
    bench.build(gpu_plan(bench, release, "gfx906", "2.16.1"))
    assert compiled(bench) == ["first.c"]

    manifest = bench.build(gpu_plan(bench, release, "gfx1010", "2.16.1"))
    assert compiled(bench) == ["kernel.hip"]
    library = bench.member(manifest, "torch", "libtorch_hip.so")
    assert b"amdhsa--gfx1010" in library and b"amdhsa--gfx906" not in library
    assert str(bench.work) not in manifest.to_json()


def test_hip_is_cached_when_the_host_compiler_is_clang(bench):
    """FindHIP takes its clang from beside a CXX named clang++, whatever HIP_CLANG_PATH says."""
    hip_rocm()
    clang = next(Path(need_tool("hipcc")).parent.glob("clang++*"), None) or missing("no clang++ beside hipcc")
    source = bench.repository("torch", "common", "findhip")
    bench.build(gpu_plan(bench, source, "gfx906", CXX=str(clang)))
    assert compiled(bench) == sorted(SOURCES)


def test_a_resumed_build_leaves_hip_objects_alone(bench):
    """FindHIP has CMake run again once it has learnt each file's headers."""
    plan = gpu_plan(bench, bench.repository("torch", "common", "findhip"), "gfx906")
    bench.build(plan)
    assert "kernel.hip.o" in bench.log
    shutil.rmtree(bench.work / "wheels")
    bench.build(plan)
    assert "Carrying on" in bench.log and "kernel.hip.o" not in bench.log


def another_python(bench):
    others = [series for series in ("3.12", "3.11", "3.13", "3.10") if series != THIS_PYTHON]
    usable = (
        s for s in others if (p := pythons.find(s, None, bench.work, dict(os.environ))) and p.has_headers
    )
    return next(usable, None) or missing("only one Python is installed")


def test_a_second_python_gets_a_fresh_build_folder_and_the_same_objects(bench):
    other = another_python(bench)
    torch = bench.project("torch", bench.repository("torch", "common", "findhip"))
    bench.build(bench.plan(torch))
    manifest = bench.build(bench.plan(torch, python=other))

    assert counts(manifest)[0] >= 2 and counts(manifest)[1] == 1
    assert manifest.toolchain.python.startswith(other)
    (bench.root / "lib.so").write_bytes(bench.member(manifest, "torch", "libtorch_python.so"))
    assert ctypes.CDLL(str(bench.root / "lib.so")).python_minor() == int(other.partition(".")[2])


@pytest.mark.parametrize(("route", "stop"), [("findhip", signal.SIGKILL), ("language", signal.SIGTERM)])
def test_a_killed_build_leaves_nothing_running_and_carries_on(bench, route, stop):
    pid_file = bench.root / "pid"
    write(bench.root, {"pause": f"[ -e {pid_file} ] || {{ echo $$ > {pid_file}; exec sleep 600; }}"})
    source = bench.repository("torch", "common", route)
    plan = bench.plan(bench.project("torch", source, env={"PAUSE_SCRIPT": str(bench.root / "pause")}))
    build = bench.start(plan)
    wait_for(lambda: build.poll() is not None or (pid_file.exists() and pid_file.read_text()))
    assert build.poll() is None, build.communicate()[0]
    paused = psutil.Process(int(pid_file.read_text()))
    tree = bench.work / "src/torch"
    times = {path: path.stat().st_mtime_ns for path in [tree / "first.c", *tree.rglob("first.c.o")]}

    build.send_signal(stop)
    build.communicate()
    wait_for(lambda: not paused.is_running() or paused.status() == psutil.STATUS_ZOMBIE, 20)
    if stop == signal.SIGTERM:
        assert build.returncode == 130 and bench.failure.transient
    assert not (bench.out / "manifest.json").exists()

    bench.build(plan)
    assert len(times) == 2 and times == {path: path.stat().st_mtime_ns for path in times}
    assert "module.c.o" in bench.log and "first.c.o" not in bench.log
    assert not (bench.out / "failure.json").exists()


def test_a_compiler_killed_for_memory_is_run_again_with_fewer_jobs(bench):
    """The real driver sees its real back end die of SIGKILL, as under the kernel's OOM killer."""
    hungry = '#!/bin/sh\ncase "$* $MAX_JOBS" in *second.cpp*" "[24]) kill -9 $$;; esac\nexec "$@"\n'
    write(bench.root, {"hungry": hungry})
    bench.configure(cache="none")
    env = {"CXX": need_tool("g++"), "CXXFLAGS": f"-wrapper {bench.root / 'hungry'}"}
    torch = bench.project("torch", bench.repository("torch", "common", "findhip"), env=env)
    bench.build(bench.plan(torch), "--jobs", "4")

    assert "Killed signal terminated program" in bench.log
    runs = [line for line in bench.log.splitlines() if line.startswith("Running with")]
    assert runs == ["Running with 4 jobs", "Running with 2 jobs", "Running with 1 job"]
    assert bench.log.count("Building C object CMakeFiles/torch_cpu.dir/first.c.o") == 1


def test_another_runner_is_served_by_the_remote_cache(bench):
    bench.configure(**{"remote-cache": str(bench.root / "shared")})
    plan = bench.plan(bench.project("torch", bench.repository("torch", "common", "findhip")))
    hits, compiles = counts(bench.build(plan))
    assert hits == 0 and compiles >= 3
    bench.work = bench.root / "another place"
    assert counts(bench.build(plan)) == (compiles, 0)


def test_sccache_serves_too_and_keeps_its_credentials_to_itself(bench, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{Path(need_tool('sccache')).parent}")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "for-the-server-alone")
    bench.configure(cache="sccache")
    source = bench.repository("torch", "common", "findhip")
    plan = bench.plan(bench.project("torch", source), bench.project("torchvision"))
    hits, compiles = counts(bench.build(plan))
    assert hits == 0 and compiles >= 3
    assert counts(manifest := bench.build(plan, "--fresh"))[0] >= 3
    assert "sccache" in manifest.toolchain.tools
    assert "for-the-server-alone" not in bench.seen("torchvision").values()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.slow
def test_sccache_covers_hip(bench, monkeypatch, route):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{Path(need_tool('sccache')).parent}")
    bench.configure(cache="sccache")
    source = bench.repository("torch", "common", route)
    bench.build(gpu_plan(bench, source, "gfx906"))
    hits = counts(bench.build(gpu_plan(bench, source, "gfx906"), "--fresh"))[0]
    manifest = bench.build(gpu_plan(bench, source, "gfx1010"))
    assert 3 <= counts(manifest)[0] < hits  # CMake's probes count too
    assert b"amdhsa--gfx1010" in bench.member(manifest, "torch", "libtorch_hip.so")


EXTENSION = """
import os, setuptools, sysconfig
headers = sysconfig.get_path("purelib") + "/torch/include"
ops = setuptools.Extension("ops", ["first.c", "second.cpp", "module.c"], [headers])
setuptools.setup(name="torchvision", version=os.environ["BUILD_VERSION"], packages=[], ext_modules=[ops])
"""


def test_an_extension_is_compiled_again_only_where_it_reads_another_pythons_headers(bench):
    other = another_python(bench)
    files = {"setup.py": EXTENSION, "first.c": "#include <torch.h>\nint first = ANSWER;"}
    source = bench.repository("torchvision", "common", "findhip", files=files)
    env = {"CCACHE_STATSLOG": str(bench.root / "calls")}
    projects = bench.project("torch"), bench.project("torchvision", source, env=env)
    assert bench.build(bench.plan(*projects)).steps[2].cache_misses == 3
    assert compiled(bench) == ["first.c", "module.c", "second.cpp"]

    manifest = bench.build(bench.plan(*projects, python=other))
    assert compiled(bench) == ["module.c"] and manifest.steps[2].cache_hits == 2
    (bench.root / "ops.so").write_bytes(bench.member(manifest, "torchvision", ".so"))
    assert ctypes.CDLL(str(bench.root / "ops.so")).python_minor() == int(other.partition(".")[2])


# As in torchaudio: ccache goes in front, and every command has an include folder that names the Python.
FINDS_CCACHE = """
find_program(CCACHE_PROGRAM ccache REQUIRED)
set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
include_directories(${PYTHON_HEADERS})
"""


@pytest.mark.parametrize("route", ["findhip", pytest.param("language", marks=pytest.mark.slow)])
def test_a_second_python_reuses_the_objects_of_an_extension_that_runs_ccache_itself(bench, route):
    other = another_python(bench)
    files = {"cmake/host.cmake": FINDS_CCACHE + (TREES / "common/cmake/host.cmake").read_text()}
    files["kernel.hip"] = "#include <hip/hip_runtime.h>\n__global__ void kernel() {}"
    for path in (TREES / route).glob("*.*"):
        files[path.name] = re.sub(r'(name ?= ?)"torch"', r'\1"torchaudio"', path.read_text())
    source = bench.repository("torchaudio", "common", route, files=files)
    gpu = {"USE_ROCM": "1", "PYTORCH_ROCM_ARCH": "gfx906"}
    env = gpu | {"PYTORCH_BUILD_NUMBER": "1", "PYTORCH_BUILD_VERSION": "2.11.1+label"}
    projects = (
        bench.project("torch", env=gpu),
        bench.project("torchaudio", source, env=env | {"CCACHE_STATSLOG": str(bench.root / "calls")}),
    )
    bench.build(bench.plan(*projects, arch="gfx906", rocm=hip_rocm()))
    assert compiled(bench) == sorted(SOURCES)

    bench.build(bench.plan(*projects, arch="gfx906", rocm=hip_rocm(), python=other))
    assert compiled(bench) == ["module.c"]


def test_a_header_scan_is_cached_until_a_header_changes(tmp_path):
    compiler = tmp_path / "wrapper"
    write(tmp_path, {"wrapper": '#!/bin/sh\necho >> calls\nexec cc "$@"', "a.c": '#include "a.h"', "a.h": ""})
    scans = compiler_scripts.caching_scans(Path(need_tool("ccache")), [str(compiler)], tmp_path / "scanner")
    script = compiler_scripts.write(tmp_path / "cached", [str(compiler)], scans)
    env = os.environ | {"CCACHE_DIR": str(tmp_path / "cache")}
    env["CCACHE_SLOPPINESS"] = "include_file_ctime,include_file_mtime"

    def scan():
        subprocess.run([script, "-M", "a.c", "-o", "list"], cwd=tmp_path, env=env, check=True)
        listed = (tmp_path / "list").read_text().split()
        (tmp_path / "list").unlink()
        return sorted({"a.h", "b.h"} & set(listed)), len((tmp_path / "calls").read_text())

    assert scan() == scan() == (["a.h"], 1)
    write(tmp_path, {"a.h": '#include "b.h"', "b.h": ""})
    assert scan() == (["a.h", "b.h"], 2)
