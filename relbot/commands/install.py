"""`relbot install`: put the newest build that fits this machine into a Python environment."""

import argparse
from pathlib import Path

from relbot import console, host
from relbot.client.choosing import sources
from relbot.client.choosing.sources import ReleaseSource
from relbot.client.choosing.target_machine import Wishes
from relbot.client.environment import projects, pyproject
from relbot.client.environment.installed import InstalledRelease, find_release
from relbot.client.environment.installers import PackageManager
from relbot.client.environment.projects import Project
from relbot.client.environment.transaction import alone_in, undone_on_failure, was_killed_in
from relbot.client.install import application, fetching, machine_warnings, summary
from relbot.client.install.line import Line, install
from relbot.client.install.request import Request
from relbot.commands import options
from relbot.datafiles import DataFiles
from relbot.errors import UsageError
from relbot.machine.python import Interpreter, describe
from relbot.model import spelling
from relbot.model.names import BuildKey
from relbot.recipes.registry import Recipes
from relbot.startup.shipped.environment import SUPPORT
from relbot.stores.builds import full_version_in, tag_in


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        nargs="?",
        default="",
        help="OWNER/NAME, a download page or a folder; default: the installed release's",
    )
    options.add_store(parser)
    add("--python", type=Path, metavar="PATH", help="an interpreter or environment; default: the active one")
    add("--arch", default="", help="a card's name, its architecture, or cpu; default: this machine's GPU")
    add("--rocm", type=options.rocm_version, help="take this series, installed or not")
    add("--torch", type=_torch_version, help="take this version; needed for a preview")
    add(
        "--release",
        default="",
        metavar="TAG",
        help="exactly this release, by tag or full version, until you ask for another or for `latest`",
    )
    add(
        "--requirement",
        "-r",
        action="append",
        default=[],
        metavar="FILE",
        help="also install an application's requirements, with this torch in place of any that they pin",
    )
    add("--download", type=Path, metavar="DIR", help="install nothing; make a folder that installs offline")
    add("--extras", action="store_true", help="also install the release's optional packages")
    add("--installer", choices=("pip", "uv", ""), metavar="pip|uv", help="default: pip if it is there")
    add(
        "--constraint",
        action=argparse.BooleanOptionalAction,
        help="stop pip from replacing these wheels later; default: yes",
    )
    add(
        "--pyproject",
        action=argparse.BooleanOptionalAction,
        help="in a uv or Poetry project, add the entries that keep these wheels; default: ask",
    )
    add("--yes", "-y", action="store_true", help="ask nothing; yes to all but --pyproject")
    options.add_dry_run(parser)


def run(args: argparse.Namespace) -> None:
    _check(args)
    # A project that cannot be read is an error only for a command that is to edit it.
    project = projects.find_project(Path.cwd()) if args.pyproject else projects.readable_project(Path.cwd())
    python = projects.find_python(args.python, project)
    with alone_in(python):
        interpreter = describe(python)
        earlier = find_release(interpreter)
        if earlier and _is_for_application_alone(args, interpreter, earlier):
            _install_application(args, interpreter, earlier)
        else:
            _install_build(args, _choose(args, interpreter, earlier), project)


def _check(args: argparse.Namespace) -> None:
    if args.source and (args.store or args.repo):
        raise UsageError("The builds' source is given twice.", "Give it once.")
    if args.release.strip() and args.torch:
        raise UsageError("--release and --torch both say which build to take.", "Give one of them.")
    if args.requirement and args.download:
        raise UsageError("--download installs nothing, so it takes no -r.", "Give one of them.")
    for file in args.requirement:
        if "://" not in file and not Path(file).is_file():
            raise UsageError(f"There is no file {file}.", "Give -r the application's requirements file.")


def _keeps_release(args: argparse.Namespace) -> bool:
    """Whether there are requirements to install, and no argument has a say in which build to take."""
    choices = (args.source, args.store, args.repo, args.arch, args.rocm, args.torch, args.release)
    return bool(args.requirement) and not any(choices)


def _is_for_application_alone(
    args: argparse.Namespace, interpreter: Interpreter, release: InstalledRelease
) -> bool:
    changes_release = args.extras or args.pyproject or args.constraint is not None
    needs_repair = not release.is_in(interpreter) or (release.source and was_killed_in(interpreter))
    return _keeps_release(args) and not (changes_release or needs_repair)


def _install_application(
    args: argparse.Namespace, interpreter: Interpreter, release: InstalledRelease
) -> None:
    versions = release.still_in(interpreter)
    if args.dry_run:
        application.install(args.requirement, interpreter, versions, dry_run=True)
    else:
        _confirm_outside_environment(interpreter, args.yes)
        with undone_on_failure(
            interpreter, None, {*versions, *filter(SUPPORT.fullmatch, interpreter.installed)}
        ):
            application.install(args.requirement, interpreter, versions)
    console.emit(str(release.tag))


