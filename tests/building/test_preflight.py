"""Problems are found before anything is compiled, and listed together."""

import shutil
import subprocess
from types import SimpleNamespace

import pytest

from relbot import host
from relbot.building.preflight import checks, vulkan
from relbot.building.preflight.problems import Problems
from relbot.building.sources import build_files
from relbot.errors import BuildError, MachineError, RemoteError, UsageError
from relbot.machine import limits
from relbot.machine.limits import GB, Limits
from relbot.model.plan import GitSource, Toolchain
from relbot.model.recipe import Kernels, Patch
from relbot.recipes import inputs
from relbot.rocm import system
from relbot.rocm.toolchain import with_rocm
from tests.building.bench import fake_rocm, write
from tests.client.explain.samples import ids
from tests.support.miniature import hip_rocm
from tests.support.tools import ROOT, find_tool, need_tool
from tests.support.vulkan import no_driver

MISFIT = "--- a/name.txt\n+++ b/name.txt\n@@ -1 +1 @@\n-something else\n+patched\n"
OLD_GCC = '#!/bin/sh\nprintf "#define __GNUC__ 10\\n#define __GNUC_MINOR__ 2\\n"\n'
LOAD_HIP = "".join(
    f"  find_package_and_print_version({name})\n"
    for name in ("rocblas REQUIRED", "hipblaslt REQUIRED", "miopen", "hipfile REQUIRED")
)
CLANG = next(filter(find_tool, (f"clang-{major}" for major in range(30, 13, -1))), "clang")
REAL_LOAD_HIP = ROOT / "tests/data/torch-2.16.0/LoadHIP.cmake"


def test_every_problem_is_listed_at_once(bench, monkeypatch):
    monkeypatch.setenv("RELBOT_SYSROOT", str(bench.root / "no machine"))
    rocm = fake_rocm(bench.root / "rocm", knows="gfx906")
    write(bench.root, {"patches/old.patch": MISFIT, "g++": OLD_GCC})
    write(bench.root, {"rocm/lib/cmake/rocblas/rocblas-config.cmake": ""})
    files = {"CMakeLists.txt": "cmake_minimum_required(VERSION 99.1)", "cmake/public/LoadHIP.cmake": LOAD_HIP}
    env = {"CC": "no-such-cc", "CXX": str(bench.root / "g++")}
    patch = Patch(name="old.patch", sha256=inputs.digest(MISFIT.encode()))
    plan = bench.plan(
        bench.project("torch", bench.repository("torch", files=files), env=env),
        bench.project("torchvision", patches=(patch,)),
        arch="gfx1010,gfx906",
        rocm="7.2",
        python="3.99",
        toolchain=rocm,
        gpu_test=True,
        kernels=Kernels(archs=("gfx906",), where_to_get="Ask the oracle."),
    )
    outcome = bench.attempt(plan)

    assert outcome.code == 4 and bench.failure.step == "preflight" and not (bench.work / "venv").exists()
    expected = [
        "no Python 3.99",
        "old.patch: patch does not apply",
        "no C compiler no-such-cc",
        "needs CMake 99.1",
        "needs GCC 11.3 or later",
        "development files of hipblaslt.",
        "kernel for gfx1010: clang: error: invalid target ID",
        "no /dev/kfd",
        "Ask the oracle.",
    ]
    assert [part for part in expected if part not in outcome.err] == []
    assert f"found {len(expected)} problems" in outcome.err and not bench.failure.transient


@pytest.mark.parametrize(
    ("compiler", "flags", "refused"),
    [(CLANG, "-std=c++17", True), ("gcc", "-std=c++17", False), (CLANG, "-fPIC", False)],
)
def test_a_c_compiler_must_take_the_cxx_flag_of_a_tree_that_hands_one_on(bench, compiler, flags, refused):
    files = {
        "cmake/Dependencies.cmake": f"    list(APPEND HIP_CXX_FLAGS {flags})\n",
        "caffe2/CMakeLists.txt": "  target_compile_options(torch_hip PUBLIC ${HIP_CXX_FLAGS})\n",
    }
    env = {"USE_ROCM": "1", "CC": str(need_tool(compiler))}
    torch = bench.project("torch", bench.repository("torch", files=files), env=env)
    rocm = fake_rocm(bench.root / "rocm")
    outcome = bench.attempt(bench.plan(torch, arch="gfx906", rocm="7.2", toolchain=rocm))
    assert outcome.code == (4 if refused else 0), outcome.err
    if refused:
        assert bench.failure.step == "preflight" and ids(outcome.err) == ["cxx-flag-on-c"]


