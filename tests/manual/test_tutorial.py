"""Runs the commands of the README, the maintainer's tutorial and the upgrade page, as they are printed."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from relbot.config import loading
from relbot.rehearsal import history
from tests.manual.pages import examples
from tests.support.stores import hub, pauses
from tests.support.tools import need_tool
from tests.support.upstream import world
from tests.workflows.repositories import copy_relbot, write

__all__ = ["hub", "pauses", "world"]

FORGE = "https://git.example.invalid/"  # git takes it for a folder here
CONFIG = "ours/.github/relbot.yml"


def commands(page):
    return [block.replace("https://github.com/OWNER/", FORGE) for block in examples(page, "sh")]


@pytest.fixture
def shell(tmp_path, hub, world):
    """Runs commands in a clone of an empty repository, with uv and no relbot. Answers a question with yes.

    relbot's own repository is a folder here, with one commit and no tag.
    """
    copy_relbot(tmp_path / "relbot")
    history.start(tmp_path / "relbot")
    history.commit(tmp_path / "relbot", "relbot")
    world.release_until()
    hub.settings.admin = True
    write(
        tmp_path,
        "gitconfig",
        f'[user]\nname = A\nemail = a@example.invalid\n[url "{tmp_path}/"]\ninsteadOf = {FORGE}\n',
    )
    history.git(tmp_path, "init", "--quiet", "--bare", "--initial-branch=main", "ours.git")
    history.git(tmp_path, "clone", "--quiet", "ours.git", "ours")
    # test_runner_script.py runs the script; here the other machine only reads it.
    write(tmp_path, "bin/scp", f'#!/bin/sh\ncp "$1" {tmp_path}\n').chmod(0o755)
    write(tmp_path, "bin/ssh", f'#!/bin/sh\nbash -n {tmp_path}/"$5"\n').chmod(0o755)
    (tmp_path / "bin/uv").symlink_to(need_tool("uv"))
    env = os.environ | {
        "PATH": os.pathsep.join([str(tmp_path / "bin"), str(Path(sys.base_prefix, "bin")), os.defpath]),
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
        "UV_TOOL_DIR": str(tmp_path / "tools"),
        "UV_TOOL_BIN_DIR": str(tmp_path / "bin"),
        "UV_PYTHON_DOWNLOADS": "never",
    }

    def run(script):
        keyboard, terminal = os.openpty()
        os.write(keyboard, b"y\n")
        ran = subprocess.run(
            ["bash", "-ec", script],
            cwd=tmp_path / "ours",
            env=env,
            stdin=terminal,
            capture_output=True,
            text=True,
        )
        os.close(keyboard)
        os.close(terminal)
        assert ran.returncode == 0, f"{script}\n{ran.stdout}{ran.stderr}"
        return ran.stdout + ran.stderr

    return run


def finish_a_rehearsal(dispatch):
    if dispatch.inputs.get("rehearse") == "true":
        dispatch.run.finish("success")


def use_the_stand_ins(tmp_path, world):
    with (tmp_path / CONFIG).open("a") as config:
        config.write(f"upstream: {json.dumps(world.upstream)}\n")


def register_runner(hub, script):
    hub.settings.add_runner(*re.findall(r"^labels=(.*)", script.read_text(), re.MULTILINE))


@pytest.mark.slow
def test_the_readmes_commands_need_no_tag(shell, hub, world, tmp_path):
    doctor, publishing = (block for block in commands("README.md") if f"git+{FORGE}" in block)
    shell(f"{sys.executable} -m venv --without-pip ../application")
    assert "no-torch" in shell(f". ../application/bin/activate; {doctor.strip()} || [ $? = 5 ]")

    install, init, push, runner, check = publishing.splitlines()
    shell(install)
    assert "warning" not in shell(init)
    use_the_stand_ins(tmp_path, world)
    shell(push)
    shell(runner)
    register_runner(hub, tmp_path / "ours/runner.sh")
    assert "Nothing stands in the way" in shell(check)


@pytest.mark.slow
def test_five_steps_leave_nothing_in_the_way_and_an_upgrade_is_one_command(shell, hub, world, tmp_path):
    hub.on_dispatch = finish_a_rehearsal
    install, init, push, runner, check, start = commands("docs/first-release.md")

    shell(install)
    assert "warning" not in shell(init)
    use_the_stand_ins(tmp_path, world)
    shell(push)
    shell(runner)
    register_runner(hub, tmp_path / "runner.sh")
    assert "Nothing stands in the way" in shell(check)
    assert " running " in shell(start)
    assert hub.dispatches[1].inputs["tag"].startswith("torch2.16.0-rocm10.3-gfx906-cp312-r1-")

    shell('relbot init --arch gfx1010 && git commit --all --message "Add a card" && git push')
    newer = history.commit(tmp_path / "relbot", "A later relbot")
    (upgrade,) = commands("docs/how-to-upgrade.md")
    assert "warning" not in shell(upgrade)
    assert loading.load(tmp_path / CONFIG).config.relbot_source == f"git+{FORGE}relbot@{newer}"
