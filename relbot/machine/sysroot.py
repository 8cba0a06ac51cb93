"""Locates the system's files, and reads those that may be absent."""

import os
from pathlib import Path


def resolve(root: Path | None = None) -> Path:
    return root or Path(os.environ.get("RELBOT_SYSROOT") or "/")


def read(path: Path) -> str:
    """Returns a file's text, or nothing if it is unreadable, as some of the kernel's files are."""
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""
