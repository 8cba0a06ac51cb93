"""`relbot uninstall`: remove everything that `install`, or a release's one line, put into an environment."""

import argparse
from pathlib import Path

from relbot import console
from relbot.client.install import projects, removal
from relbot.client.install.pipeline import check_writable
from relbot.commands import options
from relbot.errors import UsageError
from relbot.machine.python import describe
from relbot.model.receipt import FOLDER, Receipt


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--python", type=Path, metavar="PATH", help="an interpreter or environment; default: the active one")
    add("--yes", "-y", action="store_true", help="do not ask")
    options.add_dry_run(parser)


def run(args: argparse.Namespace) -> None:
    interpreter = describe(projects.find_python(args.python, projects.find_project(Path.cwd())))
    try:
        receipt = Receipt.find(interpreter.prefix)
    except UsageError as problem:
        console.warn(f"{problem.message} The packages that torch required will stay.")
        receipt = None
    found = removal.find_removal(interpreter, receipt)
    if found.is_empty:
        console.log(f"{interpreter.prefix} holds nothing of relbot's.")
        return
    lines = [f"{name} {interpreter.installed[name]}" for name in found.projects]
    lines += [f"relbot's own files, such as {FOLDER}"]
    edited = receipt.project.path(interpreter.prefix) if receipt and receipt.project else None
    if edited:
        lines.append(f"relbot's entries in {edited}")
    console.log("\n  ".join([f"To remove from {interpreter.prefix}:", *lines]))
    if args.dry_run:
        return
    if not (args.yes or console.ask("Go on?", default=False)):
        raise UsageError("Nothing was removed.", "Give --yes to remove these without a question.")
    check_writable(interpreter)
    removal.remove(found)
    console.log("Removed." + (" Lock the project again before its next sync." if edited else ""))
