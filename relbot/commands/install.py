"""`relbot install`: put the newest build that fits this machine into a Python environment."""

import argparse
import shlex
import sys
from pathlib import Path

from relbot import console, text
from relbot.commands import options
from relbot.datafiles import DataFiles
from relbot.errors import UsageError
from relbot.install import cautions, guard, sources
from relbot.install.choosing import choose
from relbot.install.fetching import megabytes
from relbot.install.installers import installer_for
from relbot.install.needs import find_needs
from relbot.install.pipeline import Order, install
from relbot.install.sources import Source
from relbot.machine.python import Interpreter, describe, target_python
from relbot.model.names import BuildKey
from relbot.model.receipt import Receipt
from relbot.notes.requirements import official_advice
from relbot.recipes.catalogue import Catalogue
from relbot.recipes.query import Query


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source", nargs="?", default="", help="OWNER/NAME, a download page or a folder; default: as last time"
    )
    options.add_store(parser)
    add("--python", type=Path, metavar="PATH", help="an interpreter or environment; default: the active one")
    add("--arch", default="", help="a card's name, its architecture, or cpu; default: this machine's GPU")
    add("--rocm", type=options.rocm_version, help="take this series, installed or not")
    add("--torch", type=options.torch_version, help="take this version; needed for a preview")
    add("--extras", action="store_true", help="also install the release's optional packages")
    add("--installer", choices=("pip", "uv", ""), metavar="pip|uv", help="default: pip if it is there")
    add(
        "--constraint",
        action=argparse.BooleanOptionalAction,
        help="stop pip from replacing these wheels later; default: ask",
    )
    add("--yes", "-y", action="store_true", help="answer yes to every question")
    options.add_dry_run(parser)


def run(args: argparse.Namespace) -> None:
    recipes = Catalogue(DataFiles())
    interpreter = describe(target_python(args.python))
    installer = installer_for(interpreter, args.installer)
    archs = _archs(recipes, args.arch)
    needs = find_needs(interpreter, archs, args.rocm, args.torch)
    earlier = _earlier(interpreter)
    source = _source(args, earlier)
    console.log(f"Looking at {source.name} for {needs}.")
    build = choose(source, needs, {gpu.arch: gpu.official_wheel for gpu in recipes.gpus()})
    order = Order(build, needs, source.name, args.extras, earlier)
    _show(order)
    if not args.dry_run:
        _confirm_outside_environment(interpreter, args.yes)
        constraint = _wants_constraint(args, interpreter)
        _conclude(install(order, installer, constraint=constraint), interpreter)
    for caution in cautions.about_machine(build, needs, _where_to_get_kernels(recipes, build.key)):
        console.warn(caution)
    console.emit(build.tag)


def _archs(recipes: Catalogue, named: str) -> tuple[str, ...]:
    try:
        return recipes.archs([named]) if named.strip() else ()
    except UsageError as unknown:
        # A maintainer may build for an architecture that the bundled recipes lack.
        try:
            return BuildKey(torch="0.0", rocm=None, archs=tuple(named.lower().split(",")), python="3.0").archs
        except ValueError:
            raise unknown from None


def _earlier(interpreter: Interpreter) -> Receipt | None:
    try:
        return Receipt.find(interpreter.prefix)
    except UsageError as problem:
        console.warn(f"{problem.message} It will be replaced.")
        return None


def _source(args: argparse.Namespace, earlier: Receipt | None) -> Source:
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


def _show(order: Order) -> None:
    build, interpreter = order.build, order.needs.interpreter
    lines = [f"{build.key.title}, into {interpreter.prefix}:"]
    for project, version in order.versions.items():
        old = interpreter.installed.get(project)
        note = "" if old is None else " (already there)" if old == version else f" (replaces {old})"
        lines.append(f"  {project} {version}{note}")
    lines += [f"  {build.sdk_requirement}, from {build.sdk.index}"] if build.sdk else []
    lines += [f"  rocBLAS kernels ({build.kernels.name})"] if build.kernels else []
    lines += [f"  {name}={value} whenever this Python runs" for name, value in build.runtime_env.items()]
    if size := sum(file.size for file in order.downloads):
        lines.append(f"Download: {megabytes(size)}, and the packages that torch requires.")
    if optional := [wheel.project for wheel in build.extra_wheels if wheel not in order.wheels]:
        lines.append(f"--extras would add {', '.join(optional)}.")
    lines += [f"Tested on {text.one_line(build.tested_on)}."] if build.tested_on else []
    lines.append(f"Notes: {build.url}")
    lines += [f"  - {text.one_line(note)}" for note in build.notes]
    if build.official_wheel:
        advice = official_advice(text.one_line(build.official_wheel))
        lines.append(f"An official wheel may serve you better: {advice}")
    console.log("\n".join(lines))
    for caution in cautions.about_build(build, order.needs):
        console.warn(text.one_line(caution))


def _confirm_outside_environment(interpreter: Interpreter, yes: bool) -> None:
    problem = (
        f"{interpreter.path} is not in a virtual environment, so this would change {interpreter.prefix}."
    )
    if not (interpreter.in_venv or yes or _ask(f"{problem} Go on?", default=False)):
        raise UsageError(
            problem, "Activate the application's environment, name it with --python, or give --yes."
        )


def _wants_constraint(args: argparse.Namespace, interpreter: Interpreter) -> bool:
    if args.constraint is not None:
        return bool(args.constraint)
    question = "A later `pip install` can replace this torch with the CUDA one. Prevent that?"
    return args.yes or guard.guarded(interpreter) or _ask(question, default=True)


def _ask(question: str, *, default: bool) -> bool:
    """With nobody to ask, the answer is no."""
    while sys.stdin and sys.stdin.isatty():
        print(f"{question} [{'Y/n' if default else 'y/N'}] ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            break
        answers = {"": default, "y": True, "yes": True, "n": False, "no": False}
        if (answer := answers.get(line.strip().lower())) is not None:
            return answer
    return False


def _conclude(receipt: Receipt, interpreter: Interpreter) -> None:
    if receipt.constraints:
        address = Path(receipt.constraints).as_uri()
        console.log(f"pip will now keep these wheels. uv does so with UV_CONSTRAINT={address}")
    else:
        console.log(
            "A later `pip install` may replace this torch. `relbot install --constraint` prevents that."
        )
    console.log(f"Installed. To check it, run: relbot doctor --python {shlex.quote(str(interpreter.path))}")


def _where_to_get_kernels(recipes: Catalogue, key: BuildKey) -> str:
    try:
        kernels = recipes.resolve(Query(key.archs, key.torch, key.python, key.rocm, key.os)).kernels
    except UsageError:
        return ""
    return kernels.where_to_get if kernels else ""
