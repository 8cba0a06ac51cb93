"""Reads the bundled copy of what the package index says, for gaps and for use offline.

One row is not the index's: torchaudio 2.11.0 declares no torch at all, and needs 2.11 or later.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(Path(__file__).with_name("known_releases.json").read_bytes())
    return table


@cache
def known_releases(project: str) -> dict[Version, dict[str, Any]]:
    return {Version(version): row for version, row in _table()[project].items()}


def rocm_previews() -> SpecifierSet:
    """Returns TheRock's technology previews, which ran beside the 7.2 releases."""
    return SpecifierSet(_table()["rocm_previews"])
