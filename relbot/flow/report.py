"""The last job of a run: close the build's issue if it passed, and else say how it failed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from relbot import console, text
from relbot.config.loading import Repository
from relbot.errors import RemoteError, UsageError
from relbot.flow.selection import open_planner
from relbot.model.manifest import Manifest
from relbot.model.names import MANIFEST_FILE, Ledger, ReleaseTag
from relbot.model.plan import Plan
from relbot.planning.failed_job import FINE
from relbot.planning.history import run_name
from relbot.reporting import evidence, watch_notices
from relbot.reporting.attempts import with_config
from relbot.reporting.evidence import Evidence
from relbot.reporting.failures import FailureLog, close_passed, local_run_name
from relbot.reporting.gate_notices import gate_notices
from relbot.reporting.issue_text import Attempt
from relbot.reporting.issues import IssueWriter
from relbot.reporting.notices import Noticeboard
from relbot.stores.base import Issue, Store


@dataclass(frozen=True)
class ReportOptions:
    dist: Path  # the build folder; it may be gone
    plan: Plan | None = None
    tag: ReleaseTag | None = None  # for when there is no plan
    results: Mapping[str, str] = field(default_factory=dict)  # job -> how it ended
    dry_run: bool = False


def report(repository: Repository, store: Store, options: ReportOptions) -> Issue | None:
    """Returns the failure's issue, if there is one."""
    writer = IssueWriter(store, repository.config, options.dry_run)
    if not (tag := _tag(options)):
        _no_issue("The run ended before it knew what to build, so it gets no issue. See the plan job's log.")
        return None
    ledger = Ledger.from_tags(store.tags())
    if release := ledger.passed(tag):
        notices = gate_notices(store, str(release))
        close_passed(writer, ledger)
        _tell_of_later_failure(writer, release, options)
        Noticeboard(writer).tell(notices)
        return None
    seen = _evidence(options, store)
    if seen.cancelled:
        _no_issue("The run was cancelled. If the config wants this build, it starts again in a day.")
        return None
    by_person = not os.environ.get("GITHUB_ACTOR", "").endswith("[bot]")
    attempt = _attempt(tag, options.plan, seen, store)
    return FailureLog(writer).record(
        with_config(attempt, open_planner(repository, store), by_person=by_person)
    )


def _tag(options: ReportOptions) -> ReleaseTag | None:
    """None for a run from GitHub's form that failed before it had a plan."""
    tag = options.plan.tag if options.plan else options.tag
    if tag or options.results:
        return tag
    if (manifest := options.dist / MANIFEST_FILE).is_file():
        return Manifest.load(manifest).plan.tag
    if (failure := evidence.read_failure(options.dist)) and (tag := ReleaseTag.parse(failure.tag)):
        return tag
    raise UsageError(f"Nothing in {options.dist} says which build this is.", "Give its --plan or its --tag.")


def _no_issue(why: str) -> None:
    console.warn(why)
    console.add_summary(text.markdown(why))


def _tell_of_later_failure(writer: IssueWriter, release: ReleaseTag, options: ReportOptions) -> None:
    """A step after the release itself, such as the upload to the private index, may still have failed."""
    if any(result not in FINE for result in options.results.values()) or evidence.read_failure(options.dist):
        console.warn(f"{release} is published, but a step of this run failed. See its log.")
        if writer.config.publish.private_index:
            Noticeboard(writer).tell(
                [watch_notices.missed_upload(release, writer.store.release_url(str(release)))]
            )


def _evidence(options: ReportOptions, store: Store) -> Evidence:
    # An interrupted build cannot know that a timeout or a cancellation ended it; its job does.
    if "cancelled" not in options.results.values() and (left := evidence.from_build_folder(options.dist)):
        return left
    run_id = os.environ.get("GITHUB_RUN_ID", "")
    if not options.results and not run_id:
        raise UsageError(
            f"{options.dist} holds no failure, and its build is not published.", "Run `relbot publish` first."
        )
    try:
        seen = evidence.from_run(store.actions, int(run_id)) if store.actions and run_id.isdigit() else None
    except RemoteError as fault:
        console.warn(f"The run's own log is out of reach. {fault.message}")
        seen = None
    return seen or evidence.from_results(options.results)


def _attempt(tag: ReleaseTag, plan: Plan | None, seen: Evidence, store: Store) -> Attempt:
    run_id = os.environ.get("GITHUB_RUN_ID", "")
    if not (store.actions and run_id.isdigit()):
        return Attempt(tag, local_run_name(), seen, plan=plan, folder=store.folder)
    name = run_name(run_id, os.environ.get("GITHUB_RUN_ATTEMPT", "1"))
    return Attempt(tag, name, seen, f"{store.url}/actions/runs/{run_id}", plan)
