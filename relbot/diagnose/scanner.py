"""One pass over a log that keeps the first line of each kind of failure.

The log is sieved for only what is still of interest, so a million repeats of one error cost no more than one.
"""

import re
from dataclasses import dataclass

from relbot.diagnose.context import Line, parts_of, split_lines
from relbot.diagnose.reading import Block
from relbot.diagnose.sieve import Sieve, sieve
from relbot.diagnose.signatures import Knowledge, Signature, Variant

_TIERS = ("certain", "likely", "vague")


@dataclass(frozen=True)
class Sighting:
    """What is kept of a line, without the blocks around it."""

    number: int
    text: str
    excerpt: str
    name: str = ""

    @classmethod
    def of(cls, line: Line, name: str = "") -> "Sighting":
        return cls(line.number, line.shown, line.excerpt, name)


class Scanner:
    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._patterns = {
            signature.id: tuple(variant.match for variant in signature.variants)
            for signature in knowledge.signatures
        }
        self.known: dict[str, Sighting] = {}  # by signature
        self.errors: dict[str, Sighting] = {}  # by tier
        self.tail = ""
        self._wanted = self._sieve_for_what_is_left()

    def feed(self, block: Block) -> None:
        if block.text.strip():
            self.tail = (block.earlier[-8000:] + block.text)[-8000:] if len(block.text) < 8000 else block.text
        if not self._wanted(block.text):
            return
        lines = split_lines(block)
        for position, content in enumerate(lines):
            if self._wanted(content):
                for part in parts_of(content, self._wanted):
                    self._read(Line(block, lines, position, part))

    def _read(self, line: Line) -> None:
        state = (*self.known, *self.errors)
        if sieve(self._knowledge.success)(line.text):
            self.known, self.errors = {}, {}
        else:
            self._forget_what_was_overcome(line)
            self._note_signature(line)
            self._note_error(line)
        if state != (*self.known, *self.errors):
            self._wanted = self._sieve_for_what_is_left()

    def _forget_what_was_overcome(self, line: Line) -> None:
        for signature in self._knowledge.signatures:
            if signature.id in self.known and sieve(signature.cleared_by)(line.text):
                since = self.known.pop(signature.id).number - 5
                self.errors = {tier: seen for tier, seen in self.errors.items() if seen.number < since}

    def _note_signature(self, line: Line) -> None:
        """A line shows one kind of failure: of those that match, the first in the file."""
        for signature in self._knowledge.signatures:
            if sieve(self._patterns[signature.id])(line.text):
                name = _recognise(signature, line)
                if name is not None:
                    if signature.id not in self.known:
                        self.known[signature.id] = Sighting.of(line, name)
                    return

    def _note_error(self, line: Line) -> None:
        errors = self._knowledge.errors
        # A vague pattern marks a wrapper even where the line also looks like a likely error.
        tier = next(
            (tier for tier in ("certain", "vague", "likely") if sieve(getattr(errors, tier))(line.raw)), None
        )
        if (
            tier
            and tier not in self.errors
            and not (line.mild or sieve(errors.harmless)(line.text) or line.expected)
        ):
            self.errors[tier] = Sighting.of(line)

    def _sieve_for_what_is_left(self) -> Sieve:
        patterns = list(self._knowledge.success)
        for signature in self._knowledge.signatures:
            patterns += signature.cleared_by if signature.id in self.known else self._patterns[signature.id]
        for tier in _TIERS:
            if tier in self.errors:
                break
            patterns += getattr(self._knowledge.errors, tier)
        return sieve(tuple(patterns))

    @property
    def first_error(self) -> Sighting | None:
        return next((self.errors[tier] for tier in _TIERS if tier in self.errors), None)


def _recognise(signature: Signature, line: Line) -> str | None:
    """The name of what is missing or wrong (it may be empty), or None if the line is not this failure."""
    for variant in signature.variants:
        match = _search(variant.match, line.text)
        if match and _counts(signature, variant, line):
            return match.groupdict().get("name") or _name_nearby(signature, line)
    return None


def _counts(signature: Signature, variant: Variant, line: Line) -> bool:
    if (line.mild and not variant.warning) or (line.expected and signature.rank != "first"):
        return False
    if any(pattern and _search(pattern, line.surroundings) for pattern in (signature.unless, variant.unless)):
        return False
    return not variant.near or bool(_search(variant.near, line.surroundings))


def _name_nearby(signature: Signature, line: Line) -> str:
    """From the line and those after it, else from the nearest line before it."""
    for place in ["\n".join([line.text, *line.after[:4]]), *line.before[:-8:-1]]:
        for pattern in signature.name_nearby:
            if match := _search(pattern, place):
                return match["name"]
    return ""


def _search(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.ASCII)
