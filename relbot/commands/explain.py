"""relbot explain: the root cause in a build log or a traceback."""

import argparse
import sys
from dataclasses import asdict
from io import BufferedReader
from pathlib import Path
from textwrap import indent
from typing import BinaryIO

from relbot import console
from relbot.client.explain.explanation import Explanation, Finding, explain
from relbot.commands import options
from relbot.errors import UsageError
from relbot.model.names import LOG_FILE

_PACKED = {
    b"\x1f\x8b\x08": "zcat",
    b"BZh91AY": "bzcat",
    b"PK\x03\x04": "unzip -p",
    b"\xfd7zXZ": "xzcat",
    b"\x28\xb5\x2f\xfd": "zstdcat",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", metavar="LOG", help="a log, a build's output folder, or - for standard input")
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    explanation = _explain_input() if args.log == "-" else _explain_file(Path(args.log))
    if args.json:
        console.emit_json(asdict(explanation))
    else:
        console.emit(_render(explanation))


def _explain_input() -> Explanation:
    if sys.stdin.isatty():
        console.log("Paste the error, then press Ctrl-D (on Windows, Ctrl-Z and Enter).")
    return _explain_stream(sys.stdin.buffer, "The input")


def _explain_file(path: Path) -> Explanation:
    path = path / LOG_FILE if path.is_dir() else path
    try:
        with path.open("rb") as file:
            return _explain_stream(file, str(path))
    except OSError as problem:
        remedy = "Name a log file, or use - and paste the error."
        raise UsageError(f"Cannot read {path}: {problem.strerror}.", remedy) from None


def _explain_stream(stream: BinaryIO, name: str) -> Explanation:
    buffered = BufferedReader(stream)  # type: ignore[type-var]
    start = buffered.peek(8)
    for magic, command in _PACKED.items():
        if start.startswith(magic):
            raise UsageError(f"{name} is compressed.", f"Run `{command} FILE | relbot explain -`.")
    return explain(buffered)


def _render(explanation: Explanation) -> str:
    parts = []
    if not explanation.explained:
        if explanation.first_error:
            where = f"Its first error is on line {explanation.first_error_line}: {explanation.first_error}"
            parts += [
                f"Unknown failure: relbot has no explanation for it.\n{where}",
                indent(explanation.excerpt, "  | "),
            ]
        else:
            parts.append("No error found in this log. If the run failed, the cause is unknown.")
    for position, finding in enumerate(explanation.findings):
        heading = "Root cause" if explanation.explained and position == 0 else "Also"
        parts.append(_render_finding(heading, finding))
    return "\n\n".join(parts)


def _render_finding(heading: str, finding: Finding) -> str:
    lines = [
        f"{heading}: {finding.cause} [{finding.id}]",
        f"  Line {finding.line}: {finding.text}",
        f"  Fix: {finding.fix}",
    ]
    if finding.maintainer_fix != finding.fix:
        lines.append(f"  If you make these wheels: {finding.maintainer_fix}")
    return "\n".join(lines)
