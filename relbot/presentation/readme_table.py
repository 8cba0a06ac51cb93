"""Renders the table of current wheels for the repository's README."""

from collections.abc import Sequence
from dataclasses import dataclass

from relbot import text
from relbot.model.catalogue import Build
from relbot.model.status import TableMarker, TableState
from relbot.presentation.caveats import caveats

_HEADINGS = ("GPU", "ROCm", "Python", "torch", "State", "Install", "Warnings")
_CARDS_SHOWN = 3
_LONGEST_WARNING = 300  # characters


@dataclass(frozen=True)
class TableRow:
    """One wanted build of a target, with the release that its users should take."""

    archs: Sequence[str]
    cards: Sequence[str]
    python: str
    os: str
    state: TableState
    build: Build | None = None
    command: str | None = None  # None for a release that only its own notes can install


def render_table(rows: Sequence[TableRow], upstream: str) -> str:
    """Writes the table in Markdown. `upstream` is the sentence on upstream's newest versions."""
    cells = [_HEADINGS, ["---" for _ in _HEADINGS], *map(_cells, rows)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in cells)
    marker = TableMarker(states=tuple(row.state for row in rows), upstream=upstream)
    return "\n\n".join(part for part in (table, upstream, marker.line()) if part)


def _cells(row: TableRow) -> Sequence[str]:
    gpu, state, build = text.markdown(_gpu(row)), row.state.words, row.build
    if build is None:
        return gpu, row.state.rocm or "-", row.python, "-", state, "-", "-"
    torch = f"[{build.key.torch}]({build.url})"
    install = text.code_span(row.command) if row.command else f"See [its notes]({build.url})"
    warnings = [text.shorten(text.one_line(str(caveat)), _LONGEST_WARNING) for caveat in caveats(build)]
    # A bar ends a cell even within code.
    listed = "<br>".join(text.prose(warning.replace("|", "/")) for warning in warnings)
    return gpu, build.key.rocm or "-", row.python, torch, state, install, listed or "-"


def _gpu(row: TableRow) -> str:
    named = " ".join(row.archs)
    if len(row.cards) > _CARDS_SHOWN:
        named += f" ({', '.join(row.cards[:_CARDS_SHOWN])}, …)"
    elif row.cards:
        named += f" ({', '.join(row.cards)})"
    return f"{named}, Windows" if row.os == "windows" else named
