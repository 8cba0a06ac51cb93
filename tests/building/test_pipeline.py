"""What a build hands over, what it keeps for next time, and what it keeps out."""

import os
import shutil
import subprocess
import sys

import pytest

from relbot import disk
from relbot.machine import limits
from relbot.model.manifest import Manifest
from relbot.model.plan import GitSource
from relbot.model.recipe import Download
from relbot.rehearsal.miniature import create_upstream
from relbot.stores.base import NewRelease
from tests.building.bench import PYTHON_TAG, built, fake_rocm, wait_for, write
from tests.support.github_standin import GitHubStandIn

FAIL = {"FAKE_HOOK": "raise SystemExit('x.c:1:1: error: broken on purpose')"}


def download(path, url=None):
    return Download(name=path.name, url=path.as_uri() if url is None else url, sha256=disk.sha256(path))


def test_the_miniature_is_built_from_its_config(bench, relbot):
    config = create_upstream(bench.root / "miniature").write_repository(bench.root / "repository")
    bench.work = bench.root / "a wörk folder"
    outcome = relbot("build", "--config", config, "--work-dir", bench.work, "--jobs", "", "--out", "")
    assert outcome.code == 0, outcome.err

    manifest = Manifest.load(bench.out / "manifest.json")
    assert outcome.out.split() == [f"dist/{wheel.name}" for wheel in manifest.wheels]
    assert [wheel.project for wheel in manifest.wheels] == ["torch", "torchvision", "torchaudio"]
    for wheel in manifest.wheels:
        assert f"-{manifest.plan.project(wheel.project).version}-{PYTHON_TAG}-{PYTHON_TAG}-" in wheel.name
        assert disk.sha256(bench.out / wheel.name) == wheel.sha256
    assert all(step.seconds and step.cpu_seconds and step.peak_memory for step in manifest.steps[1:])
    assert "/" not in "".join(manifest.toolchain.tools.values())


def test_neither_tokens_nor_stray_settings_reach_the_build(bench, monkeypatch):
    fake_rocm(bench.root / "other", "6.1.0")
    strays = [
        "GITHUB_TOKEN",
        "GH_TOKEN",
        "ACTIONS_RUNTIME_TOKEN",
        "TWINE_PASSWORD",
        "HSA_OVERRIDE_GFX_VERSION",
    ]
    strays += ["HIP_PATH", "ROCM_PATH", "USE_MPI", "BUILD_TEST", "CMAKE_BUILD_TYPE", "CXXFLAGS", "PYTHONPATH"]
    for name in [*strays, "UV_INDEX_PRIVATE_PASSWORD"]:
        monkeypatch.setenv(name, "stray-value")
    monkeypatch.setenv("PATH", f"{bench.root / 'other/bin'}{os.pathsep}{os.environ['PATH']}")
    env = {"USE_ROCM": "1", "MAX_JOBS": "7", "PLACES": "{rocm_path} {source} {jobs} ${HOME}"}
    toolchain = fake_rocm(bench.root / "chosen")
    bench.build(
        bench.plan(bench.project("torch", env=env), arch="gfx906", rocm="7.2", toolchain=toolchain),
        "--jobs",
        "3",
    )

    seen = bench.seen("torch")
    assert "stray-value" not in seen.values() and str(bench.root / "other") not in seen["PATH"]
    assert seen["ROCM_PATH"] == seen["ROCM_HOME"] == str(bench.root / "chosen")
    assert (seen["MAX_JOBS"], seen["CMAKE_BUILD_PARALLEL_LEVEL"]) == ("7", "3")
    assert seen["PLACES"] == f"{bench.root / 'chosen'} {bench.work / 'src/torch'} 3 ${{HOME}}"


