"""Runs the user's own program with every operator compared, and gathers what was seen."""

import itertools
import json
import os
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from relbot import console, process, startup
from relbot.errors import UsageError
from relbot.verify.probe.program import EVENTS
from relbot.verify.prober import copy_probe, open_prober
from relbot.verify.runner import TIMEOUT

Event = dict[str, Any]

_WATCH = """\
import relbot_import_hook
import relbot_probe.program

relbot_probe.program.watch({folder!a}, {device!a}, relbot_import_hook.call_after_import)
"""
# It reaches the Pythons that the program starts. The launcher also serves one that ignores PYTHONPATH.
_SITECUSTOMIZE = """\
import sys

if sys.version_info >= (3, 9):
    import relbot_watch

    relbot_watch.relbot_probe.program.run_hidden_sitecustomize({folder!a})
"""
_LAUNCHER = """\
import sys

sys.path.append({folder!a})
import relbot_watch

relbot_watch.relbot_probe.program.launch()
"""


@dataclass(frozen=True)
class Program:
    script: Path
    arguments: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not self.script.is_file():
            raise UsageError(
                f"--compare needs a Python script, and {self.script} is not a file.",
                "Name the file that you would give to `python`, and put its arguments after `--`.",
            )


@dataclass(frozen=True)
class Comparison:
    device: str
    events: Sequence[Event]  # oldest first
    exit_code: int  # negative if a signal ended the program
    interrupted: bool
    ended: float  # the time, as events give it
    script: Path | None = None  # that repeats the first wrong call
    script_shows_fault: bool = False

    def of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.events if event["event"] == kind]

    @property
    def calls(self) -> int:
        """How many calls were compared with a reference."""
        return sum(event["state"] != "untested" for event in self.of_kind("compared"))

    @property
    def operators(self) -> list[str]:
        return sorted({one["operator"] for one in self.of_kind("compared") if one["state"] != "untested"})

    @property
    def untested(self) -> list[str]:
        """The operators of which no call could be compared."""
        return sorted({event["operator"] for event in self.of_kind("compared")} - set(self.operators))

    @property
    def unfinished(self) -> Event | None:
        """The call that the device was running when a process ended."""
        open_calls: Counter[int] = Counter()
        last = {}
        for event in self.events:
            open_calls[event["process"]] += {"running": 1, "ran": -1}.get(event["event"], 0)
            if event["event"] == "running":
                last[event["process"]] = event
        return next((last[number] for number in last if open_calls[number] > 0), None)


def compare(program: Program, python: Path, device: str, *, keep_stdout_clear: bool) -> Comparison:
    """Runs the program to its end or to Ctrl-C, and saves a script for the first wrong call."""
    console.log(f"Running {program.script}, and comparing its operators with the CPU. Ctrl-C ends it.")
    with tempfile.TemporaryDirectory(prefix="relbot-compare-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        _prepare(folder, device)
        # Compiled code calls no operator, so there would be nothing to compare.
        env = process.prepend_paths({**os.environ, "TORCHDYNAMO_DISABLE": "1"}, "PYTHONPATH", [folder])
        command: process.Command = [python, folder / "launch.py", program.script, *program.arguments]
        code, interrupted = process.attend(command, env, stdout_to_stderr=keep_stdout_clear)
        events = sorted(_read_events(folder), key=lambda event: event["time"])
    comparison = Comparison(device, events, code, interrupted, time.time())
    first = next(iter(comparison.of_kind("wrong")), {})
    if "script" not in first:
        return comparison
    script = _save(first["script"], first["operator"])
    return replace(
        comparison, script=script, script_shows_fault=_shows_fault(script, python, first["device"])
    )


def _prepare(folder: Path, device: str) -> None:
    copy_probe(folder)
    hook = Path(startup.__file__).with_name("shipped") / "import_hook.py"
    shutil.copyfile(hook, folder / "relbot_import_hook.py")
    files = {"relbot_watch.py": _WATCH, "sitecustomize.py": _SITECUSTOMIZE, "launch.py": _LAUNCHER}
    for name, source in files.items():
        (folder / name).write_text(source.format(folder=str(folder), device=device), encoding="ascii")


def _read_events(folder: Path) -> Iterator[Event]:
    for path in folder.glob(EVENTS.format("*")):
        for line in path.read_text(encoding="utf-8").splitlines():
            with suppress(ValueError):  # a process was killed in the middle of a line
                yield json.loads(line)


def _save(source: str, operator: str) -> Path:
    """Writes a new file in the current folder, or else in a temporary one. It replaces none."""
    stem = "check-" + re.sub(r"[\W_]+", "-", operator).strip("-")
    try:
        return _write_new(Path.cwd(), stem, source)
    except OSError:
        return _write_new(Path(tempfile.mkdtemp(prefix="relbot-")), stem, source)


def _write_new(folder: Path, stem: str, source: str) -> Path:
    numbers = itertools.count(2)
    path = folder / f"{stem}.py"
    while path.exists():
        if path.is_file() and path.read_bytes() == source.encode():
            return path
        path = folder / f"{stem}-{next(numbers)}.py"
    with path.open("xb") as file:
        file.write(source.encode())
    return path


def _shows_fault(script: Path, python: Path, device: str) -> bool:
    """Runs the script as the gate runs a recipe's check."""
    console.log(f"Trying {script.name}.")
    with suppress(KeyboardInterrupt), open_prober(python, os.environ, TIMEOUT, lambda _: None) as prober:
        answer = prober.ask("gpu", "script", operation=script.stem, path=str(script), device=device)
        return bool(answer.data.get("wrong"))
    return False
