"""Pruning, relabelling, costs and the progress bar."""

import os
import sys
import time

import pytest

from relbot import process
from relbot.building import environment, pruning, wheels
from relbot.building.options import BuildOptions
from relbot.building.pipeline import build
from relbot.building.sources import build_files
from relbot.datafiles import DataFiles
from relbot.errors import BuildError
from relbot.inspection.wheels import inspect_wheels
from relbot.machine.limits import GB
from relbot.workfolder.costs import Meter
from relbot.workfolder.layout import WorkDir
from relbot.workfolder.log import BuildLog
from tests.building.bench import write
from tests.support.tools import ROOT

OLD, NEW, MIRROR = f"wheels/{'a' * 24}", f"wheels/{'b' * 24}", f"mirrors/torch-{'c' * 10}.git"


@pytest.fixture
def work(tmp_path):
    """Four parts of 100 kB each, and things that are not relbot's."""
    work = WorkDir(tmp_path / "work")
    with work.locked():
        for part in ("src/torch", NEW, OLD, MIRROR):
            write(work.root, {f"{part}/data": "x" * 100_000})
        write(
            tmp_path,
            dict.fromkeys(["outside/a", "work/notes/a", "work/wheels/mine/a", "work/src/mine/a"], ""),
        )
        (work.root / "src/torch/link").symlink_to(tmp_path / "outside")
        for age, part in enumerate(["src/torch", NEW, OLD, MIRROR], 1):
            os.utime(work.root / part, (time.time() - age * 1000,) * 2)
        work.record("torch/mirrors", MIRROR.partition("/")[2])
        yield work


def left_after(work, kilobytes, *arguments):
    pruning.prune(work, BuildLog(work.root / "log"), kilobytes * 1000 / 0.7 / GB, *arguments)
    assert len(list(work.root.parent.rglob("a"))) == 4
    return [part for part in ("src/torch", NEW, OLD, MIRROR) if (work.root / part).exists()]


def test_trees_go_first_and_then_the_longest_unused(work):
    assert len(left_after(work, 450)) == 4
    assert left_after(work, 350) == [NEW, OLD, MIRROR]
    assert left_after(work, 150) == [NEW]
    assert left_after(work, 0) == []


@pytest.mark.parametrize(
    ("needed", "left"), [(100, 4 + 2), (250, 2 + 2), (450, 0 + 2), (550, 0 + 1), (5000, 0 + 2)]
)
def test_a_full_disk_is_pruned_below_the_limit_and_the_compiler_cache_goes_last(
    work, monkeypatch, needed, left
):
    write(work.root, dict.fromkeys(["ccache/0/data", "ccache/f/data"], "x" * 100_000))
    monkeypatch.setattr(pruning, "_free", lambda work: 710_000 - pruning.size(work.root))
    pruning.free_up(work, BuildLog(work.root / "log"), needed * 1000, ())
    assert len(list(work.root.rglob("data"))) == left


def test_what_a_build_uses_is_spared(work):
    assert left_after(work, 0, time.time() - 2500, ["torch"]) == ["src/torch", NEW, MIRROR]


def test_a_build_works_after_everything_was_pruned(bench):
    plan = bench.plan(bench.project("torch"))
    for _ in range(2):
        (wheel,) = build(plan, BuildOptions(bench.out, bench.work, DataFiles(), disk_limit_gb=0)).wheels
        assert (bench.out / wheel.name).is_file() and "Built torch" in bench.log
        assert [part for name in ("src", "wheels", "mirrors") for part in (bench.work / name).iterdir()] == []


def test_a_relabelled_wheel_is_whole(bench):
    env = {"FAKE_VERSION": "0.50.0.dev0"}
    manifest = bench.build(bench.plan(bench.project("torch"), bench.project("bitsandbytes", env=env)))
    problems = inspect_wheels([bench.out / manifest.wheels[1].name]).problems
    assert [
        problem for problem in problems if "RECORD" in problem.message or "METADATA" in problem.message
    ] == []
    assert b"Version: 1.0+label\n" in bench.member(manifest, "bitsandbytes", "1.0+label.dist-info/METADATA")
    tag = manifest.wheels[1].name.removesuffix(".whl").split("-", 2)[2]
    assert bench.member(manifest, "bitsandbytes", "WHEEL").endswith(f"true\nTag: {tag}\n".encode())


