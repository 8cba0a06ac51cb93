"""Runs the user's pip or uv, with the user's settings, on one environment."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from relbot import console, process
from relbot.environments import programs
from relbot.errors import CheckError, RemoteError, UsageError
from relbot.machine.python import Interpreter
from relbot.startup.shipped.environment import SWITCH

_WRONG_HASH = re.compile(r"DO NOT MATCH THE HASHES|Hash mismatch")


@dataclass(frozen=True)
class PackageManager:
    name: str  # pip or uv
    python: Path

    @classmethod
    def of(cls, interpreter: Interpreter, name: str | None = None) -> "PackageManager":
        """Chooses pip where the environment has it, as its settings then apply. relbot brings uv along."""
        has_pip = "pip" in interpreter.installed
        if name == "pip" and not has_pip:
            raise UsageError(f"There is no pip in {interpreter.prefix}.", "Use `--installer uv`.")
        return cls("pip" if has_pip and name != "uv" else "uv", interpreter.path)

    def command(self, verb: str) -> list[str]:
        if self.name == "pip":
            return [*programs.pip(self.python), verb, *(["--yes"] if verb == "uninstall" else [])]
        # A project's `tool.uv.sources` would put an earlier build's addresses in place of these.
        sources = ["--no-sources"] if verb == "install" else []
        return [*programs.uv(), "pip", verb, "--python", str(self.python), *sources]

    def run(self, verb: str, arguments: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        """Runs `install`, `uninstall` or pip's `download`. On a terminal it shows its own progress."""
        command, failure = [*self.command(verb), *arguments], f"{self.name} could not {verb} the packages."
        # AMD's `rocm` reads ROCM_SDK_TARGET_FAMILY while it is built, and fails on a GPU that it lacks.
        variables = {name: value for name, value in os.environ.items() if name != "ROCM_SDK_TARGET_FAMILY"}
        variables = {**(env or {}), **variables, SWITCH: "1"}
        problem = RemoteError(failure, "Check the network and the installer's settings, then try again.")
        if sys.stderr.isatty():
            code, interrupted = process.attend(command, variables, stdout_to_stderr=True)
            if interrupted or code:
                raise KeyboardInterrupt if interrupted else problem
            return
        try:
            console.log(programs.run(command, variables, problem))
        except RemoteError as failed:
            if _WRONG_HASH.search(failed.message):
                remedy = "If it happens again, the file or its recorded hash is wrong."
                raise CheckError(failed.message, remedy) from None
            if "(constraint)" in failed.message:
                remedy = "A constraint in pip's settings rules them out. `pip config debug` shows where."
                raise UsageError(failed.message, remedy) from None
            raise
