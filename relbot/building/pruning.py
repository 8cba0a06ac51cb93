"""Keeps the work folder within its limit and its disk. The longest unused of relbot's own goes first."""

import math
import os
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from relbot import console, host
from relbot.building import parking
from relbot.building.sources.edits import discard_tree
from relbot.building.toolchain.compiler_cache import SHARE_OF_DISK_LIMIT
from relbot.machine.limits import GB
from relbot.workfolder.layout import SPARED, WorkDir
from relbot.workfolder.log import BuildLog

_YEAR = 365 * 24 * 3600


def size(folder: Path) -> int:
    """The bytes in a folder. Links are not followed."""
    total = 0
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            total += size(Path(entry.path)) if is_folder else entry.stat(follow_symlinks=False).st_size
    return total


def prune(
    work: WorkDir,
    log: BuildLog,
    limit_gb: float,
    used_since: float = math.inf,
    trees: Collection[str] = (),
    needed: int = 0,
) -> None:
    """Prunes to the limit, and on until `needed` bytes of the disk are free.

    Spares what was `used_since` that time, and the `trees` with the mirrors they borrow from.
    The compiler cache has its own share of the limit, and prunes itself.
    """
    spared = {work.source(name) for name in trees} | ({work.venv} if trees else set())
    spared |= {mirror for name in trees for mirror in work.mirrors_of(name)}
    with _carrying_on():
        sizes = {part: size(part) for part in _parts(work)}
        excess = sum(sizes.values()) - limit_gb * (1 - SHARE_OF_DISK_LIMIT) * GB
        for part, taken in sizes.items():
            wanted = excess > 0 or _free(work) < needed
            unused = part.parent == work.parked or part.stat().st_mtime < used_since
            if wanted and part not in spared and unused:
                with _carrying_on():  # on a full disk, a tree's edits cannot be set aside
                    _delete(work, part)
                    excess -= taken - size(part)
                    log.say(f"Pruned {part}")
        _shrink_compiler_cache(work, log, needed)


def prune_outdated(work: WorkDir, log: BuildLog) -> None:
    for place in parking.outdated(work):
        with _carrying_on():
            parking.discard(work, place)
            log.write(f"Pruned {place.root}")


@contextmanager
def _carrying_on() -> Iterator[None]:
    try:
        yield
    except OSError as problem:  # no reason to lose a build
        console.warn(f"The work folder could not be pruned: {problem}")


def free_up(work: WorkDir, log: BuildLog, needed: int, trees: Collection[str]) -> None:
    """Prunes only if fewer than `needed` bytes are free, sparing the `trees`."""
    if _free(work) < needed:
        prune(work, log, math.inf, trees=trees, needed=needed)


def _free(work: WorkDir) -> int:
    return shutil.disk_usage(work.root).free


def _shrink_compiler_cache(work: WorkDir, log: BuildLog, needed: int) -> None:
    """The last resort, since it is worth hours: only if that makes enough room, and a sixteenth at a time."""
    if (lacking := needed - _free(work)) <= 0:
        return
    shards = sorted(shard for name in ("ccache", "sccache") for shard in (work.root / name).glob("[0-9a-f]"))
    if sum(map(size, shards)) < lacking:
        return
    for shard in shards:
        if _free(work) < needed:
            host.remove_tree(shard)
            log.say(f"Pruned {shard}")


def _parts(work: WorkDir) -> list[Path]:
    """What can be pruned, in order. Trees go first: they are large, and the cache soon rebuilds them.

    Those that somebody may be mending wait for their turn among the rest.
    """
    needed = [place for place in work.parked.glob("*") if work.why_needed(place.name)]
    parked = [place for place in work.parked.glob("*") if place not in needed]
    trees = [tree for tree in work.trees.glob("*") if (work.state / tree.name).is_dir()]
    stored = [part for folder in (work.wheels, work.downloads, work.mirrors) for part in folder.glob("*")]
    stored = [part for part in stored if work.is_entry(part)] + [work.sdk, work.sdk_cache]
    return [
        part
        for group in (parked, [*trees, work.venv], [*needed, *stored])
        for part in sorted(filter(Path.is_dir, group), key=lambda part: part.stat().st_mtime)
    ]


def _delete(work: WorkDir, part: Path) -> None:
    if part.parent == work.parked:
        parking.discard(work, WorkDir(part))
        return
    if part.parent == work.trees:
        discard_tree(work, part.name)
        return
    if part.parent == work.root:
        work.forget(part.name)
    if part == work.sdk_cache and (spared := _last_copies(part)):
        for entry in set(part.iterdir()) - spared:
            if entry.is_dir():
                host.remove_tree(entry)
            else:
                entry.unlink()
        return
    # Moved first: half a mirror would still claim to hold its commits.
    host.remove_tree(part.rename(work.scratch / f"pruned-{part.name}"))


def _last_copies(cache: Path) -> set[Path]:
    """The SDK's files that cannot be downloaded again, with their marks. A year unused ends that."""
    marks = [mark for mark in cache.glob(f"*{SPARED}") if time.time() - mark.stat().st_mtime < _YEAR]
    return {*marks, *(mark.with_suffix("") for mark in marks)}
