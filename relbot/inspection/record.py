"""Whether RECORD lists exactly the wheel's files, with their hashes."""

import base64
import csv
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from relbot import text
from relbot.inspection.archive import Archive
from relbot.inspection.findings import UnreadableError

_ALGORITHMS = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s")
_UNLISTED = ("RECORD", "RECORD.jws", "RECORD.p7s")
_EXAMPLES = 3


@dataclass(frozen=True, slots=True)
class RecordEntry:
    hash: str
    size: str

    @property
    def algorithm(self) -> str:
        """The hash algorithm that the entry states, if a wheel may use it. Any other fails the comparison."""
        stated = self.hash.partition("=")[0]
        return stated if stated in _ALGORITHMS else _ALGORITHMS[0]

    def admits(self, digest: bytes, size: int) -> bool:
        found = f"{self.algorithm}={base64.urlsafe_b64encode(digest).decode()}"
        return self.hash.rstrip("=") == found.rstrip("=") and self.size in ("", str(size))


def read(archive: Archive, folder: str) -> dict[str, RecordEntry] | None:
    """Reads RECORD, without folders and the files that it cannot list. None if there is no RECORD."""
    if f"{folder}/RECORD" not in archive.files:
        return None
    entries = {}
    try:
        for row in filter(None, csv.reader(io.StringIO(archive.text(f"{folder}/RECORD"), newline=""))):
            name, digest, size = row
            if not name.endswith("/") and not _exempt(name, folder):
                entries[name] = RecordEntry(digest, size)
            if len(entries) > 2 * len(archive.files) + 1000:
                raise UnreadableError("RECORD lists far more files than the archive has")
    except (csv.Error, ValueError):
        raise UnreadableError("RECORD is not a table of path, hash and size") from None
    return entries


def disagreements(
    entries: Mapping[str, RecordEntry] | None, archive: Archive, folder: str, changed: list[str]
) -> Iterator[str]:
    if entries is None:
        yield "it has no RECORD, so installers refuse it."
        return
    kinds = {
        "has another hash or size for": changed,
        "lists files that are missing:": [name for name in entries if name not in archive.files],
        "does not list": [
            name for name in archive.files if name not in entries and not _exempt(name, folder)
        ],
    }
    for fault, names in kinds.items():
        if names:
            yield f"RECORD {fault} {text.first_few(names, _EXAMPLES)}. It changed after it was built."


def _exempt(name: str, folder: str) -> bool:
    return any(name == f"{folder}/{file}" for file in _UNLISTED)
