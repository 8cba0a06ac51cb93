"""What a Windows DLL imports, and where its GPU code lies."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from relbot.inspection import bundles
from relbot.inspection.findings import Binary, UnreadableError
from relbot.inspection.region import Region

MAGIC = b"MZ"
SUFFIXES = (".dll", ".pyd", ".exe")

# A linked image keeps only eight characters of a section's name.
_FATBIN, _KPACK_REFERENCE = b".hip_fat", b".kpackrf"
_DIRECTORIES_BY_MAGIC = {0x10B: 96, 0x20B: 112}  # their offset in a 32-bit and a 64-bit optional header
_MAX_SECTIONS = 96
_MAX_IMPORTS = 1000
_HEADER = "its DLL header"


class _Section(NamedTuple):
    name: bytes
    virtual_size: int
    address: int
    stored_size: int
    offset: int


class _ImportTable(NamedTuple):
    directory: int
    entry_size: int
    name_offset: int


_IMPORT_TABLES = (_ImportTable(1, 20, 12), _ImportTable(13, 32, 4))  # at start, and at first use


def read(path: str, content: Region) -> Binary:
    (start,) = content.unpack("<I", 0x3C, _HEADER)
    signature, count, optional_size = content.unpack("<4s2xH12xH", start, _HEADER)
    if signature != b"PE\0\0" or count > _MAX_SECTIONS:
        raise UnreadableError(f"{_HEADER} is corrupt")
    optional = content.part(start + 24, optional_size, _HEADER)
    table = start + 24 + optional_size
    sections = [_Section(*content.unpack("<8s4I", table + 40 * index, _HEADER)) for index in range(count)]
    split = any(section.name == _KPACK_REFERENCE for section in sections)
    fatbins = [] if split else [_stored(content, section) for section in sections if section.name == _FATBIN]
    return Binary(
        path,
        bundles=bundles.walk(fatbins[0]) if fatbins else (),
        split=split,
        needed=tuple(name for kind in _IMPORT_TABLES for name in _imports(content, optional, sections, kind)),
    )


def _imports(
    content: Region, optional: Region, sections: Sequence[_Section], table: _ImportTable
) -> Iterator[str]:
    directories = _DIRECTORIES_BY_MAGIC.get(optional.unpack("<H", 0, _HEADER)[0])
    if directories is None:
        raise UnreadableError(f"{_HEADER} is corrupt")
    if table.directory >= optional.unpack("<I", directories - 4, _HEADER)[0]:
        return
    (address,) = optional.unpack("<I", directories + 8 * table.directory, _HEADER)
    if not address:
        return
    entries = _at(content, sections, address)
    for index in range(_MAX_IMPORTS):
        (name,) = entries.unpack("<I", index * table.entry_size + table.name_offset, "its import table")
        if not name:
            return
        yield _at(content, sections, name).peek(0, 256).partition(b"\0")[0].decode("ascii", "replace").lower()
    raise UnreadableError(f"it imports more than {_MAX_IMPORTS} DLLs")


def _at(content: Region, sections: Sequence[_Section], address: int) -> Region:
    """From an address in the loaded image to the end of its section."""
    for section in sections:
        if 0 <= (inside := address - section.address) < min(section.virtual_size, section.stored_size):
            stored = _stored(content, section)
            return stored.part(inside, stored.size - inside, "its import table")
    raise UnreadableError("its import table points outside the file")


def _stored(content: Region, section: _Section) -> Region:
    return content.part(section.offset, min(section.virtual_size, section.stored_size), "a section")
