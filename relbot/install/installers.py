"""Runs pip or uv. Each downloads everything before it changes anything, so one call installs the lot."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from relbot import console, process
from relbot.errors import RemoteError, UsageError
from relbot.install.fetching import UNCHANGED
from relbot.machine.python import Interpreter

_SHOWN_LINES = 15


class Installer(Protocol):
    def sdk_arguments(self, requirement: str, index: str, stage: Path) -> list[str]:
        """What makes `install` take ROCm's packages from `index`. Raises if they are not all there."""

    def install(self, arguments: Sequence[str], env: Mapping[str, str]) -> None: ...


@dataclass(frozen=True)
class Pip:
    python: Path

    def sdk_arguments(self, requirement: str, index: str, stage: Path) -> list[str]:
        # pip ranks no index above another, so the SDK is fetched apart and handed over as files.
        # It ignores an empty variable, so the way to cancel its settings is to replace them.
        folder = stage / "sdk"
        folder.mkdir()
        env = {"PIP_INDEX_URL": index, "PIP_EXTRA_INDEX_URL": index, "PIP_FIND_LINKS": folder.as_uri()}
        env |= {"PIP_CONSTRAINT": _nothing(stage).as_uri(), "PIP_NO_INDEX": "0"}
        command = [*self._pip, "wheel", "--wheel-dir", str(folder), requirement]
        _run(command, env, f"pip could not get {requirement} from {index}. {UNCHANGED}")
        return [str(wheel) for wheel in sorted(folder.glob("*.whl"))]

    def install(self, arguments: Sequence[str], env: Mapping[str, str]) -> None:
        _run([*self._pip, "install", *arguments], env, "pip could not install the wheels.")

    @property
    def _pip(self) -> list[str]:
        return [str(self.python), "-m", "pip", "--disable-pip-version-check", "--no-input"]


@dataclass(frozen=True)
class Uv:
    python: Path

    def sdk_arguments(self, requirement: str, index: str, stage: Path) -> list[str]:
        # uv takes a name from the first index that has it. The trial proves that AMD's has them all.
        empty = _nothing(stage)
        unset = ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_INDEX_URL", "UV_FIND_LINKS", "UV_CONSTRAINT")
        trial = ["--no-config", "--dry-run", "--reinstall", "--default-index", index, "-c", str(empty)]
        failure = f"uv could not get {requirement} from {index}. {UNCHANGED}"
        _run([*self._install, *trial, requirement], {}, failure, unset)
        return ["--index", index, "--index-strategy", "first-index", requirement]

    def install(self, arguments: Sequence[str], env: Mapping[str, str]) -> None:
        _run([*self._install, *arguments], env, "uv could not install the wheels.")

    @property
    def _install(self) -> list[str]:
        from uv import find_uv_bin

        return [find_uv_bin(), "pip", "install", "--python", str(self.python)]


def installer_for(interpreter: Interpreter, name: str | None) -> Installer:
    """pip where the environment has it, since pip's own settings then apply. relbot brings uv along."""
    has_pip = "pip" in interpreter.installed
    if name == "pip" and not has_pip:
        raise UsageError(f"There is no pip in {interpreter.prefix}.", "Use `--installer uv`.")
    return Pip(interpreter.path) if has_pip and name != "uv" else Uv(interpreter.path)


def _nothing(stage: Path) -> Path:
    (path := stage / "nothing.txt").write_text("")
    return path


def _run(command: Sequence[str], env: Mapping[str, str], failure: str, unset: Sequence[str] = ()) -> None:
    inherited = {name: value for name, value in os.environ.items() if name not in unset}
    result = process.run(command, env=inherited | dict(env))
    lines = f"{result.stdout}\n{result.stderr}".strip().splitlines()
    if not result.ok:
        message = "\n".join([failure, *(f"  {line}" for line in lines[-_SHOWN_LINES:] if line.strip())])
        if "(constraint)" in message:
            remedy = (
                "A constraint in pip's settings rules them out. `python -m pip config debug` shows where."
            )
            raise UsageError(message, remedy)
        raise RemoteError(message, "Check the network and the installer's settings, then try again.")
    # pip reports the packages that needed the old torch, and still succeeds.
    for line in lines:
        if "which is incompatible" in line:
            console.warn(line)
