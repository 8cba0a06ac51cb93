"""What programs written against relbot 0.1.0 rely on is still there.

This test recorded the list itself, copied into a checkout of that version and run with RELBOT_RECORD=FILE.
"""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from relbot.client.explain import signatures
from relbot.config.schema import Config
from relbot.model.checks import EXCUSABLE
from relbot.workflows import templates
from tests.support.downloads import wheel
from tests.support.stores import hub, pauses
from tests.support.tools import ROOT
from tests.support.upstream import world

__all__ = ["hub", "pauses", "world"]

RELEASED = Path(__file__).parent / "data/released/0.1.0/interface.json"
_NAMED_BY_DATA = ("env",)  # the keys below these are variables' names, not part of the shape


def key_paths(data, above=""):
    if isinstance(data, list):
        return {path for item in data for path in key_paths(item, f"{above}[]")}
    if not isinstance(data, dict) or above.endswith(_NAMED_BY_DATA):
        return set()
    return {
        path
        for key, value in data.items()
        for path in (f"{above}.{key}", *key_paths(value, f"{above}.{key}"))
    }


def flags(relbot):
    commands = re.findall(r"^  (\w+) ", relbot("--help").out, re.MULTILINE)
    usages = {command: relbot(command, "--help").out.partition("\n\n")[0] for command in commands}
    return {
        f"{command} {flag}"
        for command, usage in usages.items()
        for flag in re.findall(r"(?<=[ \[])--?[\w-]+", usage)
    }


def json_keys(relbot, world, hub, tmp_path):
    world.release_until()
    hub.add_run("torch2.10.0-rocm7.2-gfx1010-cp312-r1-3fa9c1d2")
    name, content, _ = wheel("torch", "2.10.0+rocm7.2.gfx906", tag="cp312-cp312-linux_x86_64")
    (tmp_path / name).write_bytes(content)
    (tmp_path / "build.log").write_text("fatal error: error in backend: No space left on device\n")
    runs = {
        "plan": [],
        "status": [],
        "watch": ["--dry-run"],
        "recipe": ["--arch=gfx1010", "--torch=2.7.0", "--python=3.12"],
        "inspect": [tmp_path / name],
        "explain": [tmp_path / "build.log"],
        "doctor": ["--python", sys.executable],
    }
    return {
        path
        for command, more in runs.items()
        for path in key_paths(relbot(command, "--json", *more).json, command)
    }


def workflows(relbot, world, monkeypatch):
    """The inputs of the build workflow, and the variables that each template is given."""
    variables, render = set(), templates.render

    def noting(data, name, **values):
        variables.update(f"{name} {variable}" for variable in values)
        return render(data, name, **values)

    monkeypatch.setattr(templates, "render", noting)
    (world.root / ".github/relbot.yml").unlink()
    assert relbot("init", "--arch=gfx906", "--python=3.12").code == 0
    build = YAML(typ="safe", pure=True).load(world.root / ".github/workflows/relbot-build.yml")
    inputs = build["on"]["workflow_dispatch"]["inputs"]
    return {f"{name} {about['type']}" for name, about in inputs.items()}, variables


def config_keys():
    schema = Config.model_json_schema()
    return {key for section in (schema, *schema["$defs"].values()) for key in section.get("properties", ())}


def rule_ids():
    recipes = [YAML(typ="base", pure=True).load(path) for path in (ROOT / "recipes").glob("*.yml")]
    return {rule["id"] for recipe in recipes for rule in recipe["rules"]}


@pytest.fixture
def interface(relbot, world, hub, tmp_path, monkeypatch):
    found = {
        "flags": flags(relbot),
        "JSON keys": json_keys(relbot, world, hub, tmp_path),
        "config keys": config_keys(),
        "rule ids": rule_ids(),
        "check ids": EXCUSABLE,
        "explain ids": {kind.id for kind in signatures.load().signatures},
        "templates": {path.name for path in (ROOT / "workflow_templates").iterdir()},
    }
    found["workflow inputs"], found["template variables"] = workflows(relbot, world, monkeypatch)
    return found


def test_everything_that_was_released_is_still_there(interface):
    if record := os.environ.get("RELBOT_RECORD"):
        Path(record).write_text(
            json.dumps({kind: sorted(names) for kind, names in interface.items()}, indent=1) + "\n"
        )
    released = json.loads(Path(record or RELEASED).read_text())
    assert all(released.values())
    assert {kind: lost for kind, names in released.items() if (lost := set(names) - interface[kind])} == {}
