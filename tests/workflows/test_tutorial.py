"""Runs the commands of the maintainer's tutorial and of the upgrade page, as they are printed."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from relbot.config import loading
from relbot.rehearsal import history
from tests.support.sdk import SdkIndex
from tests.support.stores import hub, pauses
from tests.support.tools import ROOT, need_tool
from tests.support.upstream import world
from tests.workflows.repositories import copy_relbot, load, write

__all__ = ["hub", "pauses", "world"]

FORGE = "https://git.example.invalid/"  # git takes it for a folder here


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return [block.replace("https://github.com/OWNER/", FORGE) for block in blocks]


@pytest.fixture
def desk(tmp_path, hub):
    """Runs commands in a clone of an empty repository, with uv and no relbot. Answers a question with yes."""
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
        os.close(keyboard), os.close(terminal)
        assert ran.returncode == 0, f"{script}\n{ran.stdout}{ran.stderr}"
        return ran.stdout + ran.stderr

    return run


def finish_a_rehearsal(dispatch):
    if dispatch.inputs.get("rehearse") == "true":
        dispatch.run.finish("success")


@pytest.mark.slow
def test_five_steps_leave_nothing_in_the_way_and_an_upgrade_is_one_command(desk, hub, world, tmp_path):
    copy_relbot(tmp_path / "relbot")
    history.start(tmp_path / "relbot")
    history.commit(tmp_path / "relbot", "relbot")
    history.git(tmp_path / "relbot", "tag", "v0.2.0")
    world.release_until()
    hub.settings.admin = True
    hub.on_dispatch = finish_a_rehearsal
    config = tmp_path / "ours/.github/relbot.yml"
    install, init, push, runner, check, start = commands("first-release.md")

    desk(install)
    assert "warning" not in desk(init)
    with SdkIndex().release(loading.load(config).config.targets[0].rocm, "gfx906") as index:
        upstream = load(world.root / ".github/relbot.yml")["upstream"] | {"rocm-index": index.url}
        config.write_text(f"{config.read_text()}upstream: {json.dumps(upstream)}\n")
        desk(push)
        desk(runner)
        hub.settings.add_runner(
            *re.findall(r"^labels=(.*)", (tmp_path / "runner.sh").read_text(), re.MULTILINE)
        )
        assert "Nothing stands in the way" in desk(check)
        assert " running " in desk(start)
        assert hub.dispatches[1].inputs["tag"].startswith("torch2.16.0-rocm10.3-gfx906-cp312-r1-")

        newer = history.commit(tmp_path / "relbot", "A later relbot")
        history.git(tmp_path / "relbot", "tag", "v9")
        (upgrade,) = commands("how-to-upgrade.md")
        assert "warning" not in desk(upgrade.replace("v0.2.0", "v9"))
    assert loading.load(config).config.relbot_source == f"git+{FORGE}relbot@{newer}"
