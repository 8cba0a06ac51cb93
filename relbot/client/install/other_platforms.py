"""Keeps a project's own entries for a package in force wherever a build's wheels cannot be installed."""

import re
from dataclasses import dataclass
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement

from relbot.model.names import BuildKey
from relbot.presentation.notes import project_entries

DependencyEntry = Any  # a line of `dependencies`, a source of uv's, or a version or table of Poetry's


@dataclass(frozen=True)
class Markers:
    """Reads and narrows the markers of one kind of entry. A malformed entry is a ValueError."""

    key: BuildKey
    field: str | None = None  # that holds the marker in a table; None for lines

    def is_ours(self, entry: DependencyEntry) -> bool:
        """Whether the entry is for exactly the build's platform, as relbot's entries are."""
        marker = self.of(entry)
        return marker is not None and Marker(marker) == Marker(project_entries.marker(self.key))

    def of(self, entry: DependencyEntry) -> str | None:
        if self.field:
            return entry.get(self.field) if isinstance(entry, dict) else None
        marker = Requirement(entry).marker
        return str(marker).replace('"', "'") if marker else None

    def narrowed(self, entry: DependencyEntry) -> DependencyEntry | None:
        """Limits an entry to the platforms other than the build's. None if it was for no other."""
        marker, others = self.of(entry), project_entries.opposite_marker(self.key)
        if self.is_ours(entry):
            return None
        if marker and (marker.endswith(f" and ({others})") or self._is_never_ours(marker)):
            return entry
        marker = f"({marker}) and ({others})" if marker else others
        if self.field:
            return (entry if isinstance(entry, dict) else {"version": entry}) | {self.field: marker}
        requirement = Requirement(entry)
        requirement.marker = None
        return f"{requirement} ; {marker}"

    def _is_never_ours(self, marker: str) -> bool:
        parsed, values = Marker(marker), project_entries.platform(self.key)
        words = set(re.findall(r"[a-z_]+", re.sub(r'"[^"]*"', "", str(parsed))))
        return words <= {*values, "and", "or", "not", "in"} and not parsed.evaluate(values)
