"""What `relbot shell` and `relbot patch` need to know of the build that last ran in a tree."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from relbot.building.sources.tracked_tree import TrackedTree
from relbot.errors import UsageError, suggest
from relbot.model.names import MAIN_PROJECTS, BuildKey
from relbot.model.record import Record
from relbot.workfolder.layout import WorkDir

FAILED_PROJECT = "failed-project"  # a record of the work folder


class LastBuild(Record):
    key: BuildKey
    project: str
    patches: tuple[str, ...]
    env: dict[str, str]
    folder: Path  # where `command` runs
    command: tuple[str, ...]  # builds the wheel
    hipify: tuple[str, ...] = ()
    repository: Path | None = None  # the maintainer's, unless it is a job's temporary checkout
    failed_targets: tuple[str, ...] = ()  # as ninja or make named them

    def save(self, work: WorkDir, failed_targets: Sequence[str] = ()) -> None:
        updated = self.model_copy(update={"failed_targets": tuple(failed_targets)})
        work.record(f"{self.project}/last-build.json", updated.model_dump_json())


def all_in(work: WorkDir) -> dict[str, tuple[LastBuild, TrackedTree]]:
    """By project: the one that failed first, then in the order of building."""
    order = [
        work.recorded(FAILED_PROJECT),
        *MAIN_PROJECTS,
        *sorted(path.name for path in work.trees.glob("*")),
    ]
    found = {}
    for project in filter(None, dict.fromkeys(order)):
        try:
            build = LastBuild.model_validate_json(work.recorded(f"{project}/last-build.json"))
        except ValidationError:
            continue
        if tree := TrackedTree.load(work.source(project), work.state / project):
            found[project] = build, tree
    if not found:
        raise no_build_in(work)
    return found


def choose(work: WorkDir, project: str | None) -> tuple[LastBuild, TrackedTree]:
    found = all_in(work)
    if project and project not in found:
        raise UsageError(f"No build of {project} has run in {work.root}.", suggest(project, found))
    return found[project or next(iter(found))]


def no_build_in(work: WorkDir) -> UsageError:
    return UsageError(
        f"{work.root} holds no tree in which a build has run.",
        "Run this as the user who builds, or give --work-dir. "
        "If a build stopped in preflight, its message says what to do.",
    )
