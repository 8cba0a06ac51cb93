"""What a store says is published, running and failing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from relbot.model.markers import FailureMarker
from relbot.model.names import BuildKey, Ledger, ReleaseTag
from relbot.planning.verdict import FINE, judge
from relbot.stores.base import Actions, Issue, IssuesDisabledError, Run, Store


@dataclass(frozen=True)
class Failing:
    marker: FailureMarker
    url: str


@dataclass(frozen=True)
class History:
    ledger: Ledger
    runs: Sequence[Run]  # newest first
    failing: Mapping[BuildKey, Failing]  # by slot
    issues: Sequence[Issue] | None  # the open failure issues; None if issues are switched off


def tagged(runs: Sequence[Run]) -> list[tuple[ReleaseTag, Run]]:
    return [(tag, run) for run in runs if (tag := ReleaseTag.parse(run.title))]


def read_history(store: Store) -> History:
    # Runs first: a build that ends between two reads is then seen twice, not missed.
    runs = store.actions.runs() if store.actions else []
    ledger = Ledger.from_tags(store.tags())
    try:
        issues = store.issues(FailureMarker.LABEL)
    except IssuesDisabledError:
        return History(
            ledger, runs, _failing_runs(runs, ledger, store.actions) if store.actions else {}, None
        )
    failing = {}
    for issue in reversed(issues):
        if (marker := FailureMarker.read(issue.body)) and not ledger.passed(marker.build):
            failing[marker.build.key.slot] = Failing(marker, issue.url)
    return History(ledger, runs, failing, issues)


def _failing_runs(runs: Sequence[Run], ledger: Ledger, actions: Actions) -> dict[BuildKey, Failing]:
    failed = [(tag, run) for tag, run in tagged(runs) if run.finished and run.conclusion not in FINE]
    failing: dict[BuildKey, Failing] = {}
    for tag, run in failed:
        slot = tag.key.slot
        if slot in failing or ledger.passed(tag):
            continue
        attempts = sum(other.key.slot == slot and other.fingerprint == tag.fingerprint for other, _ in failed)
        verdict = judge(actions, run.id)
        transient = verdict is None or verdict.transient
        failing[slot] = Failing(FailureMarker(tag=str(tag), transient=transient, attempts=attempts), run.url)
    return failing
