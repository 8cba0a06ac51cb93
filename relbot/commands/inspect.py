"""`relbot inspect`: which GPUs wheels hold code for, and what they need."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from relbot import console, text
from relbot.commands import options
from relbot.errors import CheckError, UsageError
from relbot.inspection import report
from relbot.inspection.wheels import expected_projects, inspect_wheels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheels", nargs="+", type=Path, metavar="WHEEL", help="a wheel, or a folder of them")
    parser.add_argument(
        "--arch", action="append", default=[], help="a GPU or card to look for, besides those on the label"
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    paths = list(dict.fromkeys(wheel for path in args.wheels for wheel in _wheels_at(path)))
    inspection = inspect_wheels(paths, _archs(args.arch), expected=expected_projects(paths))
    if args.json:
        console.emit_json(report.as_data(inspection))
    else:
        console.emit(text.plain("\n".join(report.as_lines(inspection))))
    return CheckError.exit_code if inspection.problems else 0


def _wheels_at(path: Path) -> list[Path]:
    if "*" in path.name and not path.exists():  # Windows' shells leave patterns to the program
        return sorted(match for match in path.parent.glob("*") if match.match(path.name)) or [path]
    if not path.is_dir():
        return [path]
    if wheels := sorted(path.glob("*.whl")):
        return wheels
    raise UsageError(f"There is no wheel in {path}.", "Give a wheel, or a folder that holds some.")


def _archs(names: Sequence[str]) -> tuple[str, ...]:
    names = [name for name in names if name.strip()]
    # A foreign wheel may be for a GPU that has no recipe, so only card names need the recipes.
    parts = [part.lower() for name in names for part in re.split(r"[,;+\s]+", name) if part]
    if all(re.fullmatch(r"gfx[0-9a-f]{3,4}", part) for part in parts):
        return tuple(parts)
    from relbot.config import loading
    from relbot.recipes.registry import Recipes

    return Recipes(loading.load().data).archs(names)
