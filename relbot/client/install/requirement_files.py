"""Reads requirements files as pip does, into lines that uv takes from any folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from relbot import text

REQUIREMENT, CONSTRAINT = "-r", "-c"

_COMMENT = re.compile(r"(^|\s)#.*", re.MULTILINE)
_CONTINUATION = re.compile(r"\\\r?\n")
# After a requirement, pip passes over these and uv refuses them.
_INDEX = re.compile(r"\s+(-i|-f|--(extra-)?index-url|--find-links)[\s=]+\S+")
_NAMES_A_FILE = re.compile(r"(?P<option>-[rcf]|--requirement|--constraint|--find-links)[\s=]*(?P<file>.+)")


def lines_of(name: str, kind: str = REQUIREMENT, within: tuple[Path, ...] = ()) -> Iterator[tuple[str, str]]:
    """Yields the kind and the text of each line of a file, and of those that it includes."""
    if not os.path.isfile(name):  # noqa: PTH113  (an address is no valid path on Windows)
        yield REQUIREMENT, f"{kind} {name}"
        return
    file = Path(name).absolute()
    if file.resolve() in within:
        return
    content = file.read_bytes()
    uncommented = _COMMENT.sub("", content.decode(text.encoding_of(content), "replace"))
    for line in filter(None, map(str.strip, _CONTINUATION.sub(" ", uncommented).splitlines())):
        found = _NAMES_A_FILE.fullmatch(line)
        if not (found and os.path.exists(target := file.parent / found["file"].strip("'\""))):  # noqa: PTH110
            yield kind, line if line.startswith("-") else _INDEX.sub("", line)
        elif found["option"] in ("-f", "--find-links"):
            yield kind, f"--find-links {target.as_uri()}"
        else:
            is_constraint = found["option"] in ("-c", "--constraint")
            yield from lines_of(str(target), CONSTRAINT if is_constraint else kind, (*within, file.resolve()))
