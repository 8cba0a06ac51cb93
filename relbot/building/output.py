"""The build folder that `verify` and `publish` take: packages, manifest, log, or the failure."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from relbot import disk, failure_file, text
from relbot.errors import UsageError
from relbot.model.manifest import Manifest
from relbot.model.names import FAILURE_FILE, LOG_FILE, MANIFEST_FILE
from relbot.model.plan import Plan
from relbot.workfolder.layout import WorkDir
from relbot.workfolder.log import BuildLog


def start(out: Path, work: WorkDir) -> BuildLog:
    """Clear an earlier build's files, and only those, so that none passes for this build's."""
    out.mkdir(parents=True, exist_ok=True)
    disk.remove_partial_files(out)
    with suppress(UsageError):
        earlier = Manifest.load(out / MANIFEST_FILE)
        for file in earlier.local_files:
            (out / file.name).unlink(missing_ok=True)
        for attachment in earlier.attachments:
            (out / attachment.name).unlink(missing_ok=True)
    for name in (MANIFEST_FILE, FAILURE_FILE):
        (out / name).unlink(missing_ok=True)
    if (out / LOG_FILE).is_file():  # its errors would be taken for this run's
        shutil.move(out / LOG_FILE, work.state / "previous.log")
    return BuildLog(out / LOG_FILE)


def deliver(path: Path, out: Path) -> None:
    with disk.replacing(out / path.name) as partial:
        shutil.copyfile(path, partial)


@contextmanager
def step(name: str, log: BuildLog, plan: Plan, work_dir: Path | None = None) -> Iterator[None]:
    """Whatever fails inside leaves failure.json, naming this step."""
    try:
        with log.section(name[0].upper() + name[1:]):
            yield
    except (Exception, KeyboardInterrupt) as problem:
        failure_file.record(log.path.parent, name, problem, plan.tag, work_dir)
        raise


def without_paths(message: str, *folders: Path) -> str:
    """For the manifest, which is published: each absolute path becomes its last part."""
    for folder in folders:
        message = message.replace(str(folder), "/")
    return re.sub(r"(?<![\w.:/\\-])(?:[A-Za-z]:)?[/\\]+(?:[^\s/\\:'\"]+[/\\]+)*", "", text.one_line(message))