def test_output_cannot_command_the_actions_runner(bench, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    hook = r"print('\x1b[1m::add-mask::a\nb\r::error::c\n##[error]d ghp_' + 'x' * 30)"
    outcome = bench.attempt(bench.plan(bench.project("torch", env={"FAKE_HOOK": hook})))
    commands = {line.split("::")[1] for line in outcome.err.splitlines() if line.lstrip().startswith("::")}
    assert commands <= {"group", "endgroup", "warning"} and "add-mask" in outcome.err
    assert "##[" not in outcome.err and "ghp_x" not in outcome.err + bench.log


def test_only_what_changed_is_built_again(bench):
    torch, audio = bench.project("torch"), bench.project("torchaudio")
    outcome = bench.attempt(bench.plan(torch, bench.project("torchvision", env=FAIL), audio))
    assert outcome.code == 4 and "broken on purpose" in outcome.err
    assert (bench.failure.step, bench.failure.transient) == ("build torchvision", False)
    assert not list(bench.out.glob("*.whl"))

    vision = bench.project("torchvision")
    first = bench.build(bench.plan(torch, vision, audio))
    assert built(bench.log) == ["torchvision", "torchaudio"] and "broken on purpose" not in bench.log

    write(bench.out, {"mine.whl": ""})
    newer = bench.project("torchaudio", version="2.11.2+label")
    second = bench.build(bench.plan(torch, vision, newer))
    assert built(bench.log) == ["torchaudio"] and second.wheels[:2] == first.wheels[:2]
    assert {path.name for path in bench.out.glob("*.whl")} == {"mine.whl", *(w.name for w in second.packages)}

    bench.build(bench.plan(bench.project("torch", torch.source, env={"USE_MPI": "1"}), vision))
    assert built(bench.log) == ["torch", "torchvision"]


def test_a_damaged_wheel_or_a_changed_compiler_is_not_reused(bench):
    write(bench.root, {"cc": '#!/bin/sh\nexec cc "$@"\n'})
    plan = bench.plan(bench.project("torch", env={"CC": str(bench.root / "cc")}))
    bench.build(plan)
    for wheel in bench.work.glob("wheels/*/*.whl"):  # as built, and as finished
        wheel.write_bytes(b"")
    bench.build(plan)
    assert built(bench.log) == ["torch"] and "Carrying on" in bench.log

    write(bench.root, {"cc": '#!/bin/sh\nexec cc -O1 "$@"\n'})
    bench.build(plan)
    assert built(bench.log) == ["torch"] and "Carrying on" not in bench.log


def test_hipify_and_steps_run_once_and_half_copied_files_go(bench):
    hook = (
        "assert not os.path.exists('build/lib.linux'); os.makedirs('build/lib.linux');"
        "again = os.path.exists('tried'); open('tried', 'w'); assert again"
    )
    steps = (("{python}", "-c", "open('stepped', 'a').write('once')"),)
    plan = bench.plan(bench.project("torch", env={"USE_ROCM": "1", "FAKE_HOOK": hook}, steps=steps))
    assert bench.attempt(plan).code == 4
    bench.build(plan)
    assert [(bench.work / "src/torch" / name).read_text() for name in ("hipified", "stepped")] == ["once"] * 2


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"FAKE_NO_WHEEL": "1"}, "left no wheel"),
        ({"FAKE_VERSION": "2.16.0a0+git1234567"}, "came out as version 2.16.0a0"),
        ({"FAKE_CPU_ONLY": "1"}, "torch.version.hip is None"),
        (
            {"FAKE_HOOK": "print('--   USE_ROCM    : OFF'); __import__('time').sleep(600)"},
            "for the CPU alone",
        ),
        ({"FAKE_HOOK": "os.kill(os.getppid(), 9)"}, "out of memory with a single job"),
    ],
)
def test_a_bad_result_fails_the_build(bench, env, message):
    torch = bench.project("torch", env={"USE_ROCM": "1", **env})
    plan = bench.plan(torch, arch="gfx906", rocm="7.2", toolchain=fake_rocm(bench.root / "rocm"))
    outcome = bench.attempt(plan, "--jobs", "1")
    assert outcome.code == 4 and message in outcome.err and message in bench.failure.message
    assert not list(bench.work.glob("wheels/*")) and not (bench.out / "manifest.json").exists()
    if "CPU" in str(env) or "CPU" in message:  # configured again, once ROCm is mended
        assert not (bench.work / "state/torch/tree").exists()


