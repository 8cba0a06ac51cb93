"""Runs pip or uv. Each downloads everything before it changes anything, so one call installs the lot."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from relbot import console
from relbot.environments import programs
from relbot.errors import RemoteError, UsageError
from relbot.machine.python import Interpreter


class PackageManager(Protocol):
    """The user's pip or uv, with the user's settings, for one environment."""

    def install(self, arguments: Sequence[str], env: Mapping[str, str]) -> None: ...

    def uninstall(self, projects: Sequence[str]) -> None: ...


@dataclass(frozen=True)
class Pip:
    python: Path

    def install(self, arguments: Sequence[str], env: Mapping[str, str]) -> None:
        self._run(["install", *arguments], env, "pip could not install the wheels.")

    def uninstall(self, projects: Sequence[str]) -> None:
        self._run(["uninstall", "--yes", *projects], {}, "pip could not remove the packages.")

    def download(self, requirements: Sequence[str], folder: Path) -> None:
        """Saves into `folder` all that `requirements` need."""
        arguments = ["download", "--prefer-binary", "--dest", str(folder), *requirements]
        self._run(arguments, {}, "pip could not get the packages that torch requires.")

    def _run(self, arguments: Sequence[str], env: Mapping[str, str], failure: str) -> None:
        _run([*programs.pip(self.python), *arguments], env, failure)


@dataclass(frozen=True)
class Uv:
    python: Path

    def install(self, arguments: Sequence[str], env: Mapping[str, str]) -> None:
        # A project's `tool.uv.sources` would put the earlier build's addresses in place of these files.
        _run([*self._pip("install"), "--no-sources", *arguments], env, "uv could not install the wheels.")

    def uninstall(self, projects: Sequence[str]) -> None:
        _run([*self._pip("uninstall"), *projects], {}, "uv could not remove the packages.")

    def _pip(self, command: str) -> list[str]:
        return [*programs.uv(), "pip", command, "--python", str(self.python)]


def package_manager(interpreter: Interpreter, name: str | None = None) -> PackageManager:
    """Chooses pip where the environment has it, since its settings then apply. relbot brings uv along."""
    has_pip = "pip" in interpreter.installed
    if name == "pip" and not has_pip:
        raise UsageError(f"There is no pip in {interpreter.prefix}.", "Use `--installer uv`.")
    return Pip(interpreter.path) if has_pip and name != "uv" else Uv(interpreter.path)


def _run(command: Sequence[str], env: Mapping[str, str], failure: str) -> None:
    # AMD's `rocm` reads ROCM_SDK_TARGET_FAMILY while it is built, and fails on a GPU that it lacks.
    inherited = {name: value for name, value in os.environ.items() if name != "ROCM_SDK_TARGET_FAMILY"}
    problem = RemoteError(failure, "Check the network and the installer's settings, then try again.")
    try:
        # Our own constraint pins the build that is being replaced.
        output = programs.run(command, {**inherited, "RELBOT_NO_CONSTRAINT": "1", **env}, problem)
    except RemoteError as failed:
        if "(constraint)" not in failed.message:
            raise
        remedy = "A constraint in pip's settings rules them out. `python -m pip config debug` shows where."
        raise UsageError(failed.message, remedy) from None
    # pip reports the packages that needed the old torch, and still succeeds.
    for line in output.splitlines():
        if "which is incompatible" in line:
            console.warn(line)
