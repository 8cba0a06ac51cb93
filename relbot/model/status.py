"""One cell of the build matrix, as the download page shows it."""

from typing import Literal

from relbot.model.record import Record

State = Literal["due", "waiting", "running", "published", "failed", "unsupported"]


class Cell(Record):
    arch: str
    python: str
    rocm: str | None
    torch: str
    state: State
    reason: str = ""
    url: str | None = None
