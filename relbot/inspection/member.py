"""Reads one file of a zip archive through once, and then at any offset, without unpacking it to disk.

A library's section table lies at its end, and a deflated stream cannot be read backwards. So the first
pass keeps the decompressor's state at intervals, and a later read starts from the nearest of those.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO
from zipfile import ZIP_STORED, ZipInfo

from relbot.inspection.findings import UnreadableError
from relbot.inspection.region import Region

_INPUT = 32 << 10
_OUTPUT = 256 << 10  # stays in the processor's cache for the checksum and the hash
_MAX_CHECKPOINTS = 1000  # each takes 40 to 70 kB
_OPEN_SPANS = 4
_LOCAL_HEADER = struct.Struct("<4s22xHH")


class _Cursor:
    """A position in a member's content."""

    def __init__(self, stored: Region, inflater: "zlib._Decompress | None", offset: int = 0) -> None:
        self._stored = stored
        self._inflater = inflater
        self._offset = offset

    def copy(self) -> "_Cursor":
        return _Cursor(self._stored, self._inflater and self._inflater.copy(), self._offset)

    def take(self, limit: int) -> bytes:
        """Reads at most `limit` bytes, and none only at the end."""
        if self._inflater is None:
            data = self._stored.peek(self._offset, limit)
            self._offset += len(data)
            return data
        while not self._inflater.eof:
            packed = self._stored.peek(self._offset, _INPUT)
            data = self._inflater.decompress(packed, limit)
            self._offset += len(packed) - len(self._inflater.unconsumed_tail)
            if data or not packed:
                return data
        return b""


class Member:
    def __init__(self, archive: BinaryIO, info: ZipInfo) -> None:
        self._archive = archive
        self._info = info
        self._span = _OUTPUT * (info.file_size // (_OUTPUT * _MAX_CHECKPOINTS) + 1)
        self._checkpoints: list[_Cursor] = []
        self._open: dict[int, tuple[_Cursor, bytearray]] = {}
        # Walking a real library goes forward, so it inflates less than the whole again.
        self._allowance = 2 * info.file_size + (16 << 20)

    def chunks(self) -> Iterator[bytes]:
        """Yields the content, checked against the archive's size and checksum."""
        inflater = None if self._info.compress_type == ZIP_STORED else zlib.decompressobj(-zlib.MAX_WBITS)
        cursor, position, checksum = _Cursor(self._stored(), inflater), 0, 0
        while position <= self._info.file_size:
            if position % self._span == 0:
                self._checkpoints.append(cursor.copy())
            try:
                data = cursor.take(min(_OUTPUT, self._span - position % self._span))
            except zlib.error:
                raise UnreadableError("it does not unpack") from None
            if not data:
                break
            position += len(data)
            checksum = zlib.crc32(data, checksum)
            yield data
        if (position, checksum) != (self._info.file_size, self._info.CRC):
            raise UnreadableError("its size or checksum is not the one that the archive states")

    def content(self) -> Region:
        """Returns the content, to read at any offset. Usable once `chunks` has run to its end."""
        return Region(self._fetch, self._info.file_size)

    def _stored(self) -> Region:
        header = self._from_archive(self._info.header_offset, _LOCAL_HEADER.size)
        if len(header) < _LOCAL_HEADER.size or not header.startswith(b"PK\3\4"):
            raise UnreadableError("it is not where the archive says")
        _, name_length, extra_length = _LOCAL_HEADER.unpack(header)
        name = self._archive.read(name_length)
        if (
            name.decode("utf-8" if self._info.flag_bits & 0x800 else "cp437", "replace")
            != self._info.orig_filename
        ):
            raise UnreadableError("the archive gives it two names")
        start = self._info.header_offset + _LOCAL_HEADER.size + name_length + extra_length
        return Region(self._from_archive, self._info.compress_size, start)

    def _from_archive(self, offset: int, length: int) -> bytes:
        self._archive.seek(offset)
        return self._archive.read(length)

    def _fetch(self, offset: int, length: int) -> bytes:
        found = b""
        while len(found) < length:
            index, start = divmod(offset + len(found), self._span)
            end = min(self._span, start + length - len(found))
            found += self._inflated(index, end)[start:end]
        return found

    def _inflated(self, index: int, length: int) -> bytearray:
        """Returns at least the first `length` bytes of a span. The spans used last stay open."""
        opened = self._open.pop(index, None)
        cursor, data = opened or (self._checkpoints[index].copy(), bytearray())
        while len(data) < length:
            more = cursor.take(min(_OUTPUT, max(length - len(data), 4096)))
            self._allowance -= len(more)
            if not more or self._allowance < 0:
                raise UnreadableError("its headers point back and forth without end")
            data += more
        self._open[index] = cursor, data
        if len(self._open) > _OPEN_SPANS:
            del self._open[next(iter(self._open))]
        return data
