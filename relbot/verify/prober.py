"""Runs one task of the probe in a process of its own, since these cards hang and abort."""

import json
import re
import secrets
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from relbot import process, text

Log = Callable[[str], None]

_PACKAGE = "relbot_probe"
_MAX_DETAIL = 400
_MAX_OUTPUT = 20_000
_ENVIRONMENT_FOLDER = re.compile(r"[^\s'\"(]*[/\\](?:site|dist)-packages[/\\]")
_PYTHON_STACK = re.compile(r"^(?:Fatal Python error|Windows fatal exception):.*", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Answer:
    data: Mapping[str, Any] = field(default_factory=dict)
    failure: str = ""  # one line, fit to be published
    died: bool = False  # hung or crashed, which may have taken the GPU with it


@dataclass(frozen=True)
class Prober:
    python: Path
    folder: Path
    env: Mapping[str, str]
    timeout: float
    log: Log
    mapped: set[str] = field(default_factory=set)  # every file that a task has loaded so far

    def ask(self, module: str, function: str, /, **arguments: object) -> Answer:
        answer_file = self.folder / f"{secrets.token_hex(8)}.json"
        command: process.Command = [
            self.python,
            *("-m", _PACKAGE, module, function, json.dumps(arguments)),
            answer_file,
        ]
        result = process.run(command, cwd=self.folder, env=self.env, timeout=self.timeout)
        answer = self._understand(result, answer_file)
        self.mapped.update(answer.data.get("mapped", ()))
        if answer.failure and (output := (result.stdout + result.stderr).strip()):
            self.log(output[-_MAX_OUTPUT:])
        return answer

    def keeping_bytecode(self) -> "Prober":
        """Returns a prober whose tasks keep their bytecode in its folder, so torch is compiled only once."""
        env = {name: value for name, value in self.env.items() if name != "PYTHONDONTWRITEBYTECODE"}
        return replace(self, env=env | {"PYTHONPYCACHEPREFIX": str(self.folder / "bytecode")})

    def _understand(self, result: process.Result, answer_file: Path) -> Answer:
        if result.timed_out:
            return Answer(failure=f"hung: no result within {self.timeout:g} seconds", died=True)
        try:
            data = json.loads(answer_file.read_bytes())
        except (OSError, ValueError):
            return Answer(
                failure=self.tidy(f"crashed ({_cause(result.code)}){_last_words(result)}"), died=True
            )
        if failure := data.get("failure"):
            return Answer(data, self.tidy(failure))
        if not result.ok:
            failure = f"crashed at exit ({_cause(result.code)}){_last_words(result)}"
            return Answer(data, self.tidy(failure), died=True)
        return Answer(data)

    def tidy(self, message: str) -> str:
        """Makes a message fit to be published: one short line, with no folder of this machine."""
        message = _ENVIRONMENT_FOLDER.sub("", text.one_line(message[: 4 * _MAX_DETAIL]))
        return text.shorten(message.replace(str(self.folder), "."), _MAX_DETAIL)


@contextmanager
def open_prober(python: Path, env: Mapping[str, str], timeout: float, log: Log) -> Iterator[Prober]:
    """Copies the probe to an empty folder, where no source tree can stand in for an installed package."""
    with tempfile.TemporaryDirectory(prefix="relbot-probe-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        copy_probe(folder)
        # `-m` finds the probe in the current folder, unless PYTHONSAFEPATH forbids that.
        usable = {name: value for name, value in env.items() if name != "PYTHONSAFEPATH"}
        yield Prober(python.absolute(), folder, usable, timeout, log)


def copy_probe(folder: Path) -> None:
    (folder / _PACKAGE).mkdir(exist_ok=True)
    for source in Path(__file__).with_name("probe").glob("*.py"):
        shutil.copyfile(source, folder / _PACKAGE / source.name)


def _cause(code: int) -> str:
    try:
        return signal.Signals(-code).name
    except ValueError:
        return f"exit code {code:#x}" if code > 0xFFFF else f"exit code {code}"  # Windows's are known in hex


def _last_words(result: process.Result) -> str:
    """rocBLAS and the HSA runtime say why before they abort, in their first lines."""
    lines = _PYTHON_STACK.sub("", result.stderr).strip().splitlines()
    errors = [line for line in lines if re.search(r"error|fault|abort|assert", line, re.IGNORECASE)]
    return f": {(errors or lines[-1:])[0]}" if lines else ""
