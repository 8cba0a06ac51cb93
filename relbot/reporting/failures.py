"""Keeps one issue per failing build. Every write can be repeated."""

from collections.abc import Sequence
from datetime import UTC, datetime

from packaging.version import Version

from relbot import console
from relbot.model.markers import FailureMarker
from relbot.model.names import BuildKey, Ledger
from relbot.planning.matrix import Build, Matrix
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
            _close(store, issue, f"The build passed: {store.release_url(str(release))}", dry_run)
        elif (original := first.setdefault(marker.build.key.slot, issue)) is not issue:
            _close(store, issue, f"This build already has an issue: {original.url}", dry_run)


def close_unwanted(matrix: Matrix, wanted: Sequence[Build], *, dry_run: bool = False) -> None:
    """Close the issues of inputs that nobody will try again. `wanted` must be the whole matrix."""
    store, ledger = matrix.store, matrix.history.ledger
    published = {build.plan.key.slot: build for build in wanted if build.plan and build.state == "published"}
    previews = {_released_as(build.torch) for build in wanted if build.choice.kind != "release"}
    for issue, marker in marked(matrix.history.issues or ()):
        key = marker.build.key
        final = key.model_copy(update={"torch": _released_as(key.torch)})
        if ledger.passed(marker.build):
            continue
        if build := published.get(key.slot):
            _close(
                store, issue, f"These inputs are no longer wanted; the others passed: {build.url}", dry_run
            )
        elif key.preview and final.torch not in previews and (releases := ledger.in_slot(final)):
            url = store.release_url(str(releases[-1]))
            _close(store, issue, f"This preview is no longer built; the release is out: {url}", dry_run)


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


def _close(store: Store, issue: Issue, comment: str, dry_run: bool) -> None:
    console.log(f"{'Would close' if dry_run else 'Closing'} {issue.url}. {comment}")
    if not dry_run:
        store.comment(issue.number, comment)
        store.edit_issue(issue.number, title=issue.title, body=issue.body, open=False)


def _released_as(torch: str) -> str:
    return Version(torch).base_version
