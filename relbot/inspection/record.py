"""Checks that RECORD lists exactly the wheel's files, with their hashes."""

import base64
import csv
import io
from collections.abc import Iterator, Mapping

from installer.records import InvalidRecordEntry, RecordEntry, parse_record_file

from relbot import text
from relbot.inspection.archive import Archive
from relbot.inspection.findings import UnreadableError

_ALGORITHMS = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s")
_UNLISTED = ("RECORD", "RECORD.jws", "RECORD.p7s")
_EXAMPLES = 3


def algorithm(entry: RecordEntry | None) -> str:
    """Returns the hash algorithm that an entry states, if a wheel may use it. Any other never matches."""
    if entry and entry.hash_ and entry.hash_.name in _ALGORITHMS:
        return entry.hash_.name
    return "sha256"


def matches(entry: RecordEntry, digest: bytes, size: int) -> bool:
    """Whether a file has its entry's hash and size. `digest` is made with the entry's `algorithm`."""
    found = f"{algorithm(entry)}={base64.urlsafe_b64encode(digest).decode()}"
    return str(entry.hash_).rstrip("=") == found.rstrip("=") and entry.size in (None, size)


def read(archive: Archive, folder: str) -> dict[str, RecordEntry] | None:
    """Reads RECORD, without folders and the files that it cannot list. None if there is no RECORD."""
    if f"{folder}/RECORD" not in archive.files:
        return None
    lines = (line for line in io.StringIO(archive.text(f"{folder}/RECORD"), newline="") if line.strip())
    entries = {}
    try:
        for name, digest, size in parse_record_file(lines):
            if not name.endswith("/") and not _exempt(name, folder):
                entries[name] = RecordEntry.from_elements(name, digest, size)
            if len(entries) > 2 * len(archive.files) + 1000:
                raise UnreadableError("RECORD lists far more files than the archive has")
    except (csv.Error, InvalidRecordEntry):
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