@pytest.mark.parametrize(
    ("made", "requires", "message"),
    [("torchaudio", (), "made a wheel of torchaudio"), ("torchvision", ("torch==2.14.0",), "excludes torch")],
)
def test_a_wheel_that_cannot_be_put_right_is_refused(bench, made, requires, message):
    planned = bench.project("torchvision")
    wheel = wheels.Wheel(bench.root / "a-1-py3-none-any.whl", made, planned.version, "", requires)
    with pytest.raises(BuildError, match=message):
        wheels.conform(wheel, planned, "cp312", "linux_x86_64", "2.16.0+label")


def test_requirements_never_name_torch(tmp_path):
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["setuptools", "Torch>=2"]',
        "requirements.txt": "# why\n--requirement more.txt\ntorch\nsympy ; python_version >= '3.9'  # x\n",
        "more.txt": "torchdata\n--pre\n",
    }
    write(tmp_path, files)
    expected = ["setuptools", "torchdata", "sympy ; python_version >= '3.9'"]
    assert build_files.requirements("torchaudio", tmp_path) == expected


def test_costs_add_up_over_interrupted_runs(tmp_path):
    hold = [sys.executable, "-c", "import time; held = b'x' * (100 << 20); time.sleep(0.6)"]
    counts = iter([(5, 5), (7, 6), (0, 0), (1, 1)])
    with pytest.raises(KeyboardInterrupt), Meter("torch", counts.__next__, tmp_path / "cost").running():
        process.run(hold)
        raise KeyboardInterrupt
    meter = Meter("torch", counts.__next__, tmp_path / "cost")
    with meter.running():
        pass
    assert (meter.cost.cache_hits, meter.cost.cache_misses) == (3, 2)
    assert meter.cost.seconds > 0.6 and meter.cost.peak_memory > 100 << 20


def test_a_daemon_that_keeps_the_pipe_does_not_hold_the_build():
    lines = []
    code = process.stream(
        ["sh", "-c", "sleep 600 & echo $!; exit 3"], lines.append, env=environment.inherited()
    )
    os.kill(int(lines[0]), 9)
    assert code == 3


@pytest.mark.parametrize("verbose", [False, True])
def test_a_terminal_gets_a_bar_and_the_log_every_line(tmp_path, verbose):
    import pty
    import subprocess

    script = (
        "import os, sys, pathlib; from relbot.workfolder.log import BuildLog\n"
        f"from relbot import console; console.set_verbose({verbose})\n"
        "lines = 'for n in 1 2 3; do echo \"[$n/3] Compiling $n\"; echo note $n; done'\n"
        "BuildLog(pathlib.Path(sys.argv[1])).run(['sh', '-c', lines], os.environ, pathlib.Path())"
    )
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", script, tmp_path / "log"]
    subprocess.run(command, stderr=terminal, check=True, cwd=ROOT, env=os.environ | {"TERM": "xterm"})
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen), os.close(terminal)
    assert "3/3" in shown and "━" in shown and "Compiling 2" not in shown
    assert ("note 2" in shown) == verbose
    assert "[2/3] Compiling 2\nnote 2\n" in (tmp_path / "log").read_text()


def test_a_work_folder_inside_a_jobs_workspace_is_refused(bench, relbot, monkeypatch):
    bench.configure(**{"work-dir": "work"})
    bench.plan(bench.project("torch")).save(bench.root / "plan.json")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(bench.root))
    outcome = relbot("build", "--plan", "plan.json")
    assert outcome.code == 2 and "each checkout wipes" in outcome.err and not bench.work.exists()


def test_the_cpu_time_of_killed_compilers_still_counts():
    burn = "import time\nwhile time.process_time() < 0.5: pass\n"
    burn += "time.sleep(2.5); print(flush=True); time.sleep(60)"
    meter = Meter("torch")

    def interrupt(line):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), meter.running():
        process.stream(["sh", "-c", '"$0" -c "$1"; true', sys.executable, burn], interrupt, env=os.environ)
    assert meter.cost.cpu_seconds >= 0.45
