import argparse
import time

from relbot import console
from relbot.commands import options, selection
from relbot.config import loading
from relbot.errors import BuildError, RemoteError, UsageError
from relbot.model.names import BUILD_WORKFLOW
from relbot.planning import schedule
from relbot.planning.inputs import workflow_inputs
from relbot.planning.matrix import Build, Matrix
from relbot.planning.targets import BuildTarget
from relbot.planning.verdict import FINE
from relbot.stores.base import Actions, Run
from relbot.stores.opening import open_store

POLL_SECONDS = 30
_POLL_FAULTS_ALLOWED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection.add_selection(parser, torch_wheel=False)
    options.add_repo(parser)
    options.add_dry_run(parser)
    parser.add_argument("--wait", action="store_true", help="follow the run, and fail if it fails")
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="try the runner, labels and token on a miniature; publishes nothing",
    )


def run(args: argparse.Namespace) -> int:
    repository = loading.load(args.config)
    store = open_store(None, args.repo, repository.root)
    assert store.actions is not None
    matrix = selection.open_matrix(repository, store)
    target = selection.one_target(args, repository, matrix.planner)
    _show_schedule(store.actions, matrix)
    build = None if args.rehearse else _look_up(args, target, matrix)
    if build and build.url and build.state in ("published", "running"):
        console.log(
            f"Already {build.state}." + (" --rebuild makes a new revision." * (build.state == "published"))
        )
        console.emit(build.url)
        running = next((run for run in matrix.history.runs if run.url == build.url), None)
        return _follow(store.actions, running) if args.wait and running else 0
    inputs = _inputs(args, target, build)
    if args.dry_run:
        console.log(f"Would start {BUILD_WORKFLOW} in {store.url} with these inputs:")
        console.emit_json(inputs)
        return 0
    started = store.actions.dispatch(BUILD_WORKFLOW, inputs)
    console.log(f"Started; it needs a runner with the labels {', '.join(target.runs_on)}.")
    console.emit(started.url)
    return _follow(store.actions, started) if args.wait else 0


def _look_up(args: argparse.Namespace, target: BuildTarget, matrix: Matrix) -> Build | None:
    """None if upstream is out of reach from here: the run makes its own plan in any case."""
    try:
        build = matrix.build(target, matrix.planner.requested(args.torch), rebuild=args.rebuild)
        if build.fault:
            raise build.fault
    except RemoteError as fault:
        console.warn(f"{fault.message} Leaving it to the run to choose the versions.")
        return None
    if build.plan is None:
        raise UsageError(build.reason, "Nothing was started. Choose another --torch or --python.")
    for warning in build.warnings:
        console.warn(warning)
    return build


def _inputs(args: argparse.Namespace, target: BuildTarget, build: Build | None) -> dict[str, str]:
    if build and build.plan:
        inputs = workflow_inputs(build)
    else:
        inputs = {"arch": target.arch, "python": target.python, "torch": args.torch or ""}
        inputs |= {"rocm": target.rocm or "", "os": target.settings.os}
    return inputs | {flag: "true" for flag in ("rebuild", "rehearse") if getattr(args, flag)}


def _show_schedule(actions: Actions, matrix: Matrix) -> None:
    try:
        state = actions.schedule()
    except RemoteError as fault:
        console.warn(f"The state of the watch is unknown. {fault.message}")
        return
    in_trouble = state.state != "active" or schedule.is_at_risk(state, matrix.planner.today)
    (console.warn if in_trouble else console.log)(schedule.describe(state))


def _follow(actions: Actions, followed: Run) -> int:
    faults, shown = 0, set()
    while True:
        try:
            followed = actions.run(followed.id)
            jobs, faults = actions.jobs(followed.id), 0
        except RemoteError:  # a build outlasts a short outage
            jobs, faults = [], faults + 1
            if faults > _POLL_FAULTS_ALLOWED:
                raise
        for job in jobs:
            line = f"{job.name}: {job.conclusion or ('running' if job.started else 'waiting for a runner')}"
            if line not in shown:
                shown.add(line)
                console.log(line)
        if followed.finished:
            break
        time.sleep(POLL_SECONDS)
    if followed.conclusion not in FINE:
        raise BuildError(
            f"The run ended as {followed.conclusion}.", f"See {followed.url} and the build's issue."
        )
    console.log("The run passed.")
    return 0
