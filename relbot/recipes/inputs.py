"""Reads the patches and files that rules name, pinned by hash."""

import hashlib

from relbot.datafiles import DataFiles, Folder
from relbot.errors import UsageError
from relbot.model.recipe import Patch, PlacedFile
from relbot.recipes.reading import RecipeSource
from relbot.recipes.schema import Rule

MAX_BYTES = 50 << 20


def read(data: DataFiles, folder: Folder, name: str) -> bytes:
    path = data.find(folder, name)
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES >> 20} MB.", "Check that it is the right file.")
    return path.read_bytes()


def with_lf(content: bytes) -> bytes:
    return content if b"\0" in content else content.replace(b"\r\n", b"\n")


def digest(content: bytes) -> str:
    """Hashes a file, ignoring CRLF, since a plan made on Linux is carried out from a checkout on Windows."""
    return hashlib.sha256(with_lf(content)).hexdigest()


class Pins:
    def __init__(self, data: DataFiles) -> None:
        self._data = data
        self._digests: dict[tuple[Folder, str], str] = {}

    def patches(self, source: RecipeSource, rule: Rule) -> list[Patch]:
        return [
            Patch(
                name=each.name, directory=each.directory, sha256=self._of(source, rule, "patches", each.name)
            )
            for each in rule.patches
        ]

    def files(self, source: RecipeSource, rule: Rule) -> list[PlacedFile]:
        return [
            PlacedFile(
                target=each.target,
                name=each.name,
                url=each.url,
                sha256=each.sha256 or self._of(source, rule, "files", each.name or ""),
            )
            for each in rule.files
        ]

    def _of(self, source: RecipeSource, rule: Rule, folder: Folder, name: str) -> str:
        if (folder, name) not in self._digests:
            try:
                self._digests[folder, name] = digest(read(self._data, folder, name))
            except UsageError as problem:
                location = ("rules", source.content.rules.index(rule), folder)
                raise source.error(location, problem.message, problem.remedy) from None
        return self._digests[folder, name]
