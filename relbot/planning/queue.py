"""Starts only a few builds per runner: GitHub ends a job that has waited for 24 hours."""

from collections import Counter
from collections.abc import Sequence

from relbot.errors import UsageError
from relbot.model.names import BuildKey
from relbot.planning.matrix import Build, Matrix
from relbot.planning.targets import Selection


def ready_to_start(builds: Sequence[Build], matrix: Matrix) -> list[Build]:
    busy = Counter(_runner_of(slot, matrix) for slot in matrix.history.running)
    chosen = []
    for build in by_priority(builds):
        runner = _runner(build.target.runs_on)
        if busy[runner] < matrix.planner.config.watch.per_runner:
            busy[runner] += 1
            chosen.append(build)
    return chosen


def by_priority(builds: Sequence[Build]) -> list[Build]:
    """The due builds: releases before previews, and first tries before retries."""
    due = [build for build in builds if build.state == "due"]
    return sorted(due, key=lambda build: (build.choice.kind != "release", build.retry))


def _runner_of(key: BuildKey, matrix: Matrix) -> frozenset[str]:
    try:
        return _runner(matrix.planner.targets(Selection(key.arch, key.python, key.rocm, key.os))[0].runs_on)
    except UsageError:  # its recipe has gone since the run began
        return frozenset()


def _runner(labels: Sequence[str]) -> frozenset[str]:
    return frozenset(label.lower() for label in labels)
