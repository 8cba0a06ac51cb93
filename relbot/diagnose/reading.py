"""Turns a log of any size and encoding into blocks of whole lines without colour codes."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

BLOCK = 64 << 10
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# All that GCC and clang use. Replacing these is several times faster than the pattern.
_COMMON_COLOURS = (
    "\x1b[m\x1b[K",
    "\x1b[01m\x1b[K",
    "\x1b[01;35m\x1b[K",
    "\x1b[01;36m\x1b[K",
    "\x1b[0m",
    "\x1b[1m",
)


@dataclass(frozen=True)
class Block:
    text: str
    first_line: int  # counted from 1
    earlier: str  # the blocks on either side
    later: str


def blocks(stream: BinaryIO) -> Iterator[Block]:
    texts = map(_without_colour, _cut_at_line_ends(_decode(stream)))
    earlier, text, number = "", next(texts, ""), 1
    for later in texts:
        yield Block(text, number, earlier, later)
        earlier, text, number = text, later, number + text.count("\n")
    yield Block(text, number, earlier, "")


def _decode(stream: BinaryIO) -> Iterator[str]:
    chunk = stream.read(BLOCK)
    decoder = codecs.getincrementaldecoder(_encoding(chunk))(errors="replace")
    text = decoder.decode(chunk).removeprefix("\ufeff")
    while chunk:
        # PowerShell appends UTF-16 to a file in any encoding.
        yield text.replace("\0", "") if "\0" in text else text
        chunk = stream.read(BLOCK)
        text = decoder.decode(chunk)


def _encoding(start: bytes) -> str:
    sample = start[:1024]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if sample.startswith(codecs.BOM_UTF16_LE) or odd > max(len(sample) / 3, even * 8):
        return "utf-16-le"
    if sample.startswith(codecs.BOM_UTF16_BE) or even > max(len(sample) / 3, odd * 8):
        return "utf-16-be"
    return "utf-8"


def _cut_at_line_ends(pieces: Iterator[str]) -> Iterator[str]:
    rest = ""
    for piece in pieces:
        text = rest + piece
        if end := text.rfind("\n") + 1:
            yield text[:end]
            rest = text[end:]
        elif len(text) > 4 * BLOCK:
            # An endless line goes in overlapping parts, so that no message is cut in two.
            yield text
            rest = text[-1000:]
        else:
            rest = text
    yield rest


def _without_colour(text: str) -> str:
    if "\x1b" not in text:
        return text
    for code in _COMMON_COLOURS:
        text = text.replace(code, "")
    return _COLOUR.sub("", text)
