"""`runtime: wheel`, on a small ROCm of real libraries. What is built must run once that ROCm is gone."""

import os
import shutil
import subprocess
import sys
import time
import zipfile

import pytest

from relbot.inspection.reading import read_binary
from relbot.model.recipe import Download
from relbot.rocm import packed
from tests.building.bench import built, fake_rocm, write
from tests.support.tools import need_tool

# torch's one library asks HIP, which asks a library of the system; and it asks another such library itself.
INIT = '''"""Stands in for torch."""
from __future__ import annotations
import ctypes, os
from . import version
answer = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib/libtorch_hip.so")).answer()
'''
ADD_LIBRARY = """
import subprocess, zipfile
subprocess.run("cc -shared -fPIC torch.c -o libtorch_hip.so " + env["LINK"], shell=True, check=True)
def writestr(archive, name, content, real=zipfile.ZipFile.writestr):
    if name == "torch/__init__.py":
        content = open("init.py").read()
        real(archive, "torch/lib/libtorch_hip.so", open("libtorch_hip.so", "rb").read())
    real(archive, name, content)
zipfile.ZipFile.writestr = writestr
"""
HIP = """
#include <dlfcn.h>
int numa(void);
int hip(void) { return ((int (*)(void))dlsym(dlopen("libnuma.so", RTLD_NOW), "numa"))() + numa(); }
"""


def compile_library(folder, name, source, *flags):
    folder.mkdir(parents=True, exist_ok=True)
    command = [
        need_tool("cc"),
        "-shared",
        "-fPIC",
        "-x",
        "c",
        "-",
        f"-Wl,-soname,{name}",
        "-o",
        folder / name,
    ]
    subprocess.run([*command, *flags], input=source.encode(), check=True)
    (folder / f"{name.partition('.so')[0]}.so").symlink_to(name)


@pytest.fixture
def plan(bench):
    rocm, system = bench.root / "machine/rocm", bench.root / "machine/lib"
    toolchain = fake_rocm(rocm).model_copy(update={"route": "packed"})
    write(rocm, {"share/doc/hip/LICENSE.txt": "The licence of HIP."})
    write(rocm / "share/miopen/db", dict.fromkeys(["gfx906_60.db", "gfx90a68.db", "index.txt"], "data"))
    compile_library(system, "libnuma.so.1", "int numa(void) { return 20; }")
    compile_library(system, "libjpeg.so.62", "int jpeg(void) { return 2; }")
    link = [f"-L{system}", f"-L{rocm}/lib", f"-Wl,-rpath,{system}:{rocm}/lib"]
    compile_library(rocm / "lib", "libamdhip64.so.7", HIP, *link, "-lnuma")
    files = {
        "torch.c": "int hip(void), jpeg(void); int answer(void) { return hip() + jpeg(); }",
        "init.py": INIT,
    }
    env = {"USE_ROCM": "1", "FAKE_HOOK": ADD_LIBRARY, "LINK": " ".join([*link, "-lamdhip64", "-ljpeg"])}
    torch = bench.project("torch", bench.repository("torch", files=files), env=env)
    return bench.plan(torch, arch="gfx906", rocm="7.2", toolchain=toolchain)


