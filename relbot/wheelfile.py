"""Writes wheels. The same files give the same bytes, whatever their dates, owners and order."""

import base64
import csv
import hashlib
import io
import stat
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from packaging.version import Version

from relbot import disk

Content = bytes | Path

_DATE = (1980, 1, 1, 0, 0, 0)  # the earliest that a zip archive can hold
_UNIX = 3


def create(
    folder: Path,
    project: str,
    version: str,
    summary: str,
    files: Mapping[str, Content],
    *,
    platform: str = "any",
    requires: Sequence[str] = (),
    licences: Mapping[str, Content] | None = None,
) -> Path:
    """Makes a wheel of relbot's own in `folder`, for any Python. `files` go into site-packages."""
    stem = stem_of(project, version)
    fields = ["Metadata-Version: 2.1", f"Name: {project}", f"Version: {Version(version)}"]
    fields += [f"Summary: {summary}", *(f"Requires-Dist: {line}" for line in requires)]
    purelib = "true" if platform == "any" else "false"
    tag = f"py3-none-{platform}"
    wheel = f"Wheel-Version: 1.0\nGenerator: relbot\nRoot-Is-Purelib: {purelib}\nTag: {tag}\n"
    described: dict[str, Content] = {
        **{f"{stem}.dist-info/licenses/{name}": text for name, text in (licences or {}).items()},
        f"{stem}.dist-info/METADATA": "\n".join([*fields, ""]).encode(),
        f"{stem}.dist-info/WHEEL": wheel.encode(),
    }
    return write(folder / f"{stem}-{tag}.whl", {**files, **described})


def stem_of(project: str, version: str) -> str:
    """How a wheel's name and its .dist-info folder begin."""
    return f"{project.replace('-', '_')}-{Version(version)}"


def write(target: Path, files: Mapping[str, Content]) -> Path:
    """Archives `files`, which include the .dist-info folder, under a new RECORD."""
    dist_info = "-".join(target.name.split("-")[:2]) + ".dist-info/"
    record_name = f"{dist_info}RECORD"
    names = sorted(files.keys() - {record_name}, key=lambda name: (name.startswith(dist_info), name))
    with disk.replacing(target) as partial, zipfile.ZipFile(partial, "w") as archive:
        rows = [_add(archive, name, files[name]) for name in names]
        record = io.StringIO()
        csv.writer(record, lineterminator="\n").writerows([*rows, (record_name, "", "")])
        _add(archive, record_name, record.getvalue().encode())
    return target


@contextmanager
def rewriting(wheel: Path, target: Path) -> Iterator[Path]:
    """Unpacks a wheel that a build of ours made into a folder, and writes that folder to `target`."""
    with tempfile.TemporaryDirectory(dir=target.parent) as folder, zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            path = Path(archive.extract(member, folder))
            if not member.is_dir() and member.external_attr >> 16 & stat.S_IXUSR:
                path.chmod(0o755)
        archive.close()  # Windows cannot replace an open file
        yield Path(folder)
        write(target, files_in(Path(folder)))


def files_in(folder: Path) -> dict[str, Path]:
    """Every file below `folder`, by the name that it has in a wheel."""
    return {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}


def _add(archive: zipfile.ZipFile, name: str, content: Content) -> tuple[str, str, int]:
    """Returns the file's row of RECORD."""
    member = zipfile.ZipInfo(name, _DATE)
    member.create_system, member.compress_type = _UNIX, zipfile.ZIP_DEFLATED
    executable = isinstance(content, Path) and content.stat().st_mode & stat.S_IXUSR
    member.external_attr = (stat.S_IFREG | (0o755 if executable else 0o644)) << 16
    member.file_size = len(content) if isinstance(content, bytes) else content.stat().st_size  # for ZIP64
    checksum = hashlib.sha256()
    with (
        io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as reading,
        archive.open(member, "w") as writing,
    ):
        while chunk := reading.read(1 << 20):
            checksum.update(chunk)
            writing.write(chunk)
    digest = base64.urlsafe_b64encode(checksum.digest()).rstrip(b"=").decode()
    return name, f"sha256={digest}", member.file_size