def _choose(args: argparse.Namespace, interpreter: Interpreter, earlier: InstalledRelease | None) -> Line:
    recipes, torch, release = Recipes(DataFiles()), args.torch, args.release.strip()
    if torch and _names_a_release(torch):
        torch, release = None, torch
    elif "/releases/tag/" in args.source:
        release = release or args.source
    series = None if args.rocm in (None, spelling.LATEST) else spelling.series(args.rocm)
    wishes, source = Wishes(_archs(recipes, args.arch), series, torch), _source(args, earlier)
    is_named = bool(args.source or args.store or args.repo)
    request = Request(source, wishes, release, args.extras, earlier, is_named, stays=_keeps_release(args))
    return request.resolve(interpreter, {gpu.arch: gpu.official_wheel for gpu in recipes.gpus()})


def _install_build(args: argparse.Namespace, line: Line, project: Project | None) -> None:
    build, interpreter = line.build, line.interpreter
    manager = PackageManager.of(interpreter, args.installer)
    summary.show(line, args.download)
    if args.dry_run:
        if args.requirement:
            console.log("The requirements can be tried only once this build is installed.")
    elif args.download:
        fetching.make_offline_folder(line.source, build, line.packages, interpreter, args.download.absolute())
        command = f"python -m pip install -r {host.quote(args.download / 'requirements.txt')}"
        console.log(f"Saved. With Python {build.key.python} and no network, this installs it: {command}")
    else:
        _confirm_outside_environment(interpreter, args.yes)
        edited = _project_to_edit(args, line, project)
        install(line, manager, edited, args.requirement, protected=args.constraint is not False)
        console.log(f"Installed. To check it, run: relbot doctor --python {host.quote(interpreter.path)}")
    if not args.download:  # which is for another machine
        for warning in machine_warnings.about_machine(build, line.machine):
            console.warn(warning)
    console.emit(build.tag)


def _names_a_release(word: str) -> bool:
    return bool(full_version_in(word) or tag_in(word))


def _torch_version(word: str) -> str | None:
    return word if _names_a_release(word) else options.torch_version(word)


def _archs(recipes: Recipes, named: str) -> tuple[str, ...]:
    try:
        return recipes.archs([named]) if named.strip() else ()
    except UsageError as unknown:
        # A maintainer may build for an architecture that the bundled recipes lack.
        try:
            return BuildKey(torch="0.0", rocm=None, archs=tuple(named.lower().split(",")), python="3.0").archs
        except ValueError:
            raise unknown from None


def _source(args: argparse.Namespace, earlier: InstalledRelease | None) -> ReleaseSource:
    if args.store:
        return sources.from_folder(args.store)
    if args.repo:
        return sources.from_repository(args.repo)
    if name := args.source.strip() or (earlier and earlier.source):
        return sources.open_source(name)
    try:
        return sources.from_repository(None)
    except UsageError:
        raise UsageError("Cannot tell where the builds are published.", sources.REMEDY) from None


def _confirm_outside_environment(interpreter: Interpreter, yes: bool) -> None:
    problem = (
        f"{interpreter.path} is not in a virtual environment, so this would change {interpreter.prefix}."
    )
    if not (interpreter.in_venv or yes or console.ask(f"{problem} Go on?", default=False)):
        raise UsageError(
            problem, "Activate the application's environment, name it with --python, or give --yes."
        )


def _project_to_edit(args: argparse.Namespace, line: Line, project: Project | None) -> Project | None:
    """Returns the environment's project if it lacks this build, can take it, and the user agrees."""
    if not (project and project.owns(line.interpreter.prefix)):
        if project and project.environment and not args.python:
            console.warn(
                f"The active environment is not that of the {project.tool} project in {project.file.parent}. "
                f"`--python {host.quote(project.environment)}` takes the project's."
            )
        elif args.pyproject:
            console.warn(f"{line.interpreter.prefix} belongs to no uv or Poetry project, so none is edited.")
        return None
    if pyproject.holds(project, line.packages):
        return None
    threat = f"The next sync of this {project.tool} project will replace this torch"
    if line.is_private:
        console.warn(
            f"{threat}, and {project.tool} cannot fetch from a private repository's releases. "
            "Run this again with `--download DIR`, then install from DIR."
        )
        return None
    # The file is the user's own and usually tracked, so a script's --yes is no leave to edit it.
    asks = args.pyproject is None and not args.yes
    if args.pyproject or (asks and console.ask(f"{threat}. Add it to {project.file}?", default=True)):
        return project
    entries = "".join(f"\n  {package.project} @ {package.url}" for package in line.packages)
    console.warn(f"{threat}, unless {project.file} has these entries. `--pyproject` adds them:{entries}")
    return None
