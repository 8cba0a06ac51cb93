"""Cuts a log of any size and encoding into blocks of whole lines."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import BinaryIO

from relbot import text
from relbot.client.explain.patterns import PatternSet

BLOCK = 128 << 10
_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_COLOURED_WARNINGS = (b"35m\x1b[Kwarning: ", b"35mwarning: ")  # GCC's, clang's
_RED = b"31m"
# Web pages put no-break spaces into pasted text. The last one is that of Windows's code pages.
_OTHER_SPACES = re.compile(rb"\xc2\xa0|\xe2\x80\xaf|\xa0(?<![\x80-\xff]\xa0)")
_COLON, _SPACE, _AMPERSAND = b": &"
_has_flags = re.compile(rb" -[DIW]").search
_any_label = PatternSet((": [^&]",)).found_in_bytes
_LONG = 300  # bytes in a line, from which it pays to ask whether it is a command
_SAMPLE = 3000  # bytes at the start of a block, which show whether its lines are long
_COMMAND_END = 32  # bytes; a parallel job's message can land behind half a command


@dataclass(frozen=True)
class Block:
    """Some whole lines of a log. Most blocks hold nothing of interest, and are never decoded."""

    raw: bytes  # UTF-8, though perhaps not valid
    first_line: int  # counted from 1
    searchable: bytes  # all that may hold a message, in as many lines
    raw_before: bytes
    raw_after: bytes

    @cached_property
    def lines(self) -> list[str]:
        return _lines(self.raw)

    @cached_property
    def lines_before(self) -> list[str]:
        return _lines(self.raw_before)

    @cached_property
    def lines_after(self) -> list[str]:
        return _lines(self.raw_after)


def blocks(stream: BinaryIO) -> Iterator[Block]:
    pieces = map(_with_plain_spaces, filter(None, _cut_at_line_ends(_as_utf8(stream))))
    before, raw, number = b"", next(pieces, b""), 1
    for after in chain(pieces, [b""]):
        searchable = _searchable(raw, is_last=not after)
        yield Block(raw, number, searchable, before, after)
        before, raw, number = raw, after, number + _count_lines(searchable)


def _with_plain_spaces(raw: bytes) -> bytes:
    return _OTHER_SPACES.sub(b" ", raw) if b"\xa0" in raw or b"\xaf" in raw else raw


def _searchable(raw: bytes, is_last: bool) -> bytes:
    plain = _without_colours(raw, is_last) if b"\x1b" in raw else raw
    sample = plain[:_SAMPLE]
    return _without_commands(plain) if len(sample) > sample.count(b"\n") * _LONG else plain


def _without_colours(raw: bytes, is_last: bool) -> bytes:
    """Colours that only paint compiler warnings stay: removing those doubles the time."""
    only_warnings = not is_last and any(mark in raw for mark in _COLOURED_WARNINGS) and _RED not in raw
    return raw if only_warnings else _COLOUR.sub(b"", raw)


def _count_lines(raw: bytes) -> int:
    return len(raw) - len(raw.replace(b"\n", b""))  # up to ten times as fast as `count`


def _without_commands(raw: bytes) -> bytes:
    """Cuts compiler commands down to their ends. In a verbose log they are nearly all of the bytes.

    A command has flags and no `: `, which every message that quotes a command has.
    """
    labelled = _any_label(raw)
    kept = [
        line[-_COMMAND_END:]
        if len(line) > _LONG and not (labelled and _COLON in line and _has_label(line)) and _has_flags(line)
        else line
        for line in io.BytesIO(raw)
    ]
    return b"".join(kept)


def _has_label(line: bytes) -> bool:
    colon = 0  # CMake's link commands begin with `: &&`, and end with `&& :`
    while (colon := line.find(_COLON, colon + 1, -2)) > 0:  # one byte is found ten times as fast as two
        if line[colon + 1] == _SPACE and line[colon + 2] != _AMPERSAND:
            return True
    return False


def _lines(raw: bytes) -> list[str]:
    return _COLOUR.sub(b"", raw).decode(errors="replace").removesuffix("\n").split("\n") if raw else []


def _as_utf8(stream: BinaryIO) -> Iterator[bytes]:
    """Yields the log in chunks. UTF-8 passes through undecoded, which is much faster."""
    start = stream.read(BLOCK).removeprefix(codecs.BOM_UTF8)
    chunks: Iterator[bytes] = chain([start], iter(partial(stream.read, BLOCK), b""))
    if text.encoding_of(start) == "utf-16":
        chunks = (decoded.encode() for decoded in codecs.iterdecode(chunks, "utf-16", errors="replace"))
    for chunk in chunks:
        # PowerShell appends UTF-16 to a file in any encoding. Without its NULs, the ASCII in it can be read.
        yield chunk.replace(b"\0", b"") if b"\0" in chunk else chunk


def _cut_at_line_ends(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        if end := chunk.rfind(b"\n") + 1:
            yield b"".join((rest, memoryview(chunk)[:end]))
            rest = chunk[end:]
        elif len(rest := rest + chunk) > 2 * BLOCK:
            # An endless line goes in overlapping parts, so that no message is cut in two.
            yield rest
            rest = rest[-1000:]
    yield rest
