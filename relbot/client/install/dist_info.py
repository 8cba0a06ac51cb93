"""Reads and amends what installers record about a package: where it came from, and which files are its."""

import base64
import csv
import hashlib
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from relbot import disk
from relbot.model.catalogue import File

_ORIGIN_FILE = "direct_url.json"  # PEP 610


def origins(site_packages: Path) -> dict[Path, str]:
    """The address that each package came from, unquoted and without its hash, by the file that says so."""
    found = {}
    for path in site_packages.glob(f"*.dist-info/{_ORIGIN_FILE}"):
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            found[path] = unquote(json.loads(path.read_bytes())["url"].partition("#")[0])
    return found


def correct_origins(site_packages: Path, stage: Path, files: Sequence[File]) -> None:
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
        _record(origin.parent, origin)


def attach(site_packages: Path, project: str, paths: Iterable[Path]) -> None:
    """Makes files in site-packages part of a package, so that pip and uv remove them with it.

    A path that no longer exists is struck from the package.
    """
    for folder in site_packages.glob(f"{project}-*.dist-info"):
        for path in paths:
            _record(folder, path)


def requirements(site_packages: Path) -> dict[str, set[str]]:
    """The names that each installed package requires, extras apart."""
    installed = (metadata.Distribution.at(folder) for folder in site_packages.glob("*.dist-info"))
    return {canonicalize_name(each.name or ""): set(_names(each.requires or ())) for each in installed}


def _names(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        with suppress(InvalidRequirement):
            if "extra" not in str((requirement := Requirement(line)).marker or ""):
                yield canonicalize_name(requirement.name)


def _record(dist_info: Path, path: Path) -> None:
    """Brings the row of `path` in a package's RECORD up to date."""
    record, name = dist_info / "RECORD", path.relative_to(dist_info.parent).as_posix()
    if not record.is_file():  # a system's package manager installed it
        return
    rows = [old for old in csv.reader(record.read_text(encoding="utf-8").splitlines()) if old[:1] != [name]]
    if path.exists():
        content = path.read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        rows.append([name, f"sha256={digest}", str(len(content))])
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    disk.write_atomically(record, buffer.getvalue())
