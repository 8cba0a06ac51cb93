import math
import os
import shutil
import sys
from pathlib import Path

import pytest

from relbot import process
from relbot.machine.limits import GB, Limits
from relbot.model.checks import CHECKS, GPU_CHECKS, IMPORT, Check
from relbot.verify.judging import TOLERANCES, judge
from relbot.verify.operator_gate import processes_within
from relbot.verify.prober import Answer, open_prober
from relbot.verify.runner import Expectations, run_checks

PYTHON = Path(sys.executable)
ALL = ("torch", "torchvision", "torchaudio")


@pytest.fixture
def site(tmp_path, monkeypatch):
    folder = tmp_path / "site-packages"
    for name in ALL:
        (folder / name).mkdir(parents=True)
        (folder / name / "__init__.py").write_text("__version__ = '1'")
    shutil.copyfile(Path(__file__).with_name("scripted_torch.py"), folder / "torch/__init__.py")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return folder


@pytest.fixture
def run(site, script):
    def checked(actions, known_failures=(), scripts=None, **options):
        script.set(actions)
        options["expect"] = Expectations(dict.fromkeys(known_failures, "Why."), scripts=scripts or {})
        return run_checks(PYTHON, **{"archs": ["gfx906"], "projects": ALL, "log": print, **options})

    return checked


@pytest.fixture
def ask(site, script):
    def asked(actions, function, timeout=60, **arguments):
        script.set(actions)
        with open_prober(PYTHON, os.environ, timeout, print) as prober:
            return prober.ask("host", function, **arguments)

    return asked


def blocking(verification):
    return {check.id: check.detail for check in verification.blocking}


def test_a_healthy_card_beside_an_integrated_one(run, script):
    verification = run({"gpus": ["gfx1036", "gfx906"]}, runtime_env={"FAST": "1"})
    assert [(check.id, check.outcome) for check in verification.checks] == [(c.id, "passed") for c in CHECKS]
    assert (verification.card, verification.card_arch) == ("Card 1", "gfx906")
    assert verification.kernel
    assert script.runs("nms")[0]["arguments"]["device"] == "cuda:1"
    assert [entry["env"].get("FAST") for entry in script.runs("attention")] == ["1", "1", None]
    assert [found.unit for found in verification.benchmark] == ["GiB", "GFLOPS", "GFLOPS", "ms", "ms"]
    assert verification.benchmark[-1].name.endswith("without FAST")


def test_each_fault_costs_only_its_own_check(run, script):
    wrong = {"errors": {"fp32": [0.5, "a product"]}}
    faults = {
        "matmul-fp32": wrong,
        "matmul-fp16": "abort",
        "unique": "raise",
        "rnn": "raise",
        "lapack": "raise",
    }
    verification = run(faults, known_failures=["matmul-fp32", "matmul-fp16", "rnn", "lapack", "nms"])
    assert blocking(verification) == {
        "matmul-fp32": "wrong numbers for a product: FP32 error 5.0e-01, and the limit is 2e-04",
        "matmul-fp16": "crashed (SIGABRT): rocBLAS error: Cannot read TensileLibrary.dat",
        "unique": "RuntimeError: invalid device function in torch/__init__.py",
    }
    assert [check.id for check in verification.checks if check.known] == ["lapack", "rnn"]
    assert sum(check.outcome == "passed" for check in verification.checks) == len(CHECKS) - len(faults)
    assert "GFLOPS" not in [found.unit for found in verification.benchmark]
    runs = {task: len(script.runs(task)) for task in (*faults, "fft")}
    assert runs == {"matmul-fp32": 2, "matmul-fp16": 2, "unique": 2, "rnn": 1, "lapack": 1, "fft": 1}
    assert not any(check.flaky for check in verification.checks)


@pytest.fixture
def few_checks(monkeypatch):
    """Each check costs a process."""
    few = [check for check in GPU_CHECKS if check.id in ("fft", "rnn", "solve", "nms")]
    monkeypatch.setattr("relbot.verify.runner.GPU_CHECKS", few)
    monkeypatch.setattr("relbot.verify.runner.HOST_CHECKS", ())


def test_a_second_run_forgives_a_crash_but_never_wrong_numbers(run, few_checks):
    wrong = {"errors": {"fp32": [0.5, "it"]}}
    faults = {"fft": ["abort", None], "rnn": ["raise", None], "solve": [wrong, None], "nms": ["raise", wrong]}
    verification = run(faults)
    found = {check.id: check for check in verification.checks if check.id in faults}
    assert {name: (check.outcome, check.flaky.partition(" ")[0]) for name, check in found.items()} == {
        "fft": ("passed", "crashed"),
        "rnn": ("passed", "RuntimeError:"),
        "solve": ("failed", "wrong"),
        "nms": ("failed", ""),
    }
    assert found["nms"].detail.startswith("wrong numbers") and "second run was right" in found["solve"].detail


def test_a_recipe_s_scripts_are_checks(run, few_checks):
    once = "import os\nif not os.path.exists('{0}'):\n    open('{0}', 'w')\n    {1}"
    sources = {
        "right": "import sys\nif __name__ == '__main__':\n    sys.exit(sys.argv[1:] != ['cuda:0'])",
        "asserts": "assert 1 + 1 == 3",
        "exits": "raise SystemExit('off by 0.5')",
        "mistyped": "def (",
        "excused": "raise NotImplementedError",
        "wrong-once": once.format("a", "assert False, 'é is off'"),
        "error-once": once.format("b", "raise MemoryError"),
    }
    verification = run(
        {}, ["excused"], {Check(name, name, on_gpu=True): text for name, text in sources.items()}
    )
    failed = blocking(verification)
    assert failed.pop("mistyped").startswith("SyntaxError")
    assert failed == {
        "asserts": "asserts failed: assert 1 + 1 == 3",
        "exits": "exits exited with: off by 0.5",
        "wrong-once": "wrong-once failed: é is off; a second run was right",
    }
    assert [c.id for c in verification.checks[-len(sources) :] if c.outcome == "passed"] == [
        "right",
        "error-once",
    ]


