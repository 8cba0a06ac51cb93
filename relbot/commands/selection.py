"""The options that choose builds, and the way from them to plans."""

import argparse
from datetime import UTC, date, datetime

from relbot import console
from relbot.commands import options
from relbot.config.loading import Repository
from relbot.errors import RelbotError, UsageError
from relbot.model.names import Ledger
from relbot.model.plan import Plan
from relbot.model.status import Cell
from relbot.planning.history import read_history
from relbot.planning.matrix import Build, Matrix
from relbot.planning.planner import Planner
from relbot.planning.revisions import revise
from relbot.planning.targets import BuildTarget, Selection
from relbot.planning.torch_choice import TorchChoice
from relbot.stores.base import Store


def add_selection(parser: argparse.ArgumentParser, *, torch_wheel: bool = True) -> None:
    options.add_config(parser)
    parser.add_argument("--arch", type=str.strip, help="a GPU or a card's name; several with commas; or cpu")
    parser.add_argument("--python", type=options.python_version, help="such as 3.12")
    parser.add_argument(
        "--torch", type=str.strip, help="a version, branch or tag; default: the newest release"
    )
    parser.add_argument("--rocm", type=options.rocm_version, help="a series, an exact version, or latest")
    parser.add_argument("--os", type=options.spelled(_operating_system), help="linux or windows")
    parser.add_argument("--rebuild", action="store_true", help="make a new revision of a published build")
    parser.set_defaults(torch_wheel=None)
    if torch_wheel:
        parser.add_argument(
            "--torch-wheel",
            metavar="WHEEL",
            help="build only the companions, against this path or URL#sha256=HASH",
        )


def today() -> date:
    return datetime.now(UTC).date()


def open_matrix(repository: Repository, store: Store) -> Matrix:
    planner = Planner(repository, today(), rehearsal=store.rehearsal)
    planner.prefetch()
    planner.targets(Selection())  # a mistake in the config comes before any trouble with the store
    return Matrix(planner, store, read_history(store))


def selected_builds(args: argparse.Namespace, repository: Repository, matrix: Matrix) -> list[Build]:
    """What a watch would look at, narrowed by the options."""
    if args.torch_wheel:
        return [one_build(args, repository, matrix)]
    planner = matrix.planner
    targets = _targets(args, repository, planner)
    choices = [planner.requested(args.torch)] if args.torch else planner.wanted()
    return matrix.builds(targets, choices, rebuild=args.rebuild)


def one_build(args: argparse.Namespace, repository: Repository, matrix: Matrix) -> Build:
    target = one_target(args, repository, matrix.planner)
    return matrix.build(target, _one_choice(args, target, matrix.planner), rebuild=args.rebuild)


def one_target(args: argparse.Namespace, repository: Repository, planner: Planner) -> BuildTarget:
    first, *others = _targets(args, repository, planner)
    for option, differs in [
        ("--arch", any(other.archs != first.archs for other in others)),
        ("--python", any(other.python != first.python for other in others)),
    ]:
        if differs:
            raise UsageError("The config has several builds that fit.", f"Choose one with {option}.")
    if others:
        console.log(f"Several targets fit; taking the first, with ROCm {first.rocm} on {first.settings.os}.")
    return first


def plan_for_build(args: argparse.Namespace, repository: Repository, store: Store | None) -> Plan:
    """Without a store nothing is known of earlier builds, so the plan is a first revision."""
    planner = Planner(repository, today(), rehearsal=store is not None and store.rehearsal)
    target = one_target(args, repository, planner)
    draft = planner.draft(target, _one_choice(args, target, planner))
    for warning in draft.warnings:
        console.warn(warning)
    if store is None:
        return draft.plan
    return revise(draft.plan, Ledger.from_tags(store.tags()), store, rebuild=args.rebuild)


def matrix_health(repository: Repository, store: Store) -> list[Cell]:
    """Empty if it cannot be read: the indexes must not wait for upstream."""
    try:
        return health_of(open_matrix(repository, store)) if repository.config.targets else []
    except RelbotError as problem:
        return _without_health(problem)


def health_of(matrix: Matrix) -> list[Cell]:
    targets = matrix.planner.configured
    try:
        return [build.cell() for build in matrix.builds(targets, matrix.planner.wanted())] if targets else []
    except RelbotError as problem:
        return _without_health(problem)


def _without_health(problem: RelbotError) -> list[Cell]:
    console.warn(f"The page goes without the matrix's health. {problem.message}")
    return []


def _targets(args: argparse.Namespace, repository: Repository, planner: Planner) -> list[BuildTarget]:
    if not args.arch:
        repository.require_config()
    targets = planner.targets(Selection(args.arch or None, args.python, args.rocm, args.os))
    if not targets:
        raise UsageError(f"The config has no target for {args.os}.", "Add --arch and --python.")
    return targets


def _one_choice(args: argparse.Namespace, target: BuildTarget, planner: Planner) -> TorchChoice:
    if args.torch_wheel and args.torch:
        raise UsageError("--torch-wheel already says which torch.", "Leave out --torch.")
    if args.torch_wheel:
        from relbot.planning.given import given_torch

        return given_torch(args.torch_wheel, target)
    return planner.requested(args.torch)


def _operating_system(text: str) -> str:
    if (name := text.strip().lower()) not in ("linux", "windows"):
        raise ValueError(f"'{text}' is not linux or windows.")
    return name
