"""tools/wine takes its commands from the CI workflow. docs/development/wine.md says how to run them."""

import subprocess

import pytest
from ruamel.yaml import YAML

from tests.support.tools import ROOT, need_tool
from tools.wine import job

WINDOWS = YAML(typ="safe").load(ROOT / ".github/workflows/ci.yml")["jobs"]["windows"]


def test_every_step_of_the_windows_job_can_run_under_wine():
    commands = [step["run"] for step in WINDOWS["steps"] if "run" in step]
    assert job.steps(WINDOWS) == [f"PYTHONUTF8=1 {command}" for command in commands]
    assert len(job.python(WINDOWS)) == 1
    tests = [word for command in commands for word in command.split() if word.startswith("tests/")]
    assert tests and all((ROOT / path).exists() for path in tests)


@pytest.mark.parametrize(
    "step", [{"uses": "other/action@v1"}, {"run": "a\nb"}, {"run": "a ${{ b }}"}, {"run": "a", "if": "false"}]
)
def test_a_step_that_would_run_differently_is_refused(step):
    with pytest.raises(SystemExit, match="one plain command"):
        job.steps({"steps": [step]})


def test_the_scripts_pass_shellcheck():
    scripts = sorted(ROOT.glob("tools/wine/*.sh"))
    checked = subprocess.run([need_tool("shellcheck"), *scripts], text=True, capture_output=True)
    assert checked.returncode == 0, checked.stdout