def test_a_known_failure_that_takes_the_card_down_still_blocks(run):
    verification = run({"matmul-fp32": "abort", "responds": "raise"}, known_failures=["matmul-fp32", "gpu"])
    assert list(blocking(verification)) == ["matmul-fp32", "gpu"]
    assert {check.outcome for check in verification.checks[1 - len(GPU_CHECKS) :]} == {"untested"}
    assert not verification.benchmark


@pytest.mark.parametrize("actions", [{"gpus": []}, {"gpus": ["gfx1036"]}, {"devices": "abort"}])
def test_no_such_gpu_blocks(run, actions):
    verification = run(actions, known_failures=[check.id for check in CHECKS])
    assert (list(blocking(verification)), verification.card) == (["gpu"], None)


def test_without_the_gpu_test_its_checks_are_untested(run, script):
    verification = run({}, gpu=False, projects=["torch"])
    untested = {check.id for check in verification.checks if check.outcome == "untested"}
    assert untested == {check.id for check in CHECKS if check.on_gpu or check.project != "torch"}
    assert not verification.blocking and verification.card is None and not script.runs("devices")


def test_a_build_without_rocm_has_no_gpu_checks(run):
    checks = run({"hip": None}, archs=["cpu"]).checks
    assert [check.id for check in checks] == [c.id for c in CHECKS if not c.on_gpu and not c.rocm_only]


def test_nothing_excuses_a_torch_that_does_not_import(run):
    verification = run({"imports": "raise"}, known_failures=["import"])
    assert list(blocking(verification)) == ["import"]
    assert {check.outcome for check in verification.checks[1:]} == {"untested"}


def test_a_companion_that_does_not_import_leaves_torch_tested(run, site):
    (site / "torchaudio/__init__.py").write_text("raise OSError('undefined symbol: x')")
    verification = run({}, gpu=False)
    assert blocking(verification) == {"import": "OSError: undefined symbol: x"}
    assert verification.checks[1].outcome == "passed"


@pytest.mark.parametrize("forbidden", ["", "1"])
def test_a_torch_without_bytecode_gets_a_cache_elsewhere(run, script, site, monkeypatch, forbidden):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", forbidden)
    monkeypatch.delenv("PYTHONPYCACHEPREFIX", raising=False)
    assert not blocking(run({}, archs=[], gpu=False, projects=["torch"]))
    (task,) = script.runs("lapack")
    assert not task["env"].get("PYTHONDONTWRITEBYTECODE")
    assert ("PYTHONPYCACHEPREFIX" in task["env"]) == bool(forbidden)
    assert any(site.rglob("*.pyc")) != bool(forbidden)


@pytest.mark.parametrize(("cores", "gigabytes", "processes"), [(16, 64, 4), (2, 64, 2), (8, 8, 2), (8, 1, 1)])
def test_the_sweeps_take_no_more_processes_than_fit(cores, gigabytes, processes):
    assert processes_within(Limits(cores, gigabytes * GB)) == processes


def test_a_hang_is_ended(ask):
    assert ask({"lapack": "hang"}, "lapack", timeout=1) == Answer(
        {}, "hung: no result within 1 seconds", True
    )


def test_a_crash_at_exit_fails_the_import(ask):
    answer = ask({"imports": "abort at exit"}, "imports", projects=["torch"])
    assert judge(IMPORT, answer).detail == "crashed at exit (SIGABRT)"


def test_a_cpu_build_is_no_hip_build(ask):
    assert "not a ROCm build" in ask({"hip": None}, "hip_build").failure


@pytest.mark.parametrize(
    ("flags", "passes"),
    [("gfx900 gfx906:xnack-", True), ("gfx9-generic", True), ("gfx90a", False), (None, False)],
)
def test_compiled_architectures(ask, flags, passes):
    answer = ask({"flags": flags}, "architectures", targets={"gfx906": ["gfx906", "gfx9-generic"]})
    assert (not answer.failure) == passes


def test_audio_may_not_fall_back_to_python(ask, site):
    (site / "torchaudio/__init__.py").write_text("class _extension: _IS_TORCHAUDIO_EXT_AVAILABLE = False")
    assert ask({"audio_ops": "real"}, "audio_ops").failure == "torchaudio has no native library"


@pytest.mark.parametrize("precision", TOLERANCES)
def test_tolerances(precision):
    def outcome(error):
        return judge(GPU_CHECKS[0], Answer({"errors": {precision: [error, "it"]}})).outcome

    assert outcome(TOLERANCES[precision]) == "passed"
    assert {outcome(error) for error in (TOLERANCES[precision] + 1e-9, math.inf, math.nan)} == {"failed"}


def test_a_crash_on_windows_is_told_by_its_code_and_last_words(ask, monkeypatch):
    stderr = "rocBLAS error: no kernel\nWindows fatal exception: access violation\n  File x, line 1 in fault"
    for printed, told in ((stderr, ": rocBLAS error: no kernel"), (stderr.partition("\n")[2], "")):
        crash = process.Result(code=0xC0000005, stdout="", stderr=printed)
        monkeypatch.setattr(process, "run", lambda *_, crash=crash, **__: crash)
        assert ask({}, "imports").failure == f"crashed (exit code 0xc0000005){told}"
