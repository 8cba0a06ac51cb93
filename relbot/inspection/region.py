"""Reads at offsets that come from the file itself, and so may be anything."""

import io
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO

from relbot.inspection.findings import UnreadableError


@dataclass(frozen=True)
class Region:
    fetch: Callable[[int, int], bytes]  # (offset, length) in the whole file
    size: int
    start: int = 0

    @classmethod
    def of(cls, content: bytes) -> "Region":
        return cls(lambda offset, length: content[offset : offset + length], len(content))

    @classmethod
    def of_file(cls, file: BinaryIO) -> "Region":
        """Moves the file's position at each read."""

        def fetch(offset: int, length: int) -> bytes:
            file.seek(offset)
            return file.read(length)

        return cls(fetch, file.seek(0, io.SEEK_END))

    def part(self, offset: int, size: int, what: str) -> "Region":
        if offset < 0 or size < 0 or offset + size > self.size:
            raise UnreadableError(f"{what} is cut short")
        return Region(self.fetch, size, self.start + offset)

    def peek(self, offset: int, length: int) -> bytes:
        """Reads up to `length` bytes, and fewer at the region's end."""
        length = min(length, self.size - offset)
        return self.fetch(self.start + offset, length) if offset >= 0 and length > 0 else b""

    def read(self, offset: int, length: int, what: str) -> bytes:
        return self.part(offset, length, what).peek(0, length)

    def unpack(self, layout: str, offset: int, what: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout), what))
