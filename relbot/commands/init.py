"""`relbot init`: write a config, the workflows, the issue forms and the README's table."""

import argparse
from pathlib import Path

from relbot import console
from relbot.commands import options
from relbot.config import loading
from relbot.config.loading import Repository
from relbot.datafiles import DataFiles
from relbot.errors import UsageError
from relbot.flow.readme import find_readme, with_markers
from relbot.model import spelling
from relbot.planning.targets import configured_targets
from relbot.readiness import checkout, toolchains
from relbot.recipes.catalogue import Recipes
from relbot.workflows import scaffold, source
from relbot.workflows.origin import Origin, find_origin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--arch",
        action="append",
        required=True,
        help="a GPU or a card's name; repeat it for more targets, or join GPUs with commas for one wheel",
    )
    parser.add_argument(
        "--python", action="extend", type=_pythons, required=True, help="such as 3.12, or 3.12,3.13"
    )
    parser.add_argument(
        "--rocm",
        type=options.rocm_version,
        help="the runner's own ROCm; default: one that has the GPU's code",
    )


def run(args: argparse.Namespace) -> None:
    root = _repository_root(Path.cwd())
    if existing := loading.find(Path.cwd()):
        raise UsageError(f"{existing} exists already.", "Edit it, then run `relbot generate`.")
    catalogue = Recipes(DataFiles(root))
    targets = [
        scaffold.first_target(catalogue, archs, list(dict.fromkeys(args.python)), args.rocm)
        for archs in dict.fromkeys(catalogue.archs([name]) for name in args.arch)
    ]
    origin = Origin() if source.is_relbot(root) else find_origin()
    repository = scaffold.create(root, targets, origin)
    _mark_readme(root)
    _advise(repository, catalogue, origin, own_rocm=bool(args.rocm))


def _pythons(text: str) -> list[str]:
    try:
        return [spelling.python_version(part) for part in text.split(",")]
    except ValueError as problem:
        raise argparse.ArgumentTypeError(str(problem).replace("\n", " ")) from None


def _repository_root(start: Path) -> Path:
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def _mark_readme(root: Path) -> None:
    readme = find_readme(root)
    try:
        if readme.is_symlink() if readme else any(path.stem.lower() == "readme" for path in root.iterdir()):
            raise ValueError  # a new README.md would hide it, and the watch cannot commit through a link
        marked = with_markers(readme.read_bytes().decode() if readme else "")
    except ValueError:
        console.warn("The README is not a plain Markdown file in UTF-8, so it gets no table of wheels.")
        return
    scaffold.write(root, readme.relative_to(root) if readme else Path("README.md"), marked)


def _advise(repository: Repository, catalogue: Recipes, origin: Origin, *, own_rocm: bool) -> None:
    targets = configured_targets(repository, catalogue)
    for finding in (*checkout.unusable_pin(repository), *toolchains.examine(targets, catalogue)):
        console.warn(str(finding))
    for archs in dict.fromkeys(target.archs for target in targets):
        if not own_rocm and (recommended := catalogue.recommended(archs)) and recommended.advice:
            console.warn(recommended.advice)
    chosen = {arch for target in targets for arch in target.archs}
    for gpu in catalogue.gpus():
        if gpu.arch in chosen and gpu.official_wheel:
            console.log(f"You may not need your own wheel for {gpu.arch}. {gpu.official_wheel}")
    wheel_too = " (the wheel too, even if .gitignore says otherwise)" if origin.wheel else ""
    console.log(f"Next:\n  Commit these files{wheel_too} and push them to the default branch.")
    for arch in dict.fromkeys(target.arch for target in targets):
        console.log(f"  relbot runner --arch {arch} > runner.sh    then run that as root on the GPU machine")
    console.log("  relbot check --fix")
