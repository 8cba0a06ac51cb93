"""Measures each step: time, peak memory and cache hits, summed over the runs that it took."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from pydantic import ValidationError

from relbot import disk
from relbot.model.manifest import StepCost

_SAVE_EVERY = 15  # seconds; a kill loses no more of the count than this
CacheCounts = Callable[[], tuple[int, int]]


class Meter:
    def __init__(self, name: str, counts: CacheCounts | None = None, journal: Path | None = None) -> None:
        """Starts a count. With a `journal`, it carries on from an interrupted run's."""
        self._counts = counts or (lambda: (0, 0))
        self._journal = journal
        self._before = (journal and read_cost(journal)) or StepCost(name=name, seconds=0)
        self.cost = self._before

    @contextmanager
    def running(self) -> Iterator[None]:
        self._start = (time.monotonic(), _cpu_seconds(), *self._counts())
        self._peak, self._cpu = self._before.peak_memory, 0.0
        done = threading.Event()
        sampler = threading.Thread(target=self._sample, args=(done,), daemon=True)
        sampler.start()
        try:
            yield
        finally:
            done.set()
            sampler.join()
            self._update()

    def _sample(self, done: threading.Event) -> None:
        saved = started = time.monotonic()
        # Often at first, to see short steps; then seldom, to cost next to nothing.
        while not done.wait(min(2, 0.1 + (time.monotonic() - started) / 10)):
            ended = _cpu_seconds()  # first, or a child that ends now would count twice
            memory, cpu = _descendants()
            self._peak = max(self._peak, memory)
            self._count_cpu(ended + cpu)
            if time.monotonic() - saved > _SAVE_EVERY:
                self._update()
                saved = time.monotonic()

    def _count_cpu(self, total: float) -> None:
        """Keeps the highest count: the system forgets what the children of a killed process used."""
        self._cpu = max(self._cpu, total - self._start[1])

    def _update(self) -> None:
        start, _, hits, misses = self._start
        self._count_cpu(_cpu_seconds())
        hits_now, misses_now = self._counts()
        self.cost = StepCost(
            name=self._before.name,
            seconds=round(self._before.seconds + time.monotonic() - start, 2),
            cpu_seconds=round(self._before.cpu_seconds + self._cpu, 2),
            peak_memory=self._peak,
            cache_hits=self._before.cache_hits + max(0, hits_now - hits),
            cache_misses=self._before.cache_misses + max(0, misses_now - misses),
        )
        if self._journal:
            with suppress(OSError):  # a full disk is for the build to report
                disk.write_atomically(self._journal, self.cost.model_dump_json())


def read_cost(journal: Path) -> StepCost | None:
    try:
        return StepCost.model_validate_json(journal.read_bytes())
    except (OSError, ValidationError):
        return None


def _cpu_seconds() -> float:
    return sum(os.times()[:4])  # this process and its ended children


def _descendants() -> tuple[int, float]:
    memory, cpu = 0, 0.0
    with suppress(psutil.Error, OSError):
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error), child.oneshot():
                memory += child.memory_info().rss
                cpu += sum(child.cpu_times()[:4])
    return memory, cpu