def unpack(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
        return archive.namelist()


def answer(*folders, **env):
    command = [sys.executable, "-c", "import torch; print(torch.answer, torch.__doc__)"]
    env["PYTHONPATH"] = os.pathsep.join(map(str, folders))
    run = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    return run.stdout.strip() or run.stderr


def test_the_wheels_need_nothing_of_the_machine_that_built_them(bench, plan, tmp_path):
    manifest = bench.build(plan)
    (runtime,), (torch,) = manifest.runtime.packages, manifest.wheels
    assert runtime.name.startswith("relbot_rocm_runtime-7.2.1+gfx906.")
    assert manifest.runtime.tag.startswith("runtime-rocm7.2.1-gfx906-")
    assert f"Requires-Dist: relbot-rocm-runtime=={runtime.version}\n".encode() in bench.member(
        manifest, "torch", "METADATA"
    )
    assert b"libjpeg.so.62" in bench.member(manifest, "torch", "bundled/NOTICE.txt")
    shutil.rmtree(bench.root / "machine")

    names = unpack(bench.out / runtime.name, tmp_path / "runtime")
    assert [name.rpartition("/")[2] for name in names if "miopen" in name] == ["gfx906_60.db", "index.txt"]
    assert any(name.endswith(".dist-info/licenses/hip/LICENSE.txt") for name in names)
    unpack(bench.out / torch.name, tmp_path / "torch")
    assert "without its settings" in answer(tmp_path / "torch", tmp_path / "runtime")
    unpack(bench.out / manifest.with_role("settings")[0].name, tmp_path / "torch")
    search = read_binary(tmp_path / "torch/torch/lib/libtorch_hip.so").search_paths
    assert search and all(path.startswith("$ORIGIN/") for path in search)

    # In another site folder, and with a rival HIP and libjpeg on the user's search path.
    compile_library(tmp_path / "rival", "libamdhip64.so.7", "int hip(void) { return 0; }")
    compile_library(tmp_path / "rival", "libjpeg.so.62", "int jpeg(void) { return 0; }")
    rival = {"LD_LIBRARY_PATH": str(tmp_path / "rival")}
    assert answer(tmp_path / "torch", tmp_path / "runtime", **rival) == "42 Stands in for torch."
    assert "relbot_rocm_runtime" in answer(tmp_path / "torch", **rival)


def test_the_same_inputs_give_the_same_bytes_and_another_rocm_gives_another_runtime(bench, plan):
    def hashes(manifest):
        return {file.name: file.sha256 for file in manifest.local_files}

    first = bench.build(plan)
    shutil.rmtree(bench.work / "wheels")
    later = time.time() + 86400
    for path in (bench.root / "machine").rglob("*"):
        os.utime(path, (later, later))
    again = bench.build(plan, "--fresh")
    assert built(bench.log) == ["torch"] and "Packing ROCm" in bench.log
    assert (hashes(again), again.runtime.tag) == (hashes(first), first.runtime.tag)

    bench.build(plan)
    assert "Packing ROCm" not in bench.log
    write(bench.root / "machine/rocm", {"share/miopen/db/gfx906_60.db": "other data"})
    changed = bench.build(plan)
    assert changed.runtime.packages[0].version != first.runtime.packages[0].version
    assert not built(bench.log) and len(list(bench.out.glob("relbot_rocm_runtime-*"))) == 1


def test_a_reused_torch_keeps_the_runtime_that_it_was_published_with(bench, plan):
    first = bench.build(plan)
    published = shutil.copytree(bench.out, bench.root / "published")
    shutil.rmtree(bench.work)
    write(bench.root / "machine/rocm", {"share/miopen/db/gfx906_60.db": "other data"})
    (torch,), (package,) = first.wheels, first.runtime.packages
    reuse = Download(name=torch.name, url=(published / torch.name).as_uri(), sha256=torch.sha256)
    package = package.model_copy(update={"url": (published / package.name).as_uri()})
    runtime = first.runtime.model_copy(update={"packages": (package,)})
    projects = (plan.projects[0].model_copy(update={"reuse": reuse}), bench.project("torchaudio"))
    second = bench.build(plan.model_copy(update={"projects": projects, "reused_runtime": runtime}))
    assert (second.runtime, second.wheels[0], built(bench.log)) == (runtime, torch, ["torchaudio"])
    assert not list(bench.out.glob("relbot_rocm_runtime-*"))


def test_a_runtime_over_the_size_limit_stops_the_build_before_anything_compiles(bench, plan, monkeypatch):
    monkeypatch.setattr(packed, "MAX_FILE_BYTES", 1000)
    outcome = bench.attempt(plan)
    assert outcome.code == 4 and "GitHub takes no file over 2 GiB" in outcome.err
    assert not (bench.work / "src/torch/seen.json").exists() and not list(bench.out.glob("*.whl"))


def test_a_library_that_cannot_be_found_is_named_before_anything_compiles(bench, plan):
    library = bench.root / "machine/rocm/lib/libamdhip64.so.7"
    subprocess.run(
        [need_tool("patchelf"), "--replace-needed", "libnuma.so.1", "libabsent.so.3", library], check=True
    )
    outcome = bench.attempt(plan)
    assert outcome.code == 4 and "libamdhip64.so.7 links to libabsent.so.3" in outcome.err
    assert not (bench.work / "src/torch/seen.json").exists()


def test_a_torch_that_needs_a_runtime_cannot_be_given(bench, plan):
    (torch,) = bench.build(plan).wheels
    wheel = shutil.copy(bench.out / torch.name, bench.root)
    given = plan.projects[0].model_copy(
        update={"prebuilt": Download(name=torch.name, url="", sha256=torch.sha256)}
    )
    toolchain = plan.toolchain.model_copy(update={"route": "system"})
    companions = {"projects": (given, bench.project("torchaudio")), "toolchain": toolchain}
    outcome = bench.attempt(plan.model_copy(update=companions), "--torch-wheel", wheel)
    assert outcome.code == 2 and "cannot be given with --torch-wheel" in outcome.err
