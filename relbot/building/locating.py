"""Chooses the work folder, and refuses one that a build could not rely on."""

import os
from pathlib import Path

from relbot import console, host
from relbot.building.last_build import no_build_in
from relbot.config import loading
from relbot.config.loading import Repository
from relbot.errors import UsageError
from relbot.workfolder.layout import WorkDir


def configured(repository: Repository) -> Path:
    """The config's work folder. In a job, one inside the workspace would go with each checkout."""
    if not (setting := repository.config.build.work_dir):
        return host.cache_folder() / "work"
    folder = (repository.root / Path(setting).expanduser()).resolve()
    workspace = os.environ.get("GITHUB_WORKSPACE") if console.in_actions() else None
    if workspace and folder.is_relative_to(Path(workspace).resolve()):
        raise UsageError(
            f"build.work-dir is '{setting}', inside the job's workspace, which each checkout wipes.",
            "Give an absolute path outside it, or one that starts with ~/.",
        )
    return folder


def of_earlier_build(named: Path | None, config: Path | None) -> WorkDir:
    """The work folder of an earlier build: the one named, the one around us, or the config's."""
    around = (folder for folder in (Path.cwd(), *Path.cwd().parents) if WorkDir(folder).is_used)
    work = WorkDir((named or next(around, None) or configured(loading.load(config))).resolve())
    if not work.is_used:
        raise no_build_in(work)
    if not host.is_owner(work.state):
        raise UsageError(
            f"{work.root} belongs to another user, whose builds could not replace your files.",
            f"Run this as that user: `sudo -iu {work.state.owner()}`.",
        )
    return work
