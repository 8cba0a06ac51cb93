"""A finished torch loads its own settings however it was installed, and does not import without them."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from relbot.model.recipe import Advice
from relbot.model.reroutes import Reroute
from relbot.startup import settings
from tests.support.downloads import make_release
from tests.support.real_torch import torch_python

PROGRAM = """
import os, sys
sys.path.insert(0, sys.argv[1])  # as after `pip install --target`, so no .pth file runs
import torch
print(os.environ["MINE"])
torch.ones(1).erf()
"""


@pytest.fixture
def own(tmp_path):
    """The settings of a guarded copy of the real torch in `tmp_path`, which are not installed yet."""
    where = "import importlib.util as u; print(u.find_spec('torch').origin)"
    init = Path(subprocess.check_output([torch_python(), "-c", where], text=True).strip())
    (folder := tmp_path / "torch").mkdir()
    for path in init.parent.iterdir():
        if path.name not in (init.name, "__pycache__"):
            (folder / path.name).symlink_to(path)
    shutil.copy(init, folder)
    plan = make_release(rocm=None, arch="cpu", plan={"advice": Advice(runtime_env={"MINE": "set"})})[0].plan
    settings.add_guard(folder, plan)
    return settings.Settings.of(plan, [Reroute(operator="erf", remedy="refuse")])


def run(folder):
    return subprocess.run([torch_python(), "-I", "-c", PROGRAM, folder], capture_output=True, text=True)


def test_with_its_settings_it_has_their_variables_and_reroutes(own, tmp_path):
    own.write_into(tmp_path)
    ended = run(tmp_path)
    assert ended.stdout == "set\n"
    assert f"Refused: erf is refused by the release {own.name}" in ended.stderr


def test_it_does_not_import_without_settings_or_with_another_builds(own, tmp_path):
    assert "without its settings, and they are missing" in run(tmp_path).stderr
    replace(own, name="another", torch_fingerprint="1" * 8).write_into(tmp_path)
    assert "needs its own settings, and found those of another" in run(tmp_path).stderr
