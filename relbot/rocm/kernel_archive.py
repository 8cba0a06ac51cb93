"""Unpacks an archive of rocBLAS's kernel files that a target or a recipe names."""

import gzip
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO

from relbot.errors import CheckError
from relbot.rocm import kernels
from relbot.zips import open_zip

MAX_BYTES = 4 << 30
MAX_FILES = 20_000

_REMEDY = "Use a .tar.gz or .zip of rocBLAS's kernel files (TensileLibrary*, Kernels.so*) and nothing else."
_UNREADABLE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    EOFError,
    RuntimeError,  # a zip with a password, or with a method that Python lacks
    zlib.error,
    lzma.LZMAError,
    gzip.BadGzipFile,
)


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    open: Callable[[], IO[bytes] | None]
    link: str | None = None


def unpack(archive: Path, folder: Path) -> None:
    """Extracts into `folder`. Archives differ in their folders, so only one named after a GPU is kept."""
    size = 0
    links: dict[Path, Path] = {}
    folder.mkdir(parents=True, exist_ok=True)
    try:
        for count, member in enumerate(_members(archive), 1):
            size += member.size
            if size > MAX_BYTES or count > MAX_FILES:
                limit = f"{MAX_BYTES >> 30} GB or {MAX_FILES:,} files"
                raise CheckError(f"{archive.name} unpacks to more than {limit}.", _REMEDY)
            target = _destination(member.name, archive, folder)
            if target.name.startswith("."):  # what a desktop adds, such as .DS_Store
                continue
            if target in links or target.exists() or target.parent.is_file():
                raise CheckError(f"{archive.name} holds {target.name} twice.", _REMEDY)
            target.parent.mkdir(exist_ok=True)
            if member.link is not None:
                links[target] = _destination(member.link, archive, folder)
            elif content := member.open():
                with content, target.open("wb") as file:
                    shutil.copyfileobj(content, file)
            else:
                raise CheckError(f"{archive.name} holds '{member.name}', which is not a file.", _REMEDY)
    except _UNREADABLE:
        raise CheckError(f"{archive.name} is damaged, or not a tar or zip archive.", _REMEDY) from None
    for target, named in links.items():
        if not (original := next(filter(Path.is_file, [target.with_name(named.name), named]), None)):
            raise CheckError(f"{archive.name} links {target.name} to a file that it does not hold.", _REMEDY)
        target.hardlink_to(original)
    if not any(folder.iterdir()):
        raise CheckError(f"{archive.name} holds no files.", _REMEDY)


def copy_for(gpu: str, unpacked: Path, system_folder: Path | None, target: Path) -> None:
    """Copies all of an unpacked archive but other GPUs' files, since its maker knows what rocBLAS loads.

    Many archives hold only the files with the GPU in their names. They get the system's fallback tables.
    """
    files = kernels.files_seen_by(unpacked, gpu)
    files = [path for path in files if gpu in (kernels.GPU_NAME.findall(path.name) or [gpu])]
    if not kernels.shared_tables(files):
        files += kernels.shared_tables(kernels.files_seen_by(system_folder, gpu))
    target.mkdir(parents=True)
    for path in files:
        shutil.copyfile(path, target / path.name)


def _members(archive: Path) -> Iterator[_Member]:
    """Told apart by content, since a download's name may say anything."""
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            for entry in tar:
                link = entry.linkname if entry.issym() or entry.islnk() else None
                if not entry.isdir():
                    yield _Member(entry.name, entry.size, partial(tar.extractfile, entry), link)
        return
    with open_zip(archive) as zipped:
        for info in zipped.infolist():
            is_link = stat.S_ISLNK(info.external_attr >> 16) and info.file_size < 4096
            link = zipped.read(info).decode(errors="replace") if is_link else None
            if not info.filename.endswith(("/", "\\")):
                yield _Member(info.filename, info.file_size, partial(zipped.open, info), link)


def _destination(name: str, archive: Path, folder: Path) -> Path:
    path = PureWindowsPath(name)  # splits at both kinds of slash
    if path.anchor or ".." in path.parts or not path.name or PureWindowsPath(path.name).anchor:
        raise CheckError(f"{archive.name} names '{name}', which leads outside its folder.", _REMEDY)
    return folder / (path.parent.name if kernels.GPU_NAME.fullmatch(path.parent.name) else "") / path.name
