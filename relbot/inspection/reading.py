"""Reads one wheel, in a single pass over its files, or one installed library."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from relbot.inspection import elf, kpack, metadata, pe, record
from relbot.inspection.archive import Archive, blaming, open_archive
from relbot.inspection.findings import Binary, InspectedWheel, Problem, UnreadableError
from relbot.inspection.knowledge import knowledge
from relbot.inspection.region import Region

_KERNEL_PACK = re.compile(r"(gfx[0-9a-f]{3,4})(?:[^0-9A-Za-z/][^/]*)?\.kpack\Z")


def read_wheel(path: Path) -> tuple[InspectedWheel, list[Problem]]:
    """Reads a wheel, and lists where it disagrees with itself."""
    try:
        with open_archive(path) as archive:
            wheel, faults = _read(path, archive)
    except UnreadableError as problem:
        message = f"{path.name} cannot be read: {problem}. Download or build it again."
        return InspectedWheel(path), [Problem("unreadable", message, path)]
    return wheel, [Problem(id_, f"{path.name}: {message}", path) for id_, message in faults]


def read_binary(path: Path) -> Binary | None:
    """Reads an installed library's headers. None if it is no library; raises UnreadableError if damaged."""
    with path.open("rb") as file:
        content = Region.of_file(file)
        return _binary(path.name, content.peek(0, len(elf.MAGIC)), content)


def _read(path: Path, archive: Archive) -> tuple[InspectedWheel, list[tuple[str, str]]]:
    folder = metadata.dist_info(archive)
    identity = metadata.identify(path, archive, folder)
    entries = record.read(archive, folder)
    binaries, packs, changed = [], {}, []
    for name, info in archive.files.items():
        entry = (entries or {}).get(name)
        with blaming(name):
            member = archive.member(name)
            digest, head = _hash(member.chunks(), record.algorithm(entry))
            if binary := _binary(name, head, member.content()):
                binaries.append(binary)
        if head.startswith(kpack.MAGIC) and (pack := _KERNEL_PACK.search(name)):
            packs[name] = pack[1]
        if entry and not record.matches(entry, digest, info.file_size):
            changed.append(name)
    faults = list(metadata.disagreements(identity, archive, folder))
    faults += [("record-mismatch", text) for text in record.disagreements(entries, archive, folder, changed)]
    archs = _own_archs(binaries) | set(packs.values())
    return InspectedWheel(path, identity, tuple(binaries), packs, tuple(sorted(archs))), faults


def _hash(chunks: Iterable[bytes], algorithm: str) -> tuple[bytes, bytes]:
    """Returns a file's digest, and its first bytes."""
    digest, head = hashlib.new(algorithm), b""
    for chunk in chunks:
        digest.update(chunk)
        head += chunk[: 4 - len(head)]
    return digest.digest(), head


def _binary(name: str, head: bytes, content: Region) -> Binary | None:
    if head == elf.MAGIC:
        return elf.read(name, content)
    if head.startswith(pe.MAGIC) and name.lower().endswith(pe.SUFFIXES):
        return pe.read(name, content)
    return None


def _own_archs(binaries: Sequence[Binary]) -> set[str]:
    """Returns the GPUs of the wheel's own code, apart from the ROCm libraries that official wheels bundle."""
    own = [binary for binary in binaries if not knowledge().is_rocm(binary.name)]
    if not any(binary.bundles or binary.split or knowledge().is_torch(binary.name) for binary in own):
        own = list(binaries)
    return {arch for binary in own for arch in binary.archs}