def test_another_rocm_than_the_labels_is_refused_and_costs_no_tree(bench):
    rocm = fake_rocm(bench.root / "rocm", "7.14.0")
    torch = bench.project("torch", env={"USE_ROCM": "1"})
    assert (
        bench.build(bench.plan(torch, arch="gfx906", rocm="7.14", toolchain=rocm)).toolchain.rocm == "7.14.0"
    )
    wrong = rocm.model_copy(update={"rocm": "7.1"})
    outcome = bench.attempt(bench.plan(torch, arch="gfx906", rocm="7.1", toolchain=wrong))
    assert outcome.code == 4 and "needs ROCm 7.1; this machine has 7.14.0 in" in outcome.err
    assert list(bench.work.glob("parked/*-rocm7.14-*/src/torch/seen.json"))


@pytest.mark.parametrize(
    ("found", "wanted", "fits"),
    [("7.2.4", "7.2", True), ("7.2.4", "7.2.1", False), ("7.14.0", "7.1", False), ("6.4", "6.4.3", True)],
)
def test_versions_that_fit(found, wanted, fits):
    assert system.fits(found, wanted) is fits


def test_the_real_compiler_is_asked_about_the_gpu(bench):
    outcome = bench.attempt(bench.plan(bench.project("torch"), arch="gfx9ff", rocm=hip_rocm()), "--dry-run")
    assert outcome.code == 4 and "cannot compile a kernel for gfx9ff" in outcome.err


def test_no_gpu_is_needed_when_the_test_runs_elsewhere(bench, monkeypatch):
    monkeypatch.setenv("RELBOT_SYSROOT", str(bench.root / "no machine"))
    rocm = fake_rocm(bench.root / "rocm")
    plan = bench.plan(bench.project("torch"), arch="gfx906", rocm="7.2", toolchain=rocm, gpu_test=True)
    assert bench.attempt(plan, "--dry-run").code == 4
    assert bench.attempt(plan, "--dry-run", "--no-gpu").code == 0
    bench.configure({"arch": "MI50", "python": plan.key.python, "test-runs-on": "gpu"})
    assert bench.attempt(plan, "--dry-run").code == 0


def test_a_container_target_uses_the_images_rocm_or_says_how_to_enter_it(bench, monkeypatch):
    monkeypatch.setenv("RELBOT_SYSROOT", str(bench.root / "image"))
    fake_rocm(bench.root / "image/opt/rocm")
    image = Toolchain(route="system", rocm="7.2", image="rocm/dev:7.2")
    plan = bench.plan(bench.project("torch"), arch="gfx906", rocm="7.2", toolchain=image)
    monkeypatch.setattr(host, "in_container", lambda: False)
    outside = bench.attempt(plan, "--dry-run")
    assert outside.code == 4 and "docker run" in outside.err and "rocm/dev:7.2 bash" in outside.err
    assert "-v relbot-cache:/var/cache/relbot -e RELBOT_CACHE_DIR=/var/cache/relbot " in outside.err
    monkeypatch.setattr(host, "in_container", lambda: True)
    assert f"ROCM_PATH={bench.root}/image/opt/rocm\n" in bench.attempt(plan, "--dry-run").out


def test_the_device_libraries_are_found_beside_a_clang_that_is_a_link(tmp_path):
    """As in Debian 13, whose clang no longer finds them by itself once ROCM_PATH is set."""
    libraries = "lib/llvm-17/lib/clang/17/amdgcn/bitcode"
    hipconfig = f"#!/bin/sh\necho {tmp_path}/bin\n"
    write(tmp_path, {"bin/hipconfig": hipconfig, "lib/llvm-17/bin/clang++": "", f"{libraries}/ocml.bc": ""})
    (tmp_path / "bin/clang++-17").symlink_to("../lib/llvm-17/bin/clang++")
    tools = with_rocm({"PATH": "/usr/bin"}, SimpleNamespace(path=tmp_path))
    assert tools.env["HIP_DEVICE_LIB_PATH"] == str(tmp_path / libraries)


def test_a_plan_for_another_system_or_interpreter_is_refused(bench):
    plan = bench.plan(bench.project("torch"))
    plan = plan.model_copy(update={"key": plan.key.model_copy(update={"os": "windows"})})
    errors = bench.attempt(plan, "--dry-run", "--interpreter", shutil.which("true")).err
    assert "does not cross-compile" in errors and "is not CPython" in errors


