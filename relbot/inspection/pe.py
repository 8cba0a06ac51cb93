"""Reads what a Windows DLL imports, and where its GPU code lies."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from relbot.inspection import bundles
from relbot.inspection.findings import Binary, UnreadableError
from relbot.inspection.region import Region

if TYPE_CHECKING:
    import pefile

MAGIC = b"MZ"
SUFFIXES = (".dll", ".pyd", ".exe")

# A linked image keeps only eight characters of a section's name.
_FATBIN, _KPACK_REFERENCE = b".hip_fat", b".kpackrf"
_MAX_IMPORTS = 1000
_MAX_SLICE = 1 << 20


class _ImportTable(NamedTuple):
    directory: int
    entry_size: int
    name_offset: int


_IMPORT_TABLES = (_ImportTable(1, 20, 12), _ImportTable(13, 32, 4))  # loaded at start, and at first use


class _LazyBytes:
    """Lets pefile slice a library that is too large to hold in memory."""

    def __init__(self, content: Region) -> None:
        self._content = content

    def __len__(self) -> int:
        return self._content.size

    def __getitem__(self, wanted: slice) -> bytes:
        start, stop, _ = wanted.indices(len(self))
        return self._content.peek(start, min(stop - start, _MAX_SLICE))


def read(path: str, content: Region) -> Binary:
    import pefile

    try:
        image = pefile.PE(data=_LazyBytes(content), fast_load=True)
    except pefile.PEFormatError:
        raise UnreadableError("its DLL header is corrupt") from None
    if len(image.sections) != image.FILE_HEADER.NumberOfSections:  # pefile stops at one that makes no sense
        raise UnreadableError("its DLL header is corrupt, or it is cut short")
    sections = {
        section.Name: content.part(
            section.PointerToRawData, min(section.Misc_VirtualSize, section.SizeOfRawData), "a section"
        )
        for section in image.sections
    }
    split = _KPACK_REFERENCE in sections
    return Binary(
        path,
        bundles=bundles.walk(sections[_FATBIN]) if _FATBIN in sections and not split else (),
        split=split,
        needed=tuple(name for table in _IMPORT_TABLES for name in _imports(image, table)),
    )


def _imports(image: "pefile.PE", table: _ImportTable) -> Iterator[str]:
    """Yields the DLLs in one table. pefile's own walk has no limit, and skips what it cannot read."""
    directories = image.OPTIONAL_HEADER.DATA_DIRECTORY
    if table.directory >= len(directories) or not (start := directories[table.directory].VirtualAddress):
        return
    for index in range(_MAX_IMPORTS):
        field = start + index * table.entry_size + table.name_offset
        address = image.get_dword_at_rva(field) if image.get_section_by_rva(field) else None
        if address == 0:
            return
        if address is None or not image.get_section_by_rva(address):
            raise UnreadableError("its import table points outside the file")
        yield image.get_string_at_rva(address, 256).decode("ascii", "replace").lower()
    raise UnreadableError(f"it imports more than {_MAX_IMPORTS} DLLs")
