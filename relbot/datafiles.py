"""Finds recipes, patches, files and templates. A maintainer's copy wins, file by file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from relbot import disk
from relbot.errors import UsageError

Folder = Literal["recipes", "patches", "files", "workflow_templates"]
FOLDERS: tuple[Folder, ...] = get_args(Folder)

PACKAGE = Path(__file__).parent
# A wheel carries the folders inside the package; an editable install has them beside it.
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent


@dataclass(frozen=True)
class DataFiles:
    repository: Path | None = None

    def find(self, folder: Folder, name: str) -> Path:
        for root in self._roots():
            if (path := disk.inside(root / folder, name)).is_file():
                return path
        raise UsageError(f"There is no {folder}/{name}.", f"Add it to {folder}/, or correct the name.")

    def matching(self, folder: Folder, pattern: str) -> dict[str, Path]:
        """Returns the files that match `pattern`, by their name inside `folder`, sorted."""
        found = {
            path.relative_to(root / folder).as_posix(): path
            for root in reversed(self._roots())
            for path in (root / folder).glob(pattern)
            if path.is_file()
        }
        return dict(sorted(found.items()))

    def _roots(self) -> list[Path]:
        return [self.repository, BUNDLED] if self.repository else [BUNDLED]
