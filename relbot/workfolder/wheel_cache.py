"""Finds wheels that need no building: finished here earlier, published in an earlier revision, or given."""

import shutil
from pathlib import Path

from relbot import disk, host, net
from relbot.errors import CheckError, RemoteError, UsageError
from relbot.model.manifest import StepCost
from relbot.model.packages import Package
from relbot.model.recipe import Download
from relbot.net import FetchPrivate
from relbot.workfolder.costs import read_cost
from relbot.workfolder.layout import WorkDir


def finished(work: WorkDir, key: str) -> tuple[Path, StepCost] | None:
    """Returns the wheel made from the inputs `key`, and what it cost. A damaged one counts as absent."""
    folder = work.wheels / key
    checksum, cost = folder / "sha256", read_cost(folder / "cost.json")
    for wheel in folder.glob("*.whl"):
        if cost and checksum.is_file() and checksum.read_bytes() == disk.sha256(wheel).encode():
            return wheel, cost
    return None


def keep(work: WorkDir, key: str, wheel: Path, cost: StepCost) -> Path:
    folder = work.wheels / key
    host.remove_tree(folder)
    disk.write_atomically(folder / "cost.json", cost.model_dump_json())
    moved = Path(shutil.move(wheel, folder))
    disk.write_atomically(folder / "sha256", disk.sha256(moved))
    return moved


def kept(work: WorkDir, file: Download | Package) -> Path | None:
    """The work folder's own copy of a file that a build made or fetched, if it has the right bytes."""
    for folder in (*work.wheels.glob("*"), *work.downloads.glob("*"), work.sdk_cache):
        if (path := folder / file.name).is_file() and disk.sha256(path) == file.sha256:
            return path
    return None


def published(work: WorkDir, download: Download, fetch_private: FetchPrivate | None) -> Path:
    """Gets a wheel of an earlier revision.

    It is never built again in its place: a published name must keep its bytes.
    """
    target = work.downloads / download.sha256[:24] / download.name
    if local := kept(work, download):
        local.parent.touch()  # in use, so not to be pruned
        return local
    try:
        return net.download(download.url, target, download.sha256, fetch_private=fetch_private)
    except RemoteError as problem:
        raise RemoteError(
            f"Cannot get {download.name}. {problem.message}",
            "In a private repository, give the build a read-only GITHUB_TOKEN. "
            "If the file is gone, --rebuild builds every wheel again under a new name.",
        ) from problem


def prebuilt(
    work: WorkDir, download: Download, file: Path | None, fetch_private: FetchPrivate | None
) -> Path:
    if file is None or not file.is_file():
        if download.url:
            return published(work, download, fetch_private)
        raise UsageError(f"This plan builds against {download.name}.", "Give that file with --torch-wheel.")
    return _checked(file.absolute(), download)


def _checked(path: Path, download: Download) -> Path:
    if (found := disk.sha256(path)) != download.sha256:
        raise CheckError(
            f"{path.name} has SHA-256 {found}, but the plan was made for {download.sha256}.",
            "Use the file that the plan was made with, or make the plan again.",
        )
    return path
