"""Keeps other people's text (logs, refs, config, manifests) as text wherever it is shown."""

import codecs
import os
import re
from collections.abc import Collection
from functools import cache
from itertools import islice

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[@-_])")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_TOKEN = re.compile(
    r"\b(?:gh[pousr]_[\w.-]{20,}|github_pat_\w{20,}|pypi-[\w-]{30,}|hf_[A-Za-z0-9]{30,}|AKIA[0-9A-Z]{16})"
)
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+@")
_AUTHORIZATION = re.compile(r"(authorization:\s*(?:basic|bearer|token)\s+)\S+", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY")
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]|~$]|^[-+=]|(?<=^\d)[.)](?!\S)")
_LINKED_BY_GITHUB = re.compile(r"(@|#|GH-|www|:(?=//|[a-z0-9_+-]+:))", re.IGNORECASE)
_CODE = re.compile(r"(?<!`)`++(\s*+[^`\s][^`]*+)`++")  # never backtracks, so a long text takes linear time
_WORD_JOINER = "\u2060"


def encoding_of(start: bytes) -> str:
    """Returns the codec for a file that begins so: UTF-16 if its byte order mark says that, else UTF-8.

    Both codecs drop the mark, which PowerShell and Notepad write.
    """
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def redact(text: str) -> str:
    """Hides tokens, passwords in addresses, and the values of secret variables."""
    for name in filter(_names_a_secret, os.environ):
        if len(value := os.environ[name]) >= 8:
            text = text.replace(value, "***")
    text = _URL_CREDENTIALS.sub("***@", text)
    return _TOKEN.sub("***", _AUTHORIZATION.sub(r"\1***", text))


@cache  # it is asked about every variable, for every line of a log
def _names_a_secret(variable: str) -> bool:
    return bool(_SECRET_VARIABLE.search(variable))


def plain(text: str) -> str:
    """Returns the text without colour codes, control characters or secrets."""
    text = _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return redact(_CONTROL.sub("", text))


def one_line(text: str) -> str:
    return " ".join(plain(text).split())


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def first_few(names: Collection[str], most: int = 5) -> str:
    more = len(names) - most
    return ", ".join(islice(names, most)) + (f" and {more} more" if more > 0 else "")


def markdown(text: str) -> str:
    """Escapes text as one line of Markdown that makes no markup, link, mention or cross-reference.

    It is safe in table cells.
    """
    text = _MARKDOWN_SYNTAX.sub(lambda match: "\\" + match[0], one_line(text))
    text = _LINKED_BY_GITHUB.sub(rf"\1{_WORD_JOINER}", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def prose(text: str) -> str:
    """Escapes like `markdown`, except that `backticks` still mark code."""
    pieces = []
    for position, piece in enumerate(_CODE.split(one_line(text))):
        if position % 2:
            pieces.append(code_span(piece))
        else:
            before = " " if piece.startswith(" ") else ""
            after = " " if piece.endswith(" ") and piece != " " else ""
            pieces.append(before + markdown(piece) + after)
    return "".join(pieces)


def link(label: str, url: str) -> str:
    """Returns a Markdown link to an address of relbot's own choosing."""
    return f"[{markdown(label)}](<{re.sub(r'[<>]', '', url)}>)"


def count(number: int, noun: str) -> str:
    """Returns "1 day" or "2 days"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def megabytes(size: int) -> str:
    return f"{max(size, 100_000) / 1e6:,.1f} MB"


def code_span(text: str) -> str:
    text = one_line(text)
    if "`" not in text:
        return f"`{text}`" if text else ""
    ticks = _longer_run_of_ticks(text, 2)
    return f"{ticks} {text} {ticks}"


def code_block(text: str, language: str = "text") -> str:
    text = plain(text).strip("\n")
    ticks = _longer_run_of_ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _longer_run_of_ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
