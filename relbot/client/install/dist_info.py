"""Reads and amends what installers record about a package: where it came from, and which files are its."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote

from installer.records import Hash, RecordEntry
from installer.utils import copyfileobj_with_hashing
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from relbot import disk
from relbot.model.packages import Package

_ORIGIN_FILE = "direct_url.json"  # PEP 610


def origins(site_packages: Path) -> dict[Path, str]:
    """Maps each package's direct_url.json to the address that it came from, unquoted and with no hash."""
    found = {}
    for path in site_packages.glob(f"*.dist-info/{_ORIGIN_FILE}"):
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            found[path] = unquote(json.loads(path.read_bytes())["url"].partition("#")[0])
    return found


def correct_origins(site_packages: Path, stage: Path, files: Sequence[Package]) -> None:
    """Names the published files as the packages' origins, or `pip freeze` would name the deleted `stage`."""
    published = {file.name: file for file in files}
    for origin, url in origins(site_packages).items():
        if f"/{stage.name}/" not in url:
            continue
        if file := published.get(url.rpartition("/")[2]):
            hashes = {"hash": f"sha256={file.sha256}", "hashes": {"sha256": file.sha256}}
            disk.write_atomically(origin, json.dumps({"url": file.url, "archive_info": hashes}))
        else:  # from an index, for which nothing is recorded
            origin.unlink()
        _update_record(origin.parent, origin)


def attach(site_packages: Path, project: str, paths: Iterable[Path]) -> None:
    """Makes files in site-packages part of a package, so that pip and uv remove them with it.

    A path that no longer exists is struck from the package.
    """
    for folder in site_packages.glob(f"{project}-*.dist-info"):
        for path in paths:
            _update_record(folder, path)


def requirements(site_packages: Path) -> dict[str, set[str]]:
    """Maps each installed package to the names that it requires, leaving out its extras."""
    installed = (metadata.Distribution.at(folder) for folder in site_packages.glob("*.dist-info"))
    return {canonicalize_name(each.name or ""): set(_names(each.requires or ())) for each in installed}


def _names(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        with suppress(InvalidRequirement):
            if "extra" not in str((requirement := Requirement(line)).marker or ""):
                yield canonicalize_name(requirement.name)


def _update_record(dist_info: Path, path: Path) -> None:
    """Brings the row of `path` in a package's RECORD up to date."""
    record, name = dist_info / "RECORD", path.relative_to(dist_info.parent).as_posix()
    if not record.is_file():  # a system's package manager installed it
        return
    lines = record.read_text(encoding="utf-8").splitlines()
    rows = [tuple(row) for row in csv.reader(lines) if row and row[0] != name]
    if path.exists():
        with path.open("rb") as content:
            digest, size = copyfileobj_with_hashing(content, io.BytesIO(), "sha256")
        rows.append(RecordEntry(name, Hash("sha256", digest), size).to_row())
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    disk.write_atomically(record, buffer.getvalue())
