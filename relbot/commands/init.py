"""`relbot init`: write a config and the workflows, with no network."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from relbot import console, disk, yamlfile
from relbot.commands import generate, options
from relbot.config import loading
from relbot.config.loading import CONFIG_PATH, Repository
from relbot.config.schema import Config, Target
from relbot.datafiles import DataFiles
from relbot.errors import UsageError
from relbot.model import spelling
from relbot.model.names import BACKENDS_WITHOUT_ROCM
from relbot.planning.targets import configured_targets
from relbot.recipes.catalogue import Catalogue
from relbot.workflows import files, source, templates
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
    parser.add_argument("--rocm", type=options.rocm_version, help="the runner's ROCm; default: the recipe's")


def run(args: argparse.Namespace) -> None:
    root = _repository_root(Path.cwd())
    if existing := loading.find(Path.cwd()):
        raise UsageError(f"{existing} exists already.", "Edit it, then run `relbot generate`.")
    catalogue = Catalogue(DataFiles(root))
    targets = [
        Target(arch=archs, python=tuple(dict.fromkeys(args.python)), rocm=_rocm(catalogue, archs, args.rocm))
        for archs in dict.fromkeys(catalogue.archs([name]) for name in args.arch)
    ]
    origin = Origin() if source.is_relbot(root) else find_origin()
    wheel = _place_for(origin.wheel, root) if origin.wheel else None
    config = templates.render(
        DataFiles(root),
        "relbot.yml.j2",
        targets=targets,
        source=wheel.as_posix() if wheel else origin.git,
        needs_source=not source.is_relbot(root),
    )
    repository = _as_if_written(root, config)
    # Whatever can be refused is refused before the first write. The wheel is not in place yet.
    unsourced = replace(repository, config=repository.config.model_copy(update={"relbot_source": None}))
    files.check_ownership(root, generate.workflow_changes(unsourced))
    if origin.wheel and wheel and not (root / wheel).exists():
        _write(root, wheel, origin.wheel.read_bytes())
    for change in generate.workflow_changes(repository):
        _write(root, change.name, change.new)
    _write(root, CONFIG_PATH, config)  # last, so that an interrupted init can be run again
    _advise(repository, catalogue, origin)


def _pythons(text: str) -> list[str]:
    try:
        return [spelling.python_version(part) for part in text.split(",")]
    except ValueError as problem:
        raise argparse.ArgumentTypeError(str(problem).replace("\n", " ")) from None


def _repository_root(start: Path) -> Path:
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def _rocm(catalogue: Catalogue, archs: tuple[str, ...], chosen: str | None) -> str | None:
    return None if archs[0] in BACKENDS_WITHOUT_ROCM else chosen or catalogue.default_rocm(archs)


def _place_for(wheel: Path, root: Path) -> Path:
    """Beside the config: dist/, where a wheel often lies, is usually ignored by git."""
    place = CONFIG_PATH.parent / wheel.name
    if (root / place).exists() and disk.sha256(root / place) != disk.sha256(wheel):
        raise UsageError(
            f"{root / place} is not the relbot that is running.", "Delete it, and run this again."
        )
    return place


def _as_if_written(root: Path, config: str) -> Repository:
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, CONFIG_PATH.name)
        draft.write_bytes(config.encode())
        document = replace(yamlfile.read(draft), path=root / CONFIG_PATH)
    return Repository(root, document.parse(Config), document)


def _write(root: Path, name: Path, content: str | bytes) -> None:
    disk.write_atomically(disk.inside(root, name.as_posix()), content)
    console.log(f"Wrote {name.as_posix()}")


def _advise(repository: Repository, catalogue: Catalogue, origin: Origin) -> None:
    generate.warn_of_missing_source(repository)
    if origin.git and origin.git.startswith("git+file:"):
        console.warn(
            "relbot-source is a folder on this machine, which GitHub's runners cannot read.\n"
            f"{source.FORMS} Then run `relbot generate`."
        )
    targets = configured_targets(repository, catalogue)
    chosen = {arch for target in targets for arch in target.archs}
    for gpu in catalogue.gpus():
        if gpu.arch in chosen and gpu.official_wheel:
            console.log(f"You may not need your own wheel for {gpu.arch}. {gpu.official_wheel}")
    console.log("Next:")
    for labels in dict.fromkeys(target.runs_on for target in targets):
        console.log(f"  Register a runner with the labels {', '.join(labels)}.")
    wheel_too = " (the wheel too, even if .gitignore says otherwise)" if origin.wheel else ""
    selection = f"--arch {targets[0].arch} --python {targets[0].python}"
    console.log(
        f"  Commit .github/{wheel_too} and push it to the default branch.\n"
        f"  Try it: relbot dispatch {selection} --rehearse --wait\n"
        "Before you attach a runner to a public repository, read docs/runners.md in relbot's repository."
    )
