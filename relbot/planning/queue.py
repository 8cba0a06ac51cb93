"""Starts only a few builds per runner: GitHub ends a job that has waited for 24 hours."""

from collections.abc import Sequence

from relbot.errors import UsageError
from relbot.model.names import BuildKey
from relbot.planning.matrix import Build, Matrix
from relbot.planning.targets import Selection

_BUILT_IN_LABELS = {"self-hosted", "linux", "x64"}


def ready_to_start(builds: Sequence[Build], matrix: Matrix) -> list[Build]:
    busy = [_runner_of(slot, matrix) for slot in matrix.running]
    chosen = []
    for build in by_priority(builds):
        runner = _runner(build.target.runs_on)
        if sum(_may_be_one_machine(runner, other) for other in busy) < matrix.planner.config.watch.per_runner:
            busy.append(runner)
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
    return frozenset(label.lower() for label in labels) - _BUILT_IN_LABELS


def _may_be_one_machine(labels: frozenset[str], others: frozenset[str]) -> bool:
    """A build with no label of its own can run anywhere, so one dead runner must not hold it up."""
    return labels == others or (bool(labels and others) and (labels < others or labels > others))
