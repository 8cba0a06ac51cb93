"""Reports the runs that could not report themselves: cancelled outright, or failed in the report job."""

from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import takewhile

from relbot.errors import RemoteError
from relbot.model.names import BuildKey, ReleaseTag
from relbot.planning.failed_job import FINE
from relbot.planning.history import run_name, tagged, used_this_commit
from relbot.planning.matrix import Matrix
from relbot.reporting import evidence
from relbot.reporting.attempts import with_config
from relbot.reporting.evidence import Evidence
from relbot.reporting.failures import FailureLog, marked
from relbot.reporting.issue_text import Attempt
from relbot.reporting.issues import IssueWriter
from relbot.stores.base import Actions, Run

_LOOK_BACK = timedelta(days=7)
# GitHub also calls a job that ran out of time cancelled, so a pause must not repeat in silence for ever.
_CANCELLATIONS_IN_A_ROW = 3


@dataclass
class Swept:
    changed: bool = False  # whether any issue did
    unreported: dict[BuildKey, RemoteError] = field(default_factory=dict)  # by undated key


def sweep(writer: IssueWriter, matrix: Matrix) -> Swept:
    """Gives each build's last run its issue, if it failed and has none."""
    actions, swept, log = writer.store.actions, Swept(), FailureLog(writer)
    if actions is None or matrix.history.issues is None:
        return swept
    for tag, runs in _last_run_unreported(matrix):
        run, name = runs[0], run_name(runs[0].id, runs[0].attempt)
        try:
            seen = _evidence(actions, runs)
            if seen is None or log.has(tag.key, name):  # the maintainer may have closed the issue
                continue
            attempt = Attempt(tag, name, seen, run.url)
            # A build that would be held gets one more attempt if a fix may have been pushed meanwhile.
            by_person, same_config = not run.by_bot, seen.transient or used_this_commit(run)
            log.record(with_config(attempt, matrix.planner, by_person=by_person, same_config=same_config))
            swept.changed = not writer.dry_run
        except RemoteError as fault:
            swept.unreported[tag.key.undated] = fault
    return swept


def failed_after_publishing(matrix: Matrix) -> list[ReleaseTag]:
    """Lists the releases whose own run failed lately all the same, as when the private index was down."""
    ledger = matrix.history.ledger
    failed = (tag for tag, runs in _runs_by_build(matrix) if _failed_lately(runs[0], matrix))
    return [tag for tag in failed if tag in ledger.tags_of(tag.key) and tag not in ledger.yanked]


def _last_run_unreported(matrix: Matrix) -> list[tuple[ReleaseTag, list[Run]]]:
    reported = {name for _, marker in marked(matrix.history.issues or ()) for name in marker.runs}
    return [
        (tag, runs)
        for tag, runs in _runs_by_build(matrix)
        if _failed_lately(runs[0], matrix)
        and not matrix.history.ledger.passed(tag)
        and run_name(runs[0].id, runs[0].attempt) not in reported
    ]


def _runs_by_build(matrix: Matrix) -> list[tuple[ReleaseTag, list[Run]]]:
    """Lists each build's runs, newest first, with the tag of the newest."""
    builds: dict[BuildKey, tuple[ReleaseTag, list[Run]]] = {}
    for tag, run in tagged(matrix.history.runs):
        builds.setdefault(tag.key.undated, (tag, []))[1].append(run)
    return list(builds.values())


def _failed_lately(run: Run, matrix: Matrix) -> bool:
    recent = matrix.now - (run.updated_at or run.created_at) <= _LOOK_BACK
    return run.finished and run.conclusion not in FINE and recent


def _evidence(actions: Actions, runs: list[Run]) -> Evidence | None:
    """Works out how the newest of `runs` failed. None if somebody cancelled it, which is a pause."""
    last = runs[0]
    seen = evidence.from_run(actions, last.id) or evidence.from_results({"build": last.conclusion or ""})
    if not (seen.cancelled and last.conclusion == "cancelled"):
        return seen
    in_a_row = len(list(takewhile(lambda run: run.conclusion == "cancelled", runs)))
    if in_a_row < _CANCELLATIONS_IN_A_ROW:
        return None
    message = (
        f"The last {in_a_row} runs were cancelled, or ran out of time.\n"
        "To stop this build for longer, set `paused: true` on its target."
    )
    return replace(seen, message=message)