def test_companions_admit_a_candidate_of_the_torch_they_require(bench):
    torch = bench.project("torch", version="2.14.0rc2+label")
    vision = bench.project("torchvision", env={"FAKE_REQUIRES": "torch (>=2.14.0)|torchdata"})
    manifest = bench.build(bench.plan(torch, vision, torch="2.14.0rc2"))

    seen = bench.seen("torchvision")
    assert [seen[f"PYTORCH_VERSION{end}"] for end in ("", "_GE", "_LT")] == [
        "2.14.0rc2+label",
        "2.14.0rc2",
        "2.15",
    ]
    metadata = bench.member(manifest, "torchvision", "METADATA").decode()
    assert "Requires-Dist: torch==2.14.0rc2+label\nRequires-Dist: torchdata\n" in metadata


def test_extras_are_pinned_by_torch_relabelled_and_allowed_to_fail(bench):
    pinned = bench.repository("triton")
    bench.repository("triton", files={"backend.py": "raise SystemExit('not the pinned commit')"})
    torch = bench.project("torch", bench.repository("torch", files={"pins/triton.txt": pinned.commit + "\n"}))
    by_pin = GitSource(url=pinned.url, ref="pinned", pin_file="pins/triton.txt")
    hook = "raise SystemExit(os.getcwd() + '/x.c:1:1: error: see /usr/include/y.h')"
    manifest = bench.build(
        bench.plan(
            torch,
            bench.project("bitsandbytes", env={"FAKE_HOOK": hook}),
            bench.project("gone", GitSource(url=str(bench.root / "nowhere"), ref="v1", commit="1" * 40)),
            bench.project("unpinned", by_pin.model_copy(update={"pin_file": "pins/absent.txt"})),
            bench.project("triton", by_pin, env={"FAKE_VERSION": "3.9.0+git123"}),
        )
    )
    assert [(wheel.project, wheel.version) for wheel in manifest.wheels][1:] == [("triton", "1.0+label")]
    assert list(manifest.failed_extras) == ["bitsandbytes", "gone", "unpinned"]
    assert manifest.failed_extras["bitsandbytes"].endswith("failed: x.c:1:1: error: see y.h")
    assert str(bench.root) not in str(manifest.failed_extras) and not (bench.out / "failure.json").exists()


def test_jobs_lowered_for_memory_stay_lowered(bench, monkeypatch):
    monkeypatch.setattr(limits, "measure", lambda: limits.Limits(cores=2, memory=64 * limits.GB))
    hook = "raise SystemExit('cc1plus: out of memory allocating 8 bytes' if env['MAX_JOBS'] == '2' else 'no')"
    plan = bench.plan(bench.project("torch", env={"FAKE_HOOK": hook}))
    assert bench.attempt(plan).code == 4 and bench.log.count("Running with") == 2
    assert bench.attempt(plan).code == 4 and "Running with 2 jobs" not in bench.log


@pytest.fixture
def earlier(bench):
    """A torch wheel from another machine."""
    (wheel,) = bench.build(bench.plan(bench.project("torch"))).wheels
    shutil.rmtree(bench.work)
    return (bench.out / wheel.name).rename(bench.root / wheel.name)


def test_a_given_torch_is_built_against_and_left_out(bench, earlier):
    torch = bench.project("torch").model_copy(update={"source": None, "prebuilt": download(earlier, "")})
    plan = bench.plan(torch, bench.project("torchvision", env={"FAKE_HOOK": "import torch"}))
    assert "--torch-wheel" in bench.attempt(plan).err
    assert bench.attempt(plan, "--torch-wheel", bench.root / "plan.json").code == 5
    assert [wheel.project for wheel in bench.build(plan, "--torch-wheel", earlier).wheels] == ["torchvision"]


