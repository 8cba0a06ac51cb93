"""What went wrong in a log, the root cause first."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

from relbot import text
from relbot.diagnose import reading, signatures
from relbot.diagnose.context import last_line
from relbot.diagnose.scanner import Scanner, Sighting
from relbot.diagnose.signatures import Knowledge, Signature

# A message this close to an error's first line is taken for part of it: CMake's run to dozens of lines.
_SAME_ERROR = 50
_RANKS = ("first", "in-order", "symptom")


@dataclass(frozen=True)
class Finding:
    id: str
    cause: str
    fix: str
    line: int  # counted from 1
    text: str  # of that line
    transient: bool = False  # a fault of infrastructure, worth a retry


@dataclass(frozen=True)
class Explanation:
    """Its texts are free of control characters and secrets, but are still other people's."""

    findings: tuple[Finding, ...] = ()
    first_error: str = ""  # empty if no line looks like an error
    first_error_line: int | None = None
    excerpt: str = ""  # around the first error, else the end of the log

    @property
    def explained(self) -> bool:
        """False if nothing was recognised, or only what came well after an error of an unknown kind."""
        return bool(self.findings) and self.findings[0].line == self.first_error_line

    @property
    def transient(self) -> bool:
        return self.explained and self.findings[0].transient


def explain(stream: BinaryIO) -> Explanation:
    knowledge = signatures.load()
    scanner = Scanner(knowledge)
    end: deque[reading.Block] = deque(maxlen=3)
    for block in reading.blocks(stream):
        scanner.feed(block)
        end.append(block)

    seen = [(kind, scanner.known[kind.id]) for kind in knowledge.signatures if kind.id in scanner.known]
    seen.sort(key=lambda pair: (_RANKS.index(pair[0].rank), pair[1].number))
    certain = scanner.errors.get("certain")
    if certain:
        seen = [(kind, sighting) for kind, sighting in seen if kind.rank != "symptom"]
    first = scanner.first_error or (_error_in(end, knowledge) if scanner.weary else None)
    if seen:
        root, sighting = seen[0]
        overshadowed = certain and certain.number < sighting.number - _SAME_ERROR and root.rank != "first"
        first = certain if overshadowed else sighting

    findings = tuple(_finding(kind, sighting) for kind, sighting in seen)
    if first is None:
        return Explanation(excerpt=last_line(end[-1]).excerpt)
    return Explanation(findings, first.text, first.number, first.excerpt)


def _error_in(blocks: Iterable[reading.Block], knowledge: Knowledge) -> Sighting | None:
    for block in blocks:
        scanner = Scanner(knowledge)
        scanner.feed(block)
        if scanner.first_error:
            return scanner.first_error
    return None


def _finding(kind: Signature, sighting: Sighting) -> Finding:
    name = text.shorten(text.one_line(sighting.name), 80) or kind.unnamed
    cause, fix = (template.replace("{name}", name) for template in (kind.cause, kind.fix))
    return Finding(kind.id, cause, fix, sighting.number, sighting.text, kind.transient)
