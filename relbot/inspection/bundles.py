"""Walks the offload bundles of a `.hip_fatbin` section: one for each source file, plain or compressed.

The walk reads only each bundle's table of entries, never the code behind it.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import zstandard

from relbot.inspection.findings import Bundle, UnreadableError
from relbot.inspection.region import Region

PLAIN_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"
ALIGNMENT = 4096
MAX_BUNDLES = 20_000  # torch has a few hundred
MAX_ENTRIES = 256
MAX_UNPACKED = 16 << 30

_MAX_ID = 200
_MAX_IN_MEMORY = 1 << 30
_MAX_TABLE = len(PLAIN_MAGIC) + 8 + MAX_ENTRIES * (24 + _MAX_ID)
_MAX_COMPRESSED_TABLE = 1 << 20  # zstd gives nothing until it has a whole block of up to 128 KiB
ZLIB, ZSTD = 0, 1
# After the magic, version and method: the total size (from version 2), the unpacked size and a hash.
SIZES_BY_VERSION = {1: ("<I", 20), 2: ("<II", 24), 3: ("<QQ", 32)}
_DEVICE_ID = re.compile(
    r"-amd-amdhsa-(?:\w*-)?((?:gfx[0-9a-z-]+|amdgcnspirv)(?::[a-z0-9-]+[+-])*)\Z", re.ASCII
)


@dataclass(frozen=True)
class BundleEntry:
    """One target's code within a bundle, once that is unpacked."""

    name: str
    offset: int
    size: int

    @property
    def target(self) -> str | None:
        """The GPU that the entry has code for. None for the host's entry, and for any that is empty."""
        match = _DEVICE_ID.search(self.name)
        return match[1] if match and self.size else None


@dataclass(frozen=True)
class Located:
    """A bundle's place in its section."""

    offset: int
    length: int
    entries: tuple[BundleEntry, ...]
    compressed: bool


def walk(section: Region) -> tuple[Bundle, ...]:
    """Returns the targets of each bundle."""
    return tuple(
        frozenset(target for entry in bundle.entries if (target := entry.target))
        for bundle in locate(section)
    )


def locate(section: Region) -> Iterator[Located]:
    offset, count = _skip_padding(section, 0), 0
    while offset < section.size:
        if (count := count + 1) > MAX_BUNDLES:
            raise UnreadableError(f"it has more than {MAX_BUNDLES} GPU bundles")
        rest = section.part(offset, section.size - offset, "a GPU bundle")
        compressed = rest.peek(0, len(COMPRESSED_MAGIC)) == COMPRESSED_MAGIC
        entries, length = _compressed(rest) if compressed else _plain(rest, rest.size)
        yield Located(offset, length, entries, compressed)
        offset = _skip_padding(section, offset + length)


def decompress(bundle: bytes) -> bytes:
    """Returns the plain form of one bundle that `walk` has accepted."""
    if not bundle.startswith(COMPRESSED_MAGIC):
        return bundle
    version, method = struct.unpack_from("<HH", bundle, len(COMPRESSED_MAGIC))
    layout, header_size = SIZES_BY_VERSION[version]
    size, payload = struct.unpack_from(layout, bundle, 8)[-1], bundle[header_size:]
    if size > _MAX_IN_MEMORY:
        raise UnreadableError(f"a compressed GPU bundle claims to unpack to {size >> 20} MB")
    try:
        if method == ZLIB:
            return zlib.decompressobj().decompress(payload, size)
        return _zstd().decompress(payload, max_output_size=size)
    except (zlib.error, zstandard.ZstdError) as problem:
        raise UnreadableError(f"a compressed GPU bundle does not unpack ({problem})") from None


def _skip_padding(section: Region, offset: int) -> int:
    while block := section.peek(offset, ALIGNMENT):
        rest = block.lstrip(b"\0")
        offset += len(block) - len(rest)
        if rest:
            break
    return offset


