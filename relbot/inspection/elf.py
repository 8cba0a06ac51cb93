"""Reads what an ELF library needs, and where its GPU code lies."""

import io
from dataclasses import replace
from typing import IO, Any, cast

from elftools.common.exceptions import ELFError
from elftools.common.utils import struct_parse
from elftools.construct.core import ConstructError
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile

from relbot.inspection import bundles
from relbot.inspection.findings import Binary, UnreadableError
from relbot.inspection.region import Region

MAGIC = b"\x7fELF"

_GPU_MACHINES = ("EM_AMDGPU", "EM_CUDA")
_MAX_READS = 100_000  # a real library takes about 1,000
_MAX_READ = 1 << 20
# What pyelftools lets out when a header points at nonsense.
_PARSE_ERRORS = (
    ELFError,
    ConstructError,
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


def read(path: str, content: Region) -> Binary | None:
    """Reads a library or program. None for object files and GPU code objects, which no host loads."""
    try:
        elf = ELFFile(cast(IO[bytes], _Stream(content)))
        if elf["e_type"] not in ("ET_DYN", "ET_EXEC") or elf["e_machine"] in _GPU_MACHINES:
            return None
        sections = _section_headers(elf)
        binary = _linkage(path, elf, sections)
    except _PARSE_ERRORS as problem:
        raise UnreadableError(f"its ELF headers are cut short or corrupt ({problem})") from None
    fatbin = sections.get(".hip_fatbin")
    if ".rocm_kpack_ref" in sections or (fatbin and fatbin.sh_type == "SHT_NOBITS"):
        return replace(binary, split=True)
    if not fatbin:
        return binary
    section = content.part(fatbin.sh_offset, fatbin.sh_size, "its GPU section")
    return replace(binary, bundles=bundles.walk(section))


def _section_headers(elf: ELFFile) -> dict[str, Any]:
    """Reads the section headers by name.

    `iter_sections` would also parse torch's large symbol hash tables.
    """
    if not elf.num_sections():
        return {}
    headers = {}
    names: Any = elf.get_section(elf.get_shstrndx())
    for index in range(elf.num_sections()):
        header = struct_parse(elf.structs.Elf_Shdr, elf.stream, elf["e_shoff"] + index * elf["e_shentsize"])
        header["index"] = index
        headers[names.get_string(header.sh_name)] = header
    return headers


def _linkage(path: str, elf: ELFFile, sections: dict[str, Any]) -> Binary:
    def of_type(kind: str) -> list[Any]:
        return [elf.get_section(header["index"]) for header in sections.values() if header.sh_type == kind]

    tags = [tag for section in of_type("SHT_DYNAMIC") for tag in section.iter_tags()]

    def values(kind: str) -> tuple[str, ...]:
        return tuple(getattr(tag, kind) for tag in tags if tag["d_tag"] == f"DT_{kind.upper()}")

    needs = [need for section in of_type("SHT_GNU_verneed") for need in section.iter_versions()]
    return Binary(
        path,
        soname="".join(values("soname")[:1]),
        needed=values("needed"),
        search_paths=tuple(
            part for paths in values("rpath") + values("runpath") for part in paths.split(":")
        ),
        symbol_versions=frozenset(version.name for _, versions in needs for version in versions),
        executable_stack=_has_executable_stack(elf),
    )


def _has_executable_stack(elf: ELFFile) -> bool:
    offsets = (elf["e_phoff"] + index * elf["e_phentsize"] for index in range(elf.num_segments()))
    segments = (struct_parse(elf.structs.Elf_Phdr, elf.stream, offset) for offset in offsets)
    return any(segment.p_type == "PT_GNU_STACK" and segment.p_flags & P_FLAGS.PF_X for segment in segments)


class _Stream:
    """A file for pyelftools, which follows whatever counts and links it finds. This ends the walk."""

    def __init__(self, content: Region) -> None:
        self._content = content
        self._position = 0
        self._reads = 0

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._content.size}
        self._position = origins[whence] + offset
        return self._position

    def read(self, length: int) -> bytes:
        self._reads += 1
        if self._reads > _MAX_READS or length > _MAX_READ:
            raise UnreadableError("its ELF headers are absurdly large")
        data = self._content.peek(self._position, length)
        self._position += len(data)
        return data
