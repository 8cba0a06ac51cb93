"""`relbot patch`: the edits in the last build's trees become a patch and its rule."""

import argparse
from pathlib import Path

from relbot import console
from relbot.building import last_build, patching
from relbot.commands import options
from relbot.commands.build import add_work_dir, used_work_dir
from relbot.config import loading
from relbot.errors import UsageError
from relbot.workfolder.layout import WorkDir


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="of the patch and its rule, such as fix-topk")
    options.add_config(parser)
    add_work_dir(parser)


def run(args: argparse.Namespace) -> None:
    work = used_work_dir(args)
    repository = _repository(args, work)
    for saved in patching.save(work, args.name, repository):
        console.log(f"Saved from {saved.project}'s tree: {', '.join(saved.files)}")
        console.log(f"A copy of the patch is kept as {saved.copy}")
        console.emit(str(saved.path))
    console.emit(str(repository / patching.RULES_FILE))
    console.log("Commit and push these files. The next build carries on with the patch.")


def _repository(args: argparse.Namespace, work: WorkDir) -> Path:
    """The one around the current folder, or else the one that the build was started in."""
    if (repository := loading.load(args.config)).document:
        return repository.root
    if (started_in := last_build.choose(work, None)[0].repository) and loading.find(started_in):
        return started_in
    raise UsageError(
        "The patch goes into the repository that holds .github/relbot.yml, and this is not it.",
        f"Clone it, and run `relbot patch {args.name} --work-dir {work.root}` there.",
    )
