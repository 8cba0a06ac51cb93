"""The project's CI runs this on Windows too."""

import pkgutil
from importlib import import_module

import pytest

import relbot as package
from relbot.cli import COMMANDS


def test_every_module_imports():
    names = [module.name for module in pkgutil.walk_packages(package.__path__, "relbot.")]
    assert "relbot.building.pipeline" in names
    for name in names:
        # The probe and the shipped code run in another environment, which has torch.
        if not name.startswith(("relbot.__main__", "relbot.verify.probe.", "relbot.startup.shipped.")):
            import_module(name)


@pytest.mark.parametrize("command", [name for group in COMMANDS.values() for name in group])
def test_every_command_has_help(relbot, command):
    outcome = relbot(command, "--help")
    assert outcome.code == 0
    assert f"usage: relbot {command}" in outcome.out
