import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace

from relbot import console
from relbot.commands import listing, options, selection
from relbot.config import loading
from relbot.errors import RemoteError, UsageError
from relbot.model.names import BUILD_WORKFLOW, WATCH_WORKFLOW
from relbot.planning.history import read_history
from relbot.planning.inputs import workflow_inputs
from relbot.planning.matrix import Build, Matrix
from relbot.planning.queue import ready_to_start
from relbot.reporting import notices
from relbot.reporting.failures import close_settled, close_unwanted
from relbot.reporting.sweep import Swept, sweep
from relbot.stores.base import Actions, Store
from relbot.stores.opening import open_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    options.add_store(parser)
    options.add_dry_run(parser)
    options.add_json(parser)
    parser.add_argument("--on-github", action="store_true", help="start the watch workflow, and watch there")


def run(args: argparse.Namespace) -> int:
    repository = loading.load(args.config)
    repository.require_config()
    store = open_store(args.store, args.repo, repository.root)
    if args.on_github:
        return _start_workflow(store, args.dry_run)
    matrix = selection.open_matrix(repository, store)
    planner, history = matrix.planner, matrix.history
    swept = sweep(store, history, planner.today, planner.config.watch.retries, dry_run=args.dry_run)
    if swept.changed:
        matrix = Matrix(planner, store, read_history(store))
    # Before upstream is read, so that an outage there cannot hide the warning about the schedule.
    codes = [
        _survive(lambda: close_settled(store, history.issues or (), history.ledger, dry_run=args.dry_run)),
        _survive(lambda: tell_maintainer(matrix, args.dry_run)),
    ]
    builds = [
        _unless_unreported(build, swept) for build in matrix.builds(planner.configured, planner.wanted())
    ]
    codes.append(_survive(lambda: close_unwanted(matrix, builds, dry_run=args.dry_run)))
    if store.actions:
        builds = _start_due(builds, matrix, store.actions, args.dry_run)
    elif any(build.state == "due" for build in builds):
        console.log("A folder store has no runners: `relbot run` builds what is due.")
    listing.summarise(builds)
    if args.json:
        console.emit_json({"builds": [listing.as_json(build) for build in builds]})
    else:
        listing.show(builds)
    return max(listing.report_faults(builds), *codes)


def tell_maintainer(matrix: Matrix, dry_run: bool) -> None:
    due = notices.new_rocm(matrix.planner)
    if actions := matrix.store.actions:
        due += notices.idle_schedule(actions.schedule(), matrix.planner.today)
    notices.tell(matrix.store, due, dry_run=dry_run)


def _unless_unreported(build: Build, swept: Swept) -> Build:
    """A retry that no issue has counted would have no bound."""
    if build.plan and build.state == "due" and (fault := swept.unreported.get(build.plan.key.slot)):
        return replace(build, state="waiting", reason="Its last run could not be reported yet.", fault=fault)
    return build


def _start_due(builds: Sequence[Build], matrix: Matrix, actions: Actions, dry_run: bool) -> list[Build]:
    outcomes = {build.tag: _start(build, actions, dry_run) for build in ready_to_start(builds, matrix)}
    return [
        outcomes.get(build.tag)
        or replace(build, reason=f"{build.reason} Its runner is busy, so it starts later.")
        if build.state == "due"
        else build
        for build in builds
    ]


def _start(build: Build, actions: Actions, dry_run: bool) -> Build:
    if dry_run:
        return replace(build, reason=f"{build.reason} It would start now.")
    try:
        started = actions.dispatch(BUILD_WORKFLOW, workflow_inputs(build))
    except RemoteError as fault:
        return replace(build, reason="It could not be started.", fault=fault)
    return replace(build, state="running", reason=f"{build.reason} Started.", url=started.url)


def _survive(chore: Callable[[], None]) -> int:
    """Trouble with an issue must not keep the builds from starting."""
    try:
        chore()
    except RemoteError as fault:
        console.error(str(fault))
        return fault.exit_code
    return 0


def _start_workflow(store: Store, dry_run: bool) -> int:
    if store.actions is None:
        raise UsageError("A folder store has no workflows.", "Leave out --store or --on-github.")
    if dry_run:
        console.log(f"Would start {WATCH_WORKFLOW}.")
        return 0
    if store.actions.schedule().state == "disabled_inactivity":  # never what a person switched off
        console.log(f"GitHub switched {WATCH_WORKFLOW} off for inactivity. Switching it back on.")
        store.actions.enable(WATCH_WORKFLOW)
    console.emit(store.actions.dispatch(WATCH_WORKFLOW, {}).url)
    return 0
