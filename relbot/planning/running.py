"""Which builds have a run under way, or one just cancelled. Only a run's title shows its inputs."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from relbot.errors import RelbotError
from relbot.model import spelling
from relbot.model.names import BuildKey, ReleaseTag
from relbot.model.workflow_names import TitleInputs
from relbot.planning.history import History, run_name
from relbot.planning.planner import Planner
from relbot.planning.targets import TargetFilter
from relbot.planning.wanted import requested_torch
from relbot.stores.base import Run

PAUSE = timedelta(days=1)


def running_builds(runs: Sequence[Run], planner: Planner) -> dict[BuildKey, Run]:
    """The unfinished runs, by undated key. Of two runs for one build, the older."""
    unfinished = sorted((run for run in runs if not run.finished), key=lambda run: -run.id)
    return {key.undated: run for run in unfinished if (key := _key_of(run.title, planner))}


def cancelled_builds(history: History, planner: Planner, now: datetime) -> dict[BuildKey, Run]:
    """The runs whose pause still lasts, by undated key. One that an issue counts as a failure has none."""
    recent = [run for run in history.runs if not run.finished or pause_ends(run) > now]
    if not any(run.conclusion == "cancelled" for run in recent):
        return {}
    newest = {key.undated: run for run in reversed(recent) if (key := _key_of(run.title, planner))}
    reported = {name for failing in history.failing.values() for name in failing.marker.runs}
    return {
        undated: run
        for undated, run in newest.items()
        if run.conclusion == "cancelled" and run_name(run.id, run.attempt) not in reported
    }


def pause_ends(run: Run) -> datetime:
    return (run.updated_at or run.created_at) + PAUSE


def _key_of(title: str, planner: Planner) -> BuildKey | None:
    if tag := ReleaseTag.parse(title):
        return tag.key
    if not (inputs := TitleInputs.parse(title)):
        return None
    try:
        selection = TargetFilter(
            inputs.arch,
            inputs.python and spelling.python_version(inputs.python),
            inputs.rocm and spelling.rocm_version(inputs.rocm),
            "windows" if (inputs.os or "").lower() == "windows" else "linux" if inputs.os else None,
            inputs.torch,
        )
        target = planner.targets(selection)[0]
        return planner.draft(target, requested_torch(planner, target, inputs.torch)).plan.key
    except (RelbotError, ValueError, IndexError):  # its own plan job fails the same way
        return None
