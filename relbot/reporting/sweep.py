"""Reports the runs that could not report themselves: cancelled outright, or failed in the report job."""

from dataclasses import dataclass, field
from datetime import date, timedelta

from relbot.errors import RemoteError
from relbot.model.markers import FailureMarker
from relbot.model.names import BuildKey, ReleaseTag
from relbot.planning.history import History, tagged
from relbot.planning.verdict import FINE
from relbot.reporting import evidence
from relbot.reporting.failures import marked, record_failure
from relbot.reporting.issue_text import Attempt
from relbot.stores.base import Issue, Run, Store

_LOOK_BACK = timedelta(days=7)


def run_name(run_id: int | str, attempt: int | str) -> str:
    return f"{run_id}.{attempt}"


@dataclass(frozen=True)
class Swept:
    changed: bool = False  # whether any issue did
    unreported: dict[BuildKey, RemoteError] = field(default_factory=dict)  # by slot


def sweep(store: Store, history: History, today: date, retries: int, *, dry_run: bool = False) -> Swept:
    if store.actions is None or history.issues is None:
        return Swept()
    newest: dict[BuildKey, tuple[ReleaseTag, Run]] = {}
    for tag, run in tagged(history.runs):
        newest.setdefault(tag.key.slot, (tag, run))
    failed = [
        (tag, run)
        for tag, run in newest.values()
        if run.finished
        and run.conclusion not in FINE
        and today - run.created_at.date() <= _LOOK_BACK
        and not history.ledger.passed(tag)
    ]
    missed = _unreported(failed, list(history.issues))
    if missed:  # the maintainer may have closed the issue
        missed = _unreported(missed, store.issues(FailureMarker.LABEL, closed_too=True))
    faults = {}
    for tag, run in missed:
        try:
            seen = evidence.from_run(store.actions, run.id) or evidence.from_results({})
            attempt = Attempt(tag, run_name(run.id, run.attempt), seen, run.url)
            record_failure(store, attempt, retries, dry_run=dry_run)
        except RemoteError as fault:
            faults[tag.key.slot] = fault
    return Swept(len(missed) > len(faults) and not dry_run, faults)


def _unreported(runs: list[tuple[ReleaseTag, Run]], issues: list[Issue]) -> list[tuple[ReleaseTag, Run]]:
    reported = {name for _, marker in marked(issues) for name in marker.runs}
    return [(tag, run) for tag, run in runs if run_name(run.id, run.attempt) not in reported]
