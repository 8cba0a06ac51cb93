"""Prints logs to stderr and data to stdout, and in GitHub Actions also writes outputs and a summary."""

import json
import os
import re
import secrets
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from relbot import text

_SUMMARY_LIMIT = 200_000  # characters; GitHub drops a summary over 1 MiB
_HELD_LINES = 60
_WORKFLOW_COMMAND = re.compile(r"^(\s*:)(?=:)|(#)(?=#\[)", re.MULTILINE)
_verbose = False
_held: deque[str] | None = None


def in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def escape_workflow_commands(output: str) -> str:
    """Breaks up what the Actions runner would take for a command."""
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", output) if in_actions() else output


def log(message: str) -> None:
    if _held is None:
        _print(message)
    else:
        _held.append(message)


def shows_detail() -> bool:
    """Whether commands and their output are shown. On a terminal they stay in the log unless asked for."""
    return _held is None and (_verbose or in_actions() or not sys.stderr.isatty())


def detail(message: str) -> None:
    if shows_detail() or _held is not None:
        log(message)


def set_verbose(verbose: bool) -> None:
    global _verbose
    _verbose = verbose


@contextmanager
def headings_only() -> Iterator[None]:
    """Holds back all but headings, warnings and errors. If the block fails, the last lines are shown."""
    global _held
    held: deque[str] = deque(maxlen=_HELD_LINES)
    _held = held
    try:
        yield
    except Exception:
        _print("\n".join(held))
        raise
    finally:
        _held = None


def warn(message: str) -> None:
    _annotate("warning", message)


def error(message: str) -> None:
    _annotate("error", message)


def emit(data: str) -> None:
    if _held is None:
        print(escape_workflow_commands(data), flush=True)
    else:
        _held.append(data)


def emit_json(data: object) -> None:
    print(json.dumps(data, indent=2).replace("##[", "#\\u0023["), flush=True)


def ask(question: str, *, default: bool) -> bool:
    """Asks for yes or no on the terminal. With nobody to ask, the answer is no."""
    while sys.stdin and sys.stdin.isatty():
        print(f"{question} [{'Y/n' if default else 'y/N'}] ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            break
        answers = {"": default, "y": True, "yes": True, "n": False, "no": False}
        if (answer := answers.get(line.strip().lower())) is not None:
            return answer
    return False


@contextmanager
def section(title: str) -> Iterator[None]:
    """Shows a heading on a terminal, a fold in Actions."""
    if not in_actions():
        _print(f"==> {title}")
        yield
        return
    _command("group", title)
    try:
        yield
    finally:
        _command("endgroup", "")


def set_outputs(outputs: Mapping[str, str]) -> None:
    """Hands values to later workflow steps; does nothing outside Actions."""
    for name, value in outputs.items():
        end = secrets.token_hex(16)
        _append("GITHUB_OUTPUT", f"{name}<<{end}\n{value}\n{end}\n")


def add_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", text.shorten(markdown, _SUMMARY_LIMIT) + "\n")


def _annotate(level: str, message: str) -> None:
    if in_actions():
        _command(level, message)
    else:
        _print(f"{level}: {message}")


def _print(message: str) -> None:
    print(escape_workflow_commands(text.plain(message)), file=sys.stderr, flush=True)


def _command(name: str, message: str) -> None:
    data = text.plain(message).replace("%", "%25").replace("\n", "%0A")
    print(f"::{name}::{data}", file=sys.stderr, flush=True)


def _append(variable: str, content: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8", newline="\n") as file:
            file.write(content)