def _plain(table: Region, room: int) -> tuple[tuple[BundleEntry, ...], int]:
    """Reads an uncompressed bundle's entries and its length. The entries must lie within `room` bytes."""
    if table.peek(0, len(PLAIN_MAGIC)) != PLAIN_MAGIC:
        raise UnreadableError("its GPU section holds something that is not a bundle")
    (count,) = table.unpack("<Q", len(PLAIN_MAGIC), "a GPU bundle")
    if count > MAX_ENTRIES:
        raise UnreadableError(f"a GPU bundle claims {count} entries")
    entries, position, end = [], len(PLAIN_MAGIC) + 8, 0
    for _ in range(count):
        offset, size, id_length = table.unpack("<QQQ", position, "a GPU bundle")
        if id_length > _MAX_ID:
            raise UnreadableError(f"a GPU bundle has an entry name of {id_length} bytes")
        name = table.read(position + 24, id_length, "a GPU bundle").decode("ascii", "replace")
        entries.append(BundleEntry(name, offset, size))
        position += 24 + id_length
        if not size:  # as the host's entry always is
            continue
        if offset + size > room:
            raise UnreadableError("a GPU bundle is cut short")
        end = max(end, offset + size)
    return tuple(entries), max(end, position)


def _compressed(rest: Region) -> tuple[tuple[BundleEntry, ...], int]:
    what = "a compressed GPU bundle"
    version, method = rest.unpack("<HH", len(COMPRESSED_MAGIC), what)
    if version not in SIZES_BY_VERSION or method not in (ZLIB, ZSTD):
        raise UnreadableError(f"{what} has format {version} and method {method}, which relbot does not know")
    layout, header_size = SIZES_BY_VERSION[version]
    *total, unpacked = rest.unpack(layout, 8, what)
    length = total[0] if total else _distance_to_next(rest)
    if unpacked > MAX_UNPACKED:
        raise UnreadableError(f"{what} claims to unpack to {unpacked >> 30} GB")
    payload = rest.part(header_size, length - header_size, what)
    try:
        table = _inflate_table(payload) if method == ZLIB else _unzstd_table(payload, unpacked)
    except (zlib.error, zstandard.ZstdError) as problem:
        raise UnreadableError(f"{what} does not unpack ({problem})") from None
    return _plain(Region.of(table), unpacked)[0], length


def _distance_to_next(rest: Region) -> int:
    """Finds the length of a bundle of version 1, which does not state it.

    The next one starts on a boundary.
    """
    starts = (PLAIN_MAGIC, *(COMPRESSED_MAGIC + bytes([version, 0]) for version in SIZES_BY_VERSION))
    boundaries = range(ALIGNMENT, rest.size, ALIGNMENT)
    return next((at for at in boundaries if rest.peek(at, len(PLAIN_MAGIC)).startswith(starts)), rest.size)


def _inflate_table(payload: Region) -> bytes:
    return zlib.decompressobj().decompress(payload.peek(0, _MAX_TABLE + ALIGNMENT), _MAX_TABLE)


def _unzstd_table(payload: Region, unpacked: int) -> bytes:
    if zstandard.frame_content_size(payload.peek(0, 18)) not in (unpacked, -1):
        raise UnreadableError("a compressed GPU bundle disagrees with itself about its size")
    with _zstd().stream_reader(_Pieces(payload)) as reader:  # type: ignore[arg-type]
        return reader.read(_MAX_TABLE)


def _zstd() -> zstandard.ZstdDecompressor:
    # Clang asks for a window as large as the bundle. Only the pages that are written take memory.
    return zstandard.ZstdDecompressor(max_window_size=1 << zstandard.WINDOWLOG_MAX)


class _Pieces:
    """Feeds zstd no more of a bundle than it needs."""

    def __init__(self, payload: Region) -> None:
        offsets = range(0, _MAX_COMPRESSED_TABLE, ALIGNMENT)
        self._pieces: Iterator[bytes] = (payload.peek(offset, ALIGNMENT) for offset in offsets)

    def read(self, _size: int) -> bytes:
        return next(self._pieces, b"")
