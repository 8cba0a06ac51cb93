"""Reports the runs that could not report themselves: cancelled outright, or failed in the report job."""

from datetime import date, timedelta

from relbot.model.markers import FailureMarker
from relbot.model.names import BuildKey, ReleaseTag
from relbot.planning.history import FINE, History, tagged
from relbot.reporting import evidence
from relbot.reporting.failures import marked, record_failure
from relbot.reporting.issue_text import Attempt
from relbot.stores.base import Issue, Run, Store

_LOOK_BACK = timedelta(days=7)


def run_name(run_id: int | str, attempt: int | str) -> str:
    return f"{run_id}.{attempt}"


def sweep(store: Store, history: History, today: date, retries: int, *, dry_run: bool = False) -> bool:
    """Whether any issue changed."""
    if store.actions is None or history.issues is None:
        return False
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
    for tag, run in missed:
        seen = evidence.from_run(store.actions, run.id) or evidence.from_results({})
        record_failure(
            store, Attempt(tag, run_name(run.id, run.attempt), seen, run.url), retries, dry_run=dry_run
        )
    return bool(missed) and not dry_run


def _unreported(runs: list[tuple[ReleaseTag, Run]], issues: list[Issue]) -> list[tuple[ReleaseTag, Run]]:
    reported = {name for _, marker in marked(issues) for name in marker.runs}
    return [(tag, run) for tag, run in runs if run_name(run.id, run.attempt) not in reported]
