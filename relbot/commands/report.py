import argparse
import os
from pathlib import Path

from relbot import console, text
from relbot.commands import options
from relbot.config import loading
from relbot.errors import RemoteError, UsageError
from relbot.model.manifest import Manifest
from relbot.model.names import MANIFEST_FILE, Ledger, ReleaseTag
from relbot.model.plan import Plan
from relbot.planning.verdict import FINE
from relbot.reporting import evidence
from relbot.reporting.evidence import Evidence
from relbot.reporting.failures import close_passed, local_run_name, record_failure
from relbot.reporting.issue_text import Attempt
from relbot.reporting.sweep import run_name
from relbot.stores.base import Store
from relbot.stores.opening import open_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dist", nargs="?", type=Path, default=Path("dist"), help="the build folder; it may be gone"
    )
    parser.add_argument("--plan", type=Path, metavar="FILE", help="the build's plan; it may be gone")
    parser.add_argument("--tag", help="the build's tag, for when there is no plan")
    parser.add_argument(
        "--job", type=_job_result, action="append", default=[], metavar="NAME=RESULT", help="how a job ended"
    )
    options.add_config(parser)
    options.add_store(parser)
    options.add_dry_run(parser)


def run(args: argparse.Namespace) -> int:
    repository = loading.load(args.config)
    store = open_store(args.store, args.repo, repository.root)
    results = dict(args.job)
    plan = Plan.load(args.plan) if args.plan and args.plan.is_file() else None
    tag = plan.tag if plan else ReleaseTag.parse(args.tag or "")
    if tag is None and results:  # started from GitHub's form, and failed before it had a plan
        message = "The run ended before it knew what to build, so it gets no issue. See the plan job's log."
        console.warn(message)
        console.add_summary(text.markdown(message))
        return 0
    tag = tag or _tag_in(args.dist)
    ledger = Ledger.from_tags(store.tags())
    passed = ledger.passed(tag)
    # A step after the release itself, such as the private index, may still have failed.
    if passed:
        close_passed(store, ledger, args.dry_run)
        if any(result not in FINE for result in results.values()):
            console.warn(f"{passed} is published, but a job of this run failed. See its log.")
        return 0
    attempt = _attempt(tag, plan, _evidence(args.dist, results, store), store)
    if issue := record_failure(store, attempt, repository.config.watch.retries, dry_run=args.dry_run):
        console.emit(issue.url)
    return 0


def _evidence(dist: Path, results: dict[str, str], store: Store) -> Evidence:
    # An interrupted build cannot know that a timeout or a cancellation ended it; its job does.
    if "cancelled" not in results.values() and (left := evidence.from_build_folder(dist)):
        return left
    run_id = os.environ.get("GITHUB_RUN_ID", "")
    if not results and not run_id:
        raise UsageError(
            f"{dist} holds no failure, and its build is not published.", "Run `relbot publish` first."
        )
    try:
        seen = evidence.from_run(store.actions, int(run_id)) if store.actions and run_id.isdigit() else None
    except RemoteError as fault:
        console.warn(f"The run's own log is out of reach. {fault.message}")
        seen = None
    return seen or evidence.from_results(results)


def _attempt(tag: ReleaseTag, plan: Plan | None, seen: Evidence, store: Store) -> Attempt:
    run_id = os.environ.get("GITHUB_RUN_ID", "")
    if not (store.actions and run_id.isdigit()):
        return Attempt(tag, local_run_name(), seen, plan=plan)
    name = run_name(run_id, os.environ.get("GITHUB_RUN_ATTEMPT", "1"))
    return Attempt(tag, name, seen, f"{store.url}/actions/runs/{run_id}", plan)


def _tag_in(dist: Path) -> ReleaseTag:
    if (dist / MANIFEST_FILE).is_file():
        return Manifest.load(dist / MANIFEST_FILE).plan.tag
    if (failure := evidence.read_failure(dist)) and (tag := ReleaseTag.parse(failure.tag)):
        return tag
    raise UsageError(f"Nothing in {dist} says which build this is.", "Give its --plan or its --tag.")


def _job_result(argument: str) -> tuple[str, str]:
    name, equals, result = argument.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it like build=failure")
    return name, result or "skipped"