def test_disk_and_memory_are_judged_by_the_size_of_the_source(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10 * GB))
    checks.disk_space(tmp_path / "not/yet", checks.disk_needed(10, 1))
    checks.memory(Limits(cores=8, memory=GB), 10)
    checks.memory(Limits(cores=8, memory=GB, swap=4 * GB), 2500)
    with pytest.raises(MachineError, match=r"10\.0 GB free"):
        checks.disk_space(tmp_path, checks.disk_needed(2500, 1))
    with pytest.raises(MachineError, match=r"1\.0 GB of memory"):
        checks.memory(Limits(cores=8, memory=GB), 2500)


@pytest.mark.parametrize(("cores", "memory", "jobs"), [(16, 15, 6), (4, 64, 4), (16, 1, 1)])
def test_jobs_follow_memory_and_cores(cores, memory, jobs):
    assert Limits(cores, memory * GB).jobs == jobs


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/runner/job\n",
            "sys/fs/cgroup/runner/job/memory.max": "max\n",
            "sys/fs/cgroup/runner/job/cpu.max": "max 100000\n",
            "sys/fs/cgroup/runner/memory.max": "5000\n",
            "sys/fs/cgroup/runner/memory.current": "4000\n",
            "sys/fs/cgroup/runner/memory.stat": "active_file 1000\ninactive_file 2000\n",
            "sys/fs/cgroup/runner/cpu.max": "250000 100000\n",
        },
        {
            "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
            "sys/fs/cgroup/memory/memory.usage_in_bytes": "4000\n",
            "sys/fs/cgroup/memory/memory.stat": "inactive_file 0\ntotal_inactive_file 3000\n",
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "300000\n",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
        },
    ],
)
def test_a_containers_limits_count(tmp_path, files, monkeypatch):
    monkeypatch.setattr(host, "usable_cores", lambda: 64)
    write(tmp_path, files)
    measured = limits.measure(tmp_path)
    assert (measured.cores, measured.memory) == (3, 4000)


def test_an_absent_gpu_is_the_machines_fault(bench, monkeypatch):
    monkeypatch.setenv("RELBOT_SYSROOT", str(bench.root / "no machine"))
    rocm = fake_rocm(bench.root / "rocm")
    plan = bench.plan(bench.project("torch"), arch="gfx906", rocm="7.2", toolchain=rocm, gpu_test=True)
    assert bench.attempt(plan).code == 4 and bench.failure.transient


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ([MachineError, MachineError], MachineError),
        ([MachineError, BuildError], BuildError),
        ([RemoteError, MachineError], MachineError),
        ([RemoteError], RemoteError),
        ([RemoteError, UsageError], BuildError),
    ],
)
def test_a_list_of_problems_is_transient_only_if_all_are(kinds, expected):
    def fail(kind, number):
        raise kind(f"Problem {number}.")

    problems = Problems()
    for number, kind in enumerate(kinds):
        problems.of(fail, kind, number)
    with pytest.raises(expected) as raised:
        problems.raise_all()
    assert raised.type is expected


def test_a_stale_library_that_only_linking_shows_stops_preflight(bench):
    stale = bench.root / "stale/libhsa-runtime64.so.1"
    stale.parent.mkdir()
    subprocess.run([need_tool("cc"), "-shared", "-x", "c", "-", "-o", stale], input=b"int old;", check=True)
    torch = bench.project("torch", env={"LD_LIBRARY_PATH": str(stale.parent)})
    outcome = bench.attempt(bench.plan(torch, arch="gfx906", rocm=hip_rocm()), "--dry-run")
    assert outcome.code == 4 and "cannot link a HIP program" in outcome.err and "hsa_" in outcome.err


CMAKE_PACKAGES = """hip amd_comgr rocrand hiprand rocblas hipblas miopen hipfft hipsparse rocprim hipcub
    rocthrust hipsolver rocsolver hiprtc hipblaslt hsa-runtime64""".split()  # noqa: SIM905
WHOLE_ROCM = [
    *(f"lib/cmake/{name}/{name}-config.cmake" for name in [*CMAKE_PACKAGES, "hipfile", "amd_smi"]),
    *("include/rccl/rccl.h", "include/amd_smi/amdsmi.h", "include/rocprofiler-sdk/rocprofiler.h"),
    *("lib/libroctx64.so", "lib/rocm_sysdeps/lib/pkgconfig/libdrm.pc", "bin/pkg-config"),
]


