"""`relbot install`: put the newest build that fits this machine into a Python environment."""

import argparse
from pathlib import Path

from relbot import console, host, text
from relbot.client.install import guard, machine_warnings, offline, projects, pyproject, sources
from relbot.client.install.choosing import choose, choose_among, named_releases, ruled_out
from relbot.client.install.installers import package_manager
from relbot.client.install.pipeline import Installation, install, keep_in_project
from relbot.client.install.projects import Project
from relbot.client.install.sources import ReleaseSource
from relbot.client.install.target_machine import describe_machine
from relbot.commands import options
from relbot.datafiles import DataFiles
from relbot.errors import UsageError
from relbot.machine.python import Interpreter, describe
from relbot.model.names import BuildKey
from relbot.model.receipt import Receipt
from relbot.model.spelling import LATEST
from relbot.presentation.notes.requirements import official_advice
from relbot.recipes.query import Query
from relbot.recipes.registry import Recipes
from relbot.stores.builds import full_version_in, tag_in

_AFTER_EDITING = {"uv": "uv lock", "poetry": "poetry lock"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source", nargs="?", default="", help="OWNER/NAME, a download page or a folder; default: as last time"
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
    add("--download", type=Path, metavar="DIR", help="install nothing; make a folder that installs offline")
    add("--extras", action="store_true", help="also install the release's optional packages")
    add("--installer", choices=("pip", "uv", ""), metavar="pip|uv", help="default: pip if it is there")
    add(
        "--constraint",
        action=argparse.BooleanOptionalAction,
        help="stop pip from replacing these wheels later; default: ask",
    )
    add(
        "--pyproject",
        action=argparse.BooleanOptionalAction,
        help="in a uv or Poetry project, add the entries that keep these wheels; default: ask",
    )
    add("--yes", "-y", action="store_true", help="ask nothing; yes to all but --pyproject")
    options.add_dry_run(parser)


def run(args: argparse.Namespace) -> None:
    recipes = Recipes(DataFiles())
    project = projects.find_project(Path.cwd())
    interpreter = describe(projects.find_python(args.python, project))
    manager = package_manager(interpreter, args.installer)
    installation = _plan_installation(args, recipes, interpreter)
    _show(installation, args.download or interpreter.prefix)
    elsewhere = project and project.environment and not project.owns(interpreter.prefix)
    if project and elsewhere and not (args.python or args.download):
        console.warn(
            f"The active environment is not that of the {project.tool} project in {project.file.parent}. "
            f"`--python {host.quote(str(project.environment))}` takes the project's."
        )
    project = project if project and project.owns(interpreter.prefix) else None
    if args.download and not args.dry_run:
        offline.make_folder(installation, args.download.absolute())
        _conclude_download(installation, args.download)
    elif not args.dry_run:
        _confirm_outside_environment(interpreter, args.yes)
        constraint = _wants_constraint(args, interpreter, project)
        receipt = install(installation, manager, constraint=constraint)
        if project:
            _offer_entries(args, installation, project, receipt)
        _conclude(receipt, interpreter, project)
    if not args.download:  # which is for another machine
        for warning in machine_warnings.about_machine(
            installation.build, installation.machine, _kernels_advice(recipes, installation.build.key)
        ):
            console.warn(warning)
    console.emit(installation.build.tag)


def _torch_version(word: str) -> str | None:
    """Reads --torch. A full version or a tag names one release, and is kept whole."""
    return word if full_version_in(word) or tag_in(word) else options.torch_version(word)


def _plan_installation(args: argparse.Namespace, recipes: Recipes, interpreter: Interpreter) -> Installation:
    earlier, archs = _earlier_receipt(interpreter), _archs(recipes, args.arch)
    source = _source(args, earlier)
    named = _named_release(args) or _kept_release(args, archs, source, earlier)
    named = None if named == LATEST else named
    tags = named_releases(source, named) if named else []
    if source.folder and not tags:  # it holds no other
        tags = list(source.ledger.published)
    torch = None if named else args.torch
    machine = describe_machine(
        interpreter, archs, args.rocm, torch, without_gpu=tags[0].key.archs if tags else ()
    )
    console.log(f"Looking at {source.name} for {machine}.")
    if tags:
        build = choose_among(tags, source, machine)
    else:
        build = choose(source, machine, {gpu.arch: gpu.official_wheel for gpu in recipes.gpus()})
    return Installation(build, machine, source, args.extras, earlier, pinned=bool(named))


def _named_release(args: argparse.Namespace) -> str | None:
    """Returns the release that the user asks for now, which may be LATEST."""
    release = args.release.strip()
    exact = args.torch if args.torch and (full_version_in(args.torch) or tag_in(args.torch)) else None
    if release and args.torch:
        raise UsageError("--release and --torch both say which build to take.", "Give one of them.")
    return release or exact or (args.source if "/releases/tag/" in args.source else None)


def _kept_release(
    args: argparse.Namespace, archs: tuple[str, ...], source: ReleaseSource, earlier: Receipt | None
) -> str | None:
    """Returns the release that the user asked for before, unless the arguments rule it out."""
    if not (earlier and earlier.pinned):
        return None
    reasons = [] if earlier.source == source.name else [f"it is from {earlier.source}"]
    reasons += ruled_out(earlier.key, archs, args.rocm, args.torch)
    if reasons:
        console.warn(f"Leaving {earlier.tag}, which you asked for: {'; '.join(reasons)}.")
        return None
    console.log(f"Keeping {earlier.tag}, which you asked for. `--release {LATEST}` takes the newest again.")
    return earlier.tag


def _archs(recipes: Recipes, named: str) -> tuple[str, ...]:
    try:
        return recipes.archs([named]) if named.strip() else ()
    except UsageError as unknown:
        # A maintainer may build for an architecture that the bundled recipes lack.
        try:
            return BuildKey(torch="0.0", rocm=None, archs=tuple(named.lower().split(",")), python="3.0").archs
        except ValueError:
            raise unknown from None


def _earlier_receipt(interpreter: Interpreter) -> Receipt | None:
    try:
        return Receipt.find(interpreter.prefix)
    except UsageError as problem:
        console.warn(f"{problem.message} It will be replaced.")
        return None


def _source(args: argparse.Namespace, earlier: Receipt | None) -> ReleaseSource:
    if args.source and (args.store or args.repo):
        raise UsageError("The builds' source is given twice.", "Give it once.")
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


def _show(installation: Installation, destination: Path) -> None:
    build, interpreter = installation.build, installation.machine.interpreter
    installing = destination == interpreter.prefix
    lines = [f"{build.key.title}, into {destination}:"]
    for project, version in (installation.versions | installation.other_versions).items():
        line = f"  {project} {version}"
        if installing and (old := interpreter.installed.get(project)):
            line += " (already there)" if old == version else f" (replaces {old})"
        lines.append(line)
    lines += [f"  {name}={value} whenever this Python runs" for name, value in build.runtime_env.items()]
    if size := sum(
        file.size for file in (installation.new_packages if installing else installation.packages)
    ):
        lines.append(f"Download: {text.megabytes(size)}, and the packages that torch requires.")
    if optional := [
        wheel.project for wheel in build.with_role("extra") if wheel not in installation.packages
    ]:
        lines.append(f"--extras would add {', '.join(optional)}.")
    if build.tested_on:
        lines.append(f"Tested on {text.one_line(build.tested_on)}.")
    lines.append(f"Notes: {build.url}")
    lines += [f"  - {text.one_line(note)}" for note in build.notes]
    if build.official_wheel:
        advice = official_advice(text.one_line(build.official_wheel))
        lines.append(f"An official wheel may serve you better: {advice}")
    console.log("\n".join(lines))
    for warning in machine_warnings.about_build(build, installation.machine, for_this_machine=installing):
        console.warn(text.one_line(warning))


def _confirm_outside_environment(interpreter: Interpreter, yes: bool) -> None:
    problem = (
        f"{interpreter.path} is not in a virtual environment, so this would change {interpreter.prefix}."
    )
    if not (interpreter.in_venv or yes or console.ask(f"{problem} Go on?", default=False)):
        raise UsageError(
            problem, "Activate the application's environment, name it with --python, or give --yes."
        )


def _wants_constraint(args: argparse.Namespace, interpreter: Interpreter, project: Project | None) -> bool:
    if args.constraint is not None:
        return bool(args.constraint)
    question = "A later `pip install` can replace this torch with the CUDA one. Prevent that?"
    return args.yes or guard.is_active(interpreter) or (not project and console.ask(question, default=True))


def _offer_entries(
    args: argparse.Namespace, installation: Installation, project: Project, receipt: Receipt
) -> None:
    """Shows what keeps the build through the project's next sync, and writes it if the user agrees."""
    threat = f"The next sync of this {project.tool} project will replace this torch"
    if installation.source.needs_token(installation.build):
        console.warn(
            f"{threat}, and {project.tool} cannot fetch from a private repository's releases. "
            "Run this again with `--download DIR`, then install from DIR."
        )
        return
    entries = pyproject.entries_for(project, installation.build, installation.packages)
    if pyproject.holds(project.file, entries, installation.build.key):
        return
    if not args.pyproject:
        console.log(f"{threat}, unless {project.file} has these entries:\n\n{entries}\n")
    # The file is the user's own and usually tracked, so a script's --yes is no leave to edit it.
    asks = args.pyproject is None and not args.yes
    if args.pyproject or (asks and console.ask("Add them?", default=True)):
        keep_in_project(project, entries, receipt, installation.machine.interpreter.prefix)
        console.log(f"{project.file} now names these wheels. Run `{_AFTER_EDITING[project.tool]}`.")
    else:
        console.log("The file was not changed. To add them, run this again with `--pyproject`.")


def _conclude(receipt: Receipt, interpreter: Interpreter, project: Project | None) -> None:
    if receipt.constraints:
        address = Path(receipt.constraints).as_uri()
        console.log(f"pip will now keep these wheels. `uv pip` does so with UV_CONSTRAINT={address}")
    elif not project:
        console.log("A later `pip install` may replace this torch. `--constraint` prevents that.")
    console.log(f"Installed. To check it, run: relbot doctor --python {host.quote(interpreter.path)}")


def _conclude_download(installation: Installation, folder: Path) -> None:
    command = f"python -m pip install -r {host.quote(folder / 'requirements.txt')}"
    console.log(
        f"Saved. With Python {installation.build.key.python} and no network, this installs it: {command}"
    )


def _kernels_advice(recipes: Recipes, key: BuildKey) -> str:
    try:
        kernels = recipes.resolve(Query(key.archs, key.torch, key.python, key.rocm, key.os)).kernels
    except UsageError:
        return ""
    return kernels.where_to_get if kernels else ""
