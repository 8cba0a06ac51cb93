"""Imports torch and has it compute, in another process, which may crash or hang without harm."""

import json
import os
import re
import signal
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from relbot import process
from relbot.client.doctor import probe

TIMEOUT = 120  # seconds; the first import from a slow disk takes a good part of that
COMPUTE_TIMEOUT = 45  # the first matrix product loads rocBLAS's kernels
_MAX_OUTPUT = 20_000


@dataclass(frozen=True)
class FailedStep:
    doing: str
    ending: str  # "failed", "crashed (SIGABRT)", "hung for 120 seconds"
    output: str


@dataclass(frozen=True)
class InstalledReroute:
    operator: str
    remedy: str
    dtypes: list[str]  # empty for every type
    calls: str  # empty for every call
    description: str
    reason: str
    switched_off: bool


@dataclass(frozen=True)
class Trial:
    variables: dict[str, str]  # as torch sees them
    folder: Path | None = None  # of the torch package
    requires: dict[str, list[str]] = field(default_factory=dict)  # torch or a companion -> its requirements
    imported: bool = False
    targets: tuple[str, ...] = ()  # that torch says it is compiled for
    hip_library: Path | None = None  # that the import loaded
    devices: tuple[str, ...] | None = None  # None if torch was not asked
    device_archs: tuple[str, ...] = ()  # as the runtime calls them, so under any override
    computed_on: str | None = None  # "cuda" or "cpu", where a computation was begun
    wrong: str | None = None  # the operation whose result was wrong: empty if none was, None without an end
    failures: tuple[FailedStep, ...] = ()
    reroutes: tuple[InstalledReroute, ...] = ()  # of the release that this torch belongs to


def try_torch(python: Path, timeout: float = TIMEOUT, *, compute: bool = True) -> Trial:
    source, seconds = Path(probe.__file__).read_text(encoding="utf-8"), COMPUTE_TIMEOUT if compute else 0
    result = process.run([python, "-c", source, str(seconds)], timeout=timeout)
    told: dict[str, Any] = {}
    failures = []
    for line in result.stdout.splitlines():
        if line.startswith(probe.MARK) and line.endswith("}"):
            told |= json.loads(line.removeprefix(probe.MARK))
            if broken := told.pop("broken_companion", None):
                failures.append(FailedStep(f"import {broken[0]}", "failed", broken[1][-_MAX_OUTPUT:]))
    if not (result.ok and told.get("finished")):
        doing = told.get("doing", "looking for torch")
        failures.append(FailedStep(doing, _ending(result, timeout), result.stderr[-_MAX_OUTPUT:]))
    return Trial(
        variables=told.get("variables", dict(os.environ)),
        folder=Path(told["folder"]) if told.get("folder") else None,
        requires=told.get("requires", {}),
        imported=told.get("imported", False),
        targets=tuple(dict.fromkeys(target.partition(":")[0] for target in told.get("targets", ()))),
        hip_library=Path(told["hip_library"]) if told.get("hip_library") else None,
        devices=tuple(told["devices"]) if "devices" in told else None,
        device_archs=tuple(told.get("device_archs", ())),
        computed_on=told.get("computed_on"),
        wrong=told.get("wrong"),
        failures=tuple(failures),
        reroutes=tuple(InstalledReroute(**fields) for fields in told.get("reroutes", ())),
    )


def _ending(result: process.Result, timeout: float) -> str:
    if result.timed_out:
        return f"hung for {timeout:g} seconds"
    if re.search(r"^Timeout \(\d+:[\d:.]+\)!$", result.stderr, re.MULTILINE):  # the probe's own watchdog
        return f"hung for {COMPUTE_TIMEOUT:g} seconds"
    if -result.code in set(signal.Signals):
        return f"crashed ({signal.Signals(-result.code).name})"
    return "failed" if result.code else "ended Python"