@pytest.mark.parametrize(
    ("rocm", "absent", "env", "words"),
    [
        ("10.2", "nothing", {}, None),
        ("10.2", "hipfile", {}, "needs hipfile,"),
        ("7.2", "hipfile", {}, None),
        ("7.2", "hipblaslt", {}, "development files of hipblaslt."),
        ("7.2", "amdsmi.h", {}, "`USE_DISTRIBUTED: 0` in the target's 'env' does without amd_smi/amdsmi.h"),
        ("7.2", "amdsmi.h", {"USE_DISTRIBUTED": "OFF"}, None),
        ("7.2", "rccl", {"USE_DISTRIBUTED": "1"}, "Install rccl-dev"),
        ("7.2", "rccl", {"USE_NCCL": "0"}, None),
        ("7.2", "rocprofiler", {}, "needs rocprofiler-sdk,"),
        ("7.2", "rocprofiler", {"USE_KINETO": "0"}, None),
        ("7.2", "roctx", {}, "needs libroctx64,"),
        ("7.2", "libdrm", {}, "needs libdrm,"),
    ],
)
def test_what_the_real_torch_2_16_needs(bench, monkeypatch, rocm, absent, env, words):
    monkeypatch.setenv("RELBOT_SYSROOT", str(bench.root / "no machine"))
    toolchain = fake_rocm(bench.root / "rocm", f"{rocm}.0")
    write(bench.root / "rocm", {name: "#!/bin/sh\n" for name in WHOLE_ROCM if absent not in name})
    source = bench.repository("torch", files={build_files.LOAD_HIP: REAL_LOAD_HIP.read_text()})
    plan = bench.plan(bench.project("torch", source, env=env), arch="gfx906", rocm=rocm, toolchain=toolchain)
    outcome = bench.attempt(plan, "--dry-run")
    assert outcome.code == (4 if words else 0), outcome.err
    assert not words or (words in outcome.err and "found 1 problem" in outcome.err)


def test_a_library_that_a_cmake_package_insists_on_must_be_there(tmp_path):
    line = 'list(APPEND _cmake_import_check_files_for_roc::fortran "${_IMPORT_PREFIX}/lib/libfortran.so.1" )'
    write(tmp_path / "lib/cmake/hipsolver", {"hipsolver-config.cmake": "", "a-targets-release.cmake": line})
    with pytest.raises(BuildError, match=r"insist on \S+/lib/libfortran"):
        checks.rocm_packages({"ROCM_PATH": str(tmp_path)}, {"hipsolver"})
    write(tmp_path, {"lib/libfortran.so.1": ""})
    checks.rocm_packages({"ROCM_PATH": str(tmp_path)}, {"hipsolver"})


def test_the_real_load_hip_is_read_rightly(tmp_path):
    script = REAL_LOAD_HIP.read_text()
    write(tmp_path, {build_files.LOAD_HIP: script})
    assert build_files.hip_is_cmake_language(tmp_path)
    assert build_files.required_cmake_packages(script) == {*CMAKE_PACKAGES, "hipfile", "amd_smi"}


def test_a_dry_run_without_sources_says_what_the_machine_lacks_and_what_it_left_out(bench, monkeypatch):
    monkeypatch.setenv("RELBOT_SYSROOT", str(bench.root / "no machine"))
    remote = GitSource(url="https://git.invalid/pytorch", ref="v2.16.0", commit="a" * 40)
    env = {f"USE_PART_{number}": "0" for number in range(30)}
    projects = [bench.project(name, remote, env=env) for name in ("torch", "torchvision")]
    plan = bench.plan(*projects, arch="gfx906", rocm="7.2", toolchain=fake_rocm(bench.root / "rocm"))
    outcome = bench.attempt(plan, "--dry-run")
    assert outcome.code == 4 and len(outcome.out.splitlines()) < 35
    for words in ("rocblas-dev", "libroctx64", "libjpeg", "Not checked: the sources of torch, torchvision"):
        assert words in outcome.err


def test_a_vulkan_build_needs_its_tools_and_a_driver(bench, monkeypatch):
    monkeypatch.setenv("RELBOT_SYSROOT", str(bench.root / "no machine"))
    no_driver(monkeypatch)
    source = bench.repository("torch", files={vulkan.DEPENDENCIES: ""})
    plan = bench.plan(bench.project("torch", source), arch="vulkan", gpu_test=True)
    outcome = bench.attempt(plan)
    assert outcome.code == 4 and "Vulkan's headers" in outcome.err and "no Vulkan driver" in outcome.err
    assert "no Vulkan driver" not in bench.attempt(plan, "--no-gpu").err


def test_vulkans_sdk_serves_in_place_of_the_systems_packages(tmp_path, monkeypatch):
    monkeypatch.setenv("RELBOT_SYSROOT", str(tmp_path / "no machine"))
    with pytest.raises(BuildError, match="needs glslc and Vulkan's headers"):
        vulkan.development_files({"PATH": ""})
    write(tmp_path, {"bin/glslc": "#!/bin/sh\n", "include/vulkan/vulkan.h": ""})
    vulkan.development_files({"PATH": "", "VULKAN_SDK": str(tmp_path)})
