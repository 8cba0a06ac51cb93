"""Tries to import torch in another process, which may crash or hang without harm."""

import json
import os
import signal
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from relbot import process
from relbot.doctor import probe

TIMEOUT = 120  # seconds; the first import from a slow disk takes a good part of that
_MAX_OUTPUT = 20_000


@dataclass(frozen=True)
class Failure:
    doing: str
    ending: str  # "failed", "crashed (SIGABRT)", "hung for 120 seconds"
    output: str


@dataclass(frozen=True)
class Trial:
    variables: dict[str, str]  # as torch sees them
    folder: Path | None = None  # of the torch package
    requires: dict[str, list[str]] = field(default_factory=dict)  # companion -> its requirements
    imported: bool = False
    targets: tuple[str, ...] = ()  # that torch says it is compiled for
    hip_library: Path | None = None  # that the import loaded
    devices: tuple[str, ...] | None = None  # None if torch was not asked
    failures: tuple[Failure, ...] = ()


def try_torch(python: Path, timeout: float = TIMEOUT) -> Trial:
    result = process.run([python, "-c", Path(probe.__file__).read_text(encoding="utf-8")], timeout=timeout)
    told: dict[str, Any] = {}
    failures = []
    for line in result.stdout.splitlines():
        if line.startswith(probe.MARK) and line.endswith("}"):
            told |= json.loads(line.removeprefix(probe.MARK))
            if broken := told.pop("broken_companion", None):
                failures.append(Failure(f"import {broken[0]}", "failed", broken[1][-_MAX_OUTPUT:]))
    if not (result.ok and told.get("finished")):
        doing = told.get("doing", "looking for torch")
        failures.append(Failure(doing, _ending(result, timeout), result.stderr[-_MAX_OUTPUT:]))
    return Trial(
        variables=told.get("variables", dict(os.environ)),
        folder=Path(told["folder"]) if told.get("folder") else None,
        requires=told.get("requires", {}),
        imported=told.get("imported", False),
        targets=tuple(dict.fromkeys(target.partition(":")[0] for target in told.get("targets", ()))),
        hip_library=Path(told["hip_library"]) if told.get("hip_library") else None,
        devices=tuple(told["devices"]) if "devices" in told else None,
        failures=tuple(failures),
    )


def _ending(result: process.Result, timeout: float) -> str:
    if result.timed_out:
        return f"hung for {timeout:g} seconds"
    if -result.code in set(signal.Signals):
        return f"crashed ({signal.Signals(-result.code).name})"
    return "failed" if result.code else "ended Python"
