"""The state of each wanted build, as the download page and the README's table record it."""

from typing import ClassVar, Literal

from relbot.model.markers import Marker
from relbot.model.record import Record

State = Literal["due", "waiting", "running", "published", "failed", "unsupported"]
# The page also says that a release is yanked, or that upstream or the store could not be read.
CellState = State | Literal["yanked", "unknown"]


class Cell(Record):
    """One row of the page's build matrix."""

    arch: str
    python: str
    rocm: str | None
    torch: str
    state: CellState
    reason: str = ""
    url: str | None = None


class TableState(Record):
    """What one row of the README's table says that only upstream can tell."""

    row: str  # names its target and its torch
    rocm: str | None = None
    words: str


class TableMarker(Marker):
    """The hidden line below the README's table. A watch that cannot reach upstream repeats what it holds."""

    LABEL: ClassVar[str] = "relbot-table-data"

    states: tuple[TableState, ...] = ()
    upstream: str = ""
