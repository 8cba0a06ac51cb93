import re
import subprocess
import sys

import pytest

from relbot.cli import COMMANDS

NAMES = [name for group in COMMANDS.values() for name in group]


@pytest.mark.parametrize("name", NAMES)
def test_every_command_has_help(relbot, name):
    outcome = relbot(name, "--help")
    assert (outcome.code, outcome.out.startswith(f"usage: relbot {name}")) == (0, True)


@pytest.mark.parametrize("name", ["watch", "dispatch", "run", "yank", "publish", "report", "index"])
def test_every_command_that_writes_to_a_store_has_a_dry_run(relbot, name):
    assert "--dry-run" in relbot(name, "--help").out


def test_the_overview_leads_with_the_commands_that_people_type(relbot):
    listed = re.findall(r"^  (\w+) ", relbot("--help").out, re.MULTILINE)
    typed = [
        listed.index(name) for name in ("init", "check", "dispatch", "status", "install", "doctor", "explain")
    ]
    called = [listed.index(name) for name in ("watch", "build", "verify", "publish", "report", "index")]
    assert listed[0] == "init" and max(typed) < min(called)


def test_a_misspelt_command_gets_a_suggestion(relbot):
    outcome = relbot("dispach")
    assert (outcome.code, "Did you mean 'dispatch'?" in outcome.err) == (2, True)


def test_a_fault_in_relbot_is_one_message(relbot, monkeypatch):
    monkeypatch.delenv("RELBOT_DEBUG")
    monkeypatch.setattr("relbot.config.loading.load", lambda path: 1 / 0)
    outcome = relbot("plan")
    assert (outcome.code, outcome.err.count("\n"), "RELBOT_DEBUG" in outcome.err) == (1, 2, True)


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("cli", ["pydantic", "requests"]), ("commands.plan", ["github", "pypi_simple", "rich", "jinja2"])],
)
def test_the_quick_commands_import_nothing_heavy(module, heavy):
    script = f"import sys, relbot.{module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not set(heavy) & set(loaded.split())
