"""Explains what went wrong in a log, the root cause first."""

import re
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

from relbot import text
from relbot.client.explain import placing, reading, signatures
from relbot.client.explain.lines import last_line
from relbot.client.explain.patterns import matches
from relbot.client.explain.scanner import Scanner, SeenFailure, Sighting
from relbot.client.explain.signatures import Case, Setting, Signature, SignatureFile
from relbot.errors import UsageError

# A message this close to an error's first line is taken for part of it: CMake's run to dozens of lines.
_SAME_ERROR = 50
_RANKS = ("first", "in-order", "symptom")
_UNPACKERS = {
    b"\x1f\x8b\x08": "zcat",
    b"BZh91AY": "bzcat",
    b"PK\x03\x04": "unzip -p",
    b"\xfd7zXZ": "xzcat",
    b"\x28\xb5\x2f\xfd": "zstdcat",
}


@dataclass(frozen=True)
class Finding:
    id: str
    cause: str
    fix: str  # for whoever ran what the log shows: in a build's log, the maintainer
    line: int  # counted from 1
    text: str  # of that line
    transient: bool = False  # a fault of infrastructure, worth a retry
    maintainer_fix: str = ""  # for whoever makes the wheels; often the same as `fix`
    may_pass: bool = False  # a crash, which a second attempt may not repeat


@dataclass(frozen=True)
class Explanation:
    """What a log shows. Its texts hold no control characters or secrets, but are still other people's."""

    findings: tuple[Finding, ...] = ()
    first_error: str = ""  # empty if no line looks like an error
    first_error_line: int | None = None
    excerpt: str = ""  # around the first error, else the end of the log
    stage: str = ""  # of the first error, such as "linking"
    component: str = ""  # in which it arose, if the log shows that
    next_step: str = ""  # for a failure whose cause is unknown
    left_out: dict[str, "Explanation"] = field(default_factory=dict)  # by the extra that failed

    @property
    def explained(self) -> bool:
        """Whether the first error was recognised.

        A finding that came well after an unknown error does not count.
        """
        return bool(self.findings) and self.findings[0].line == self.first_error_line

    @property
    def transient(self) -> bool:
        return self.explained and self.findings[0].transient


def explain(stream: BinaryIO) -> Explanation:
    signature_file = signatures.load()
    scanner = Scanner(signature_file)
    end: deque[reading.Block] = deque(maxlen=3)
    for block in reading.blocks(stream):
        scanner.feed(block)
        end.append(block)
    scanner.look_again(end)

    ending = Explanation(excerpt=last_line(end[-1]).excerpt)
    explanation = _of_failure(signature_file, SeenFailure(scanner.known, scanner.errors)) or ending
    left_out = {name: _of_failure(signature_file, one) or ending for name, one in scanner.left_out.items()}
    return replace(explanation, left_out=left_out)


def _of_failure(signature_file: SignatureFile, failure: SeenFailure) -> Explanation | None:
    seen = [(kind, failure.known[kind.id]) for kind in signature_file.signatures if kind.id in failure.known]
    echoes = {echo for kind, _ in seen for echo in kind.explains}
    seen = [(kind, sighting) for kind, sighting in seen if kind.id not in echoes]
    seen.sort(key=lambda pair: (_RANKS.index(pair[0].rank), pair[1].number))
    certain = failure.errors.get("certain")
    if certain:
        seen = [(kind, sighting) for kind, sighting in seen if kind.rank != "symptom"]
    first = failure.first_error
    if seen:
        root, sighting = seen[0]
        overshadowed = certain and certain.number < sighting.number - _SAME_ERROR and root.rank != "first"
        first = certain if overshadowed else sighting

    findings = tuple(_finding(kind, sighting, _settings(signature_file, sighting)) for kind, sighting in seen)
    if first is None:
        return None
    return Explanation(
        findings, first.text, first.number, first.excerpt, *placing.place(signature_file, first)
    )


def explain_file(path: Path) -> Explanation:
    """Explains a log, or the log in a build's output folder."""
    if path.is_dir():
        from relbot.model.names import LOG_FILE  # it brings pydantic, which adds half to the start

        path = path / LOG_FILE
    try:
        with path.open("rb") as file:
            return explain_input(file, str(path))
    except OSError as problem:
        remedy = "Name a log file, or use - and paste the error."
        raise UsageError(f"Cannot read {path}: {problem.strerror}.", remedy) from None


def explain_input(stream: BinaryIO, name: str) -> Explanation:
    """Explains a log that a user gave, and refuses a compressed one with the command that unpacks it.

    Where only extras failed, the first one's failure is the log's.
    """
    buffered = BufferedReader(stream)  # type: ignore[type-var]
    start = buffered.peek(8)
    for magic, command in _UNPACKERS.items():
        if start.startswith(magic):
            raise UsageError(f"{name} is compressed.", f"Run `{command} FILE | relbot explain -`.")
    explanation = explain(buffered)
    if explanation.first_error or not explanation.left_out:
        return explanation
    return replace(next(iter(explanation.left_out.values())), left_out=explanation.left_out)


def _finding(kind: Signature, sighting: Sighting, settings: Collection[Setting]) -> Finding:
    name = text.shorten(text.one_line(sighting.name), 80)
    case = next((case for case in kind.cases if _fits(case, sighting, settings)), Case())
    fix = case.fix or kind.fix
    maintainer_fix = case.maintainer_fix or kind.maintainer_fix or fix
    instead = _instead(case.package or kind.package or name) if "{instead}" in fix else ""
    cause, fix, maintainer_fix = (
        template.replace("{instead}", instead).replace("{name}", name or kind.unnamed)
        for template in (
            case.cause or kind.cause,
            maintainer_fix if "build" in settings else fix,
            maintainer_fix,
        )
    )
    return Finding(
        kind.id, cause, fix, sighting.number, sighting.text, kind.transient, maintainer_fix, kind.may_pass
    )


def _instead(package: str) -> str:
    """What to do about a package that does not fit, by its name or its module's."""
    from relbot.recipes import ecosystem  # it would slow the start of every `explain`

    for name, row in ecosystem.table().items():
        if package.lower() in (name, *row.modules):
            return row.instead
    return "Use its build for ROCm if it has one, run that part on the CPU, or uninstall it."


def _fits(case: Case, sighting: Sighting, settings: Collection[Setting]) -> bool:
    return bool(
        (case.setting is None or case.setting in settings)
        and (not case.name or re.fullmatch(case.name, sighting.name))
        and re.search(case.shows, sighting.surroundings)
        and not (case.unless and re.search(case.unless, sighting.surroundings))
    )


def _settings(signature_file: SignatureFile, sighting: Sighting) -> set[Setting]:
    return {name for name, sign in signature_file.settings.items() if matches((sign,))(sighting.background)}
