"""`relbot uninstall`: remove everything that `install`, or a release's one line, put into an environment."""

import argparse
from pathlib import Path

from relbot import console
from relbot.client.environment import projects, pyproject, removal
from relbot.client.environment.installed import find_release
from relbot.client.environment.projects import Project
from relbot.client.environment.transaction import alone_in, undone_on_failure
from relbot.commands import options
from relbot.errors import UsageError
from relbot.machine.python import Interpreter, describe
from relbot.model.receipt import FOLDER


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--python", type=Path, metavar="PATH", help="an interpreter or environment; default: the active one")
    add("--yes", "-y", action="store_true", help="do not ask")
    options.add_dry_run(parser)


def run(args: argparse.Namespace) -> None:
    project = projects.readable_project(Path.cwd())
    python = projects.find_python(args.python, project)
    with alone_in(python):
        _uninstall(args, describe(python), project)


def _uninstall(args: argparse.Namespace, interpreter: Interpreter, project: Project | None) -> None:
    release = find_release(interpreter)
    edited = release.edited_project if release else None
    if edited and (file := edited.path(interpreter.prefix)).is_file():
        project = projects.find_project(file.parent)
    elif project and not project.owns(interpreter.prefix):
        project = None
    project = project if project and pyproject.has_entries(project) else None
    packages = removal.find_packages(interpreter, release)
    lines = [f"{name} {interpreter.installed.get(name, '')}" for name in packages]
    if removal.has_files(interpreter):
        lines.append(f"relbot's own files, such as {FOLDER}")
    if project:
        lines.append(f"the release's entries in {project.file}")
    if not lines:
        console.log(f"{interpreter.prefix} holds nothing of relbot's.")
        return
    console.log("\n  ".join([f"To remove from {interpreter.prefix}:", *lines]))
    if args.dry_run:
        return
    if not (args.yes or console.ask("Go on?", default=False)):
        raise UsageError("Nothing was removed.", "Give --yes to remove these without a question.")
    with undone_on_failure(interpreter, project, leaving=packages):
        if project:
            pyproject.remove(project, interpreter.prefix, release)
        removal.remove(interpreter, packages)
    console.log("Removed." + (" Lock the project again before its next sync." if project else ""))
