"""Corrects where an installer says that a wheel came from (PEP 610).

It was handed a checked download in a folder that is then deleted, and `pip freeze` would name that.
"""

import base64
import csv
import hashlib
import io
import json
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from relbot import disk
from relbot.model.catalogue import File


def correct_origins(site_packages: Path, stage: Path, files: Sequence[File]) -> None:
    published = {file.name: file for file in files}
    for origin in site_packages.glob("*.dist-info/direct_url.json"):
        try:
            url = unquote(json.loads(origin.read_bytes())["url"])
        except (ValueError, LookupError, TypeError):
            continue
        if f"/{stage.name}/" not in url:
            continue
        row: list[str] = []
        if file := published.get(url.rpartition("/")[2]):
            hashes = {"hash": f"sha256={file.sha256}", "hashes": {"sha256": file.sha256}}
            content = json.dumps({"url": file.url, "archive_info": hashes}).encode()
            disk.write_atomically(origin, content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            row = [f"sha256={digest}", str(len(content))]
        else:  # from an index, for which nothing is recorded
            origin.unlink()
        _record(origin, row)


def _record(origin: Path, row: list[str]) -> None:
    record, name = origin.with_name("RECORD"), f"{origin.parent.name}/{origin.name}"
    rows = [old for old in csv.reader(record.read_text(encoding="utf-8").splitlines()) if old[:1] != [name]]
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([*rows, [name, *row]] if row else rows)
    disk.write_atomically(record, buffer.getvalue())
