"""Keeps the work folder within its size, deleting the longest unused first and only what relbot made."""

import os
from contextlib import suppress
from pathlib import Path

from relbot import host
from relbot.build.cache import SHARE_OF_DISK_LIMIT
from relbot.build.limits import GB
from relbot.build.workdir import WorkDir


def size(path: Path) -> int:
    """Links are not followed."""
    total = 0
    with suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            total += size(Path(entry.path)) if is_folder else entry.stat(follow_symlinks=False).st_size
    return total


def prune(work: WorkDir, limit_gb: float, in_use_since: float, trees_in_use: set[str]) -> list[Path]:
    """Returns what was deleted. The compiler cache has its own share of the limit, and prunes itself.

    What was touched after `in_use_since` stays, as do the trees in use and the mirrors they borrow from.
    """
    parts = [part for folder in (work.wheels, work.downloads, work.mirrors) for part in folder.glob("*")]
    parts += [*work.source("torch").parent.glob("*"), work.root / "sdk-cache", work.root / "sdk", work.venv]
    sizes = {part: size(part) for part in parts if part.exists()}
    excess = sum(sizes.values()) - limit_gb * (1 - SHARE_OF_DISK_LIMIT) * GB
    if excess <= 0:
        return []
    kept = {work.source(name) for name in trees_in_use}
    kept |= {mirror for name in trees_in_use for mirror in work.mirrors_of(name)}
    kept |= {work.venv} if trees_in_use else set()
    deleted = []
    # A tree is large and the cache soon rebuilds it; a mirror is small and spares the network.
    for part in sorted(sizes, key=lambda part: (part.parent.name != "src", part.stat().st_mtime)):
        is_tree = part.parent.name == "src"
        if excess > 0 and part not in kept and (is_tree or part.stat().st_mtime < in_use_since):
            _delete(work, part, is_tree)
            excess -= sizes[part]
            deleted.append(part)
    return deleted


def _delete(work: WorkDir, part: Path, is_tree: bool) -> None:
    if is_tree:
        work.discard_tree(part.name)
        return
    if part.parent == work.root:
        work.forget(part.name)
    # Moved first: half a mirror would still claim to hold its commits.
    doomed = part.rename(work.scratch / f"pruned-{part.name}")
    host.remove_tree(doomed)
