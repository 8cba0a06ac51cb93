"""The tasks of the operator gate: listing its cases, and running them under the comparer.

A case's name starts with its workload or sweep, as in `diffusion/unet/float16`. Several processes may share
one list: each takes a case by making a folder for it. A process keeps a note of what it is running, so that
a crash or a hang is put down to one operator.
"""

from __future__ import annotations

import faulthandler
import json
import os
import time
import traceback
import warnings
import zlib
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from . import CannotTest

if TYPE_CHECKING:
    from .inputs import Case
    from .recorder import Recorder

_WORKLOADS = {
    "diffusion": "image_models",
    "video": "image_models",
    "image-training": "image_training",
    "generation": "language_models",
    "fine-tuning": "language_models",
    "speech": "speech_models",
}
_MODULES = {
    **_WORKLOADS,
    "faults": "reported_faults",
    "checks": "gpu",
    "sizes": "large_sizes",
    "samples": "samples",
}
_BETWEEN_CALLS = 300  # seconds


def names(device: str, groups: Sequence[str] = tuple(_MODULES)) -> dict[str, Any]:
    """The cases of these workloads and sweeps, and why a group has none."""
    try:
        import_module(f"{__package__}.recorder")
    except (ImportError, AttributeError) as problem:
        raise CannotTest(f"this torch cannot be watched call by call: {problem}") from problem
    found: list[str] = []
    missing = {}
    for group in groups:
        try:
            found += [name for name in _cases_of(group, device) if name.startswith(f"{group}/")]
        except Exception as problem:
            traceback.print_exc()
            missing[group] = f"{type(problem).__name__}: {problem}"
    return {"cases": found, "missing": missing}


def run(
    device: str,
    folder: str,
    worker: str,
    first: str = "",
    seed: int = 0,
    avoid: Sequence[Sequence[Any]] = (),
    threads: int = 0,
    timeout: float = 300,
    recorder_type: type[Recorder] | None = None,
) -> None:
    """Runs the case `first`, and then those of `folder`/cases.json that no other process has taken.

    Each adds a line to `worker`.results. The kernels in `avoid` have crashed, and are not called.
    """
    from .comparison import use_full_precision
    from .recorder import Recorder

    use_full_precision()
    warnings.simplefilter("ignore")
    if threads:
        torch.set_num_threads(threads)
    progress = _Progress(Path(folder, worker), timeout)
    crashing = {tuple(kernel) for kernel in avoid}
    tables: dict[str, dict[str, Case]] = {}
    for name in _take(Path(folder), first):
        progress.begin(name)
        group = name.partition("/")[0]
        if group not in tables:
            tables[group] = _cases_of(group, device)
        case, is_workload = tables[group][name], group in _WORKLOADS
        recorder = (recorder_type or Recorder)(device, progress.note, crashing, case.every_call, is_workload)
        result = _run_case(case, device, zlib.crc32(f"{seed} {name}".encode()), recorder)
        with Path(folder, f"{worker}.results").open("a", encoding="utf-8") as results:
            print(json.dumps({"case": name, **result}), file=results)
    progress.begin("")
    faulthandler.cancel_dump_traceback_later()


def _cases_of(group: str, device: str) -> dict[str, Case]:
    return dict(import_module(f"{__package__}.{_MODULES[group]}").cases(device))


def _take(folder: Path, first: str) -> Iterator[str]:
    if first:
        yield first
    for index, name in enumerate(json.loads((folder / "cases.json").read_bytes())):
        if (folder / "stop").exists():
            return
        try:
            (folder / f"taken-{index}").mkdir()
        except FileExistsError:
            continue
        yield name


def _run_case(case: Case, device: str, seed: int, recorder: Recorder) -> dict[str, Any]:
    from .inputs import Inputs

    started = time.monotonic()
    on_gpu = torch.device(device).type == "cuda"
    default = torch.backends.cudnn.enabled
    stopped = ""
    for miopen in (True, False) if case.uses_miopen and on_gpu and default else (default,):
        torch._C._set_cudnn_enabled(miopen)  # importing torch's samples forbids the public way
        recorder.forget_convolutions()
        torch.manual_seed(seed)
        try:
            with recorder:
                case.run(Inputs(device, getattr(torch, case.dtype)))
        except CannotTest:
            pass
        except Exception as problem:
            traceback.print_exc()
            stopped = f"{type(problem).__name__}: {problem}"
        if on_gpu:
            torch.cuda.empty_cache()
    torch._C._set_cudnn_enabled(default)
    return {
        "operators": [[*key, result] for key, result in recorder.results.items()],
        "stopped": stopped,
        "seconds": time.monotonic() - started,
        "memory": _peak_memory(device) if on_gpu else 0,
    }


def _peak_memory(device: str) -> int:
    peak = int(torch.cuda.max_memory_allocated(device))
    torch.cuda.reset_peak_memory_stats(device)
    return peak


class _Progress:
    """Keeps the note of what is running, and ends the process if a call takes longer than `timeout`.

    Between calls the CPU works out its references, which on a slow machine is no sign of a hang.
    """

    def __init__(self, stem: Path, timeout: float) -> None:
        self._note = os.open(stem.with_suffix(".note"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        self._hang = os.open(stem.with_suffix(".hang"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        self._timeout, self._case = timeout, ""
        self._limit = self._armed_at = 0.0

    def begin(self, case: str) -> None:
        self._case = case
        self.note(None)

    def note(self, call: list[Any] | None) -> None:
        os.lseek(self._note, 0, os.SEEK_SET)
        os.write(self._note, json.dumps([self._case, call]).encode() + b"\n")
        limit = self._timeout if call else max(self._timeout, _BETWEEN_CALLS)
        # Each arming starts a thread, so it is not done for every call.
        if limit != self._limit or time.monotonic() - self._armed_at > limit / 20:
            self._limit, self._armed_at = limit, time.monotonic()
            faulthandler.dump_traceback_later(limit, file=self._hang, exit=True)
