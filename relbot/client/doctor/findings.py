"""A fault that the doctor found, with its cause and its fix."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]  # with a warning, torch may well work


@dataclass(frozen=True)
class Finding:
    id: str
    cause: str
    fix: str
    severity: Severity = "error"
