"""Which build each unfinished run is making. A run's title is all that GitHub shows of its inputs."""

import re
from collections.abc import Sequence

from relbot.errors import RelbotError
from relbot.model import spelling
from relbot.model.names import BuildKey, ReleaseTag
from relbot.planning.planner import Planner
from relbot.planning.targets import Selection
from relbot.stores.base import Run

# The title of a run that was started with no tag, as from GitHub's own form.
_UNTAGGED = re.compile(r"Build for (.+), Python (.+) \(torch (.+), ROCm (.+), OS (.+)\)")


def running_builds(runs: Sequence[Run], planner: Planner) -> dict[BuildKey, Run]:
    """By slot. Of two runs for one build, the older."""
    unfinished = sorted((run for run in runs if not run.finished), key=lambda run: -run.id)
    return {key.slot: run for run in unfinished if (key := _key_of(run.title, planner))}


def _key_of(title: str, planner: Planner) -> BuildKey | None:
    if tag := ReleaseTag.parse(title):
        return tag.key
    if not (match := _UNTAGGED.fullmatch(title)):
        return None
    arch, python, torch, rocm, system = (
        None if part == "default" else part.strip() for part in match.groups()
    )
    try:
        selection = Selection(
            arch,
            python and spelling.python_version(python),
            rocm and spelling.rocm_version(rocm),
            "windows" if (system or "").lower() == "windows" else "linux" if system else None,
        )
        return planner.draft(planner.targets(selection)[0], planner.requested(torch)).plan.key
    except (RelbotError, ValueError, IndexError):  # its own plan job fails the same way
        return None
