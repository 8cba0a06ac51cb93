"""A fault that the doctor found, with its cause and its fix."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["error", "warning"]  # with a warning, torch may well work
WRONG_RESULTS = "wrong-results"


@dataclass(frozen=True)
class Finding:
    id: str
    cause: str
    fix: str
    severity: Severity = "error"
    fields: Mapping[str, object] = field(default_factory=dict)  # more for the JSON, such as the operator
    code: str = ""  # a line of the user's program, which may hold a prompt and so stays out of a report
