"""Libraries that a wheel finds only because the build's folders are still on this machine."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from relbot.model.names import WORK_FOLDER_MARK

_BUILD_FOLDERS = ("src", "venv", "sdk")


def among(libraries: Iterable[str], work_dir: Path) -> Iterator[str]:
    """Each by its path inside a work folder: `work_dir`, or any other that a build has used."""
    given = work_dir.resolve()
    for library in map(Path, libraries):
        for folder in library.parents:
            work = folder.parent
            if folder.name in _BUILD_FOLDERS and (
                work == given or os.access(work / WORK_FOLDER_MARK, os.F_OK)
            ):
                yield library.relative_to(work).as_posix()
                break