def test_a_published_wheel_is_attached_again_or_the_build_stops(bench, earlier, monkeypatch):
    with GitHubStandIn() as hub:
        for name, value in hub.env.items():
            monkeypatch.setenv(name, value)
        hub.private = True
        store = hub.store()
        store.publish(NewRelease("torch-r1", "r1", "", prerelease=False, latest=True, files=(earlier,)))
        reuse = download(earlier, store.asset_url("torch-r1", earlier.name))
        plan = bench.plan(
            bench.project("torch").model_copy(update={"reuse": reuse}), bench.project("torchvision")
        )

        with monkeypatch.context() as without:
            without.delenv("GITHUB_TOKEN")
            outcome = bench.attempt(plan)
        assert outcome.code == 3 and "read-only GITHUB_TOKEN" in outcome.err and built(bench.log) == []

        assert bench.build(plan).wheels[0].sha256 == reuse.sha256
        assert built(bench.log) == ["torchvision"]
        assert hub.env["GITHUB_TOKEN"] not in bench.seen("torchvision").values()


def test_two_builds_take_turns(bench):
    busy, go = bench.root / "busy", bench.root / "go"
    hook = f"import time; open('{busy}', 'w')\nwhile not os.path.exists('{go}'): time.sleep(0.05)"
    source = bench.repository("torch")
    first = bench.start(bench.plan(bench.project("torch", source, env={"FAKE_HOOK": hook})))
    wait_for(busy.exists)
    bench.out = bench.root / "second"
    second = bench.start(bench.plan(bench.project("torch", source, version="2.16.1+label")))
    assert "Another build is using" in second.stdout.readline()
    go.touch()
    outputs = [build.communicate()[0] for build in (first, second)]
    assert first.returncode == second.returncode == 0, outputs
    assert list(bench.root.glob("dist/torch-2.16.0*")) and list(bench.root.glob("second/torch-2.16.1*"))


def test_compilers_that_outlived_their_build_are_ended_first(bench):
    plan = bench.plan(bench.project("torch"))
    bench.build(plan)
    mark = {"RELBOT_BUILD_MARK": bench.seen("torch")["RELBOT_BUILD_MARK"]}
    sleep = [sys.executable, "-c", "input()"]
    with (
        subprocess.Popen(sleep, env=mark, stdin=subprocess.PIPE) as orphan,
        subprocess.Popen(sleep, env={"RELBOT_BUILD_MARK": "0-0/other"}, stdin=subprocess.PIPE) as stranger,
    ):
        bench.build(plan)
        assert (orphan.poll(), stranger.poll()) == (-9, None)
        stranger.kill()


def test_a_dry_run_shows_the_build_and_writes_nothing(bench):
    plan = bench.plan(bench.project("torch", env={"USE_ROCM": "1", "NOTE": "a b"}, requires=("cmake<4",)))
    outcome = bench.attempt(plan, "--dry-run", "--jobs", "5")
    assert outcome.code == 0 and not bench.work.exists() and not bench.out.exists()
    for expected in ("MAX_JOBS=5", "NOTE='a b'", "install cmake<4", "build_amd.py", "-m build --wheel"):
        assert expected in outcome.out


def test_bad_options_are_refused(bench):
    plan = bench.plan(bench.project("torch"))
    for options in (["--jobs", "0"], ["--arch", "gfx906"], ["--out", bench.work / "src/x"]):
        assert bench.attempt(plan, *options).code == 2

    write(bench.work, {"src/torch/precious.c": ""})
    outcome = bench.attempt(plan)
    assert outcome.code == 2 and "relbot did not make it" in outcome.err
    assert [path.name for path in bench.work.rglob("*")] == ["src", "torch", "precious.c"]
