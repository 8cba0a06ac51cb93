"""Keeps one issue per failing build. Every write can be repeated."""

from collections.abc import Sequence
from datetime import UTC, datetime

from relbot import console
from relbot.model.markers import FailureMarker
from relbot.model.names import BuildKey, Ledger, ReleaseTag
from relbot.reporting import issue_text
from relbot.reporting.issue_text import Attempt
from relbot.stores.base import Issue, IssuesDisabledError, Store

_RUNS_REMEMBERED = 30


def record_failure(store: Store, attempt: Attempt, retries: int, *, dry_run: bool = False) -> Issue | None:
    """None if nothing was written: the step summary then carries the report alone."""
    try:
        known = marked(store.issues(FailureMarker.LABEL, closed_too=True), attempt.tag.key)
        disabled = False
    except IssuesDisabledError:
        known, disabled = [], True
    issue, previous = next(((i, m) for i, m in known if i.open), known[-1] if known else (None, None))
    if issue and previous and attempt.run in previous.runs:
        return issue
    marker = _next_marker(attempt, previous, counting=bool(issue and issue.open))
    title, body = issue_text.title(attempt), issue_text.body(attempt, marker, retries)
    console.add_summary(f"## {title}\n\n{body}")
    if not (dry_run or disabled):
        try:
            if issue:
                return store.edit_issue(issue.number, title=title, body=body, open=True)
            return store.open_issue(FailureMarker.LABEL, title, body)
        except IssuesDisabledError:
            pass
    console.log(f"{'Would report' if dry_run else 'Issues are switched off'}: {title}\n\n{body}")
    return None


def close_settled(store: Store, issues: Sequence[Issue], ledger: Ledger, *, dry_run: bool = False) -> None:
    """Close each open issue whose build has passed since, or that repeats an older one."""
    first: dict[BuildKey, Issue] = {}
    for issue, marker in marked(issues):
        if release := ledger.passed(marker.build):
            comment = f"The build passed: {store.release_url(str(release))}"
        elif release := _final_release(marker.build.key, ledger):
            comment = (
                f"This preview is no longer built; the release is out: {store.release_url(str(release))}"
            )
        elif (original := first.setdefault(marker.build.key.slot, issue)) is not issue:
            comment = f"This build already has an issue: {original.url}"
        else:
            continue
        console.log(f"{'Would close' if dry_run else 'Closing'} {issue.url}. {comment}")
        if not dry_run:
            store.comment(issue.number, comment)
            store.edit_issue(issue.number, title=issue.title, body=issue.body, open=False)


def close_passed(store: Store, ledger: Ledger, dry_run: bool = False) -> None:
    try:
        close_settled(store, store.issues(FailureMarker.LABEL), ledger, dry_run=dry_run)
    except IssuesDisabledError:
        return


def local_run_name() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def marked(issues: Sequence[Issue], key: BuildKey | None = None) -> list[tuple[Issue, FailureMarker]]:
    pairs = [(issue, marker) for issue in issues if (marker := FailureMarker.read(issue.body))]
    return [pair for pair in pairs if key is None or pair[1].build.key.slot == key.slot]


def _next_marker(attempt: Attempt, previous: FailureMarker | None, counting: bool) -> FailureMarker:
    """New inputs start the count again, and so does closing the issue. A branch's new commits do not."""
    attempts = 1
    if previous and counting:
        same_inputs = previous.build.fingerprint == attempt.tag.fingerprint
        if same_inputs or (previous.transient and attempt.tag.key.branch_date):
            attempts += previous.attempts
    runs = (*(previous.runs if previous else ()), attempt.run)[-_RUNS_REMEMBERED:]
    return FailureMarker(
        tag=str(attempt.tag), transient=attempt.evidence.transient, attempts=attempts, runs=runs
    )


def _final_release(key: BuildKey, ledger: Ledger) -> ReleaseTag | None:
    """The release that a torch branch or candidate led to, unless it is older than the attempt."""
    if not key.preview:
        return None
    final = key.model_copy(update={"torch": key.torch.partition(".dev")[0].partition("rc")[0]})
    return next(iter(ledger.in_slot(final)), None)
