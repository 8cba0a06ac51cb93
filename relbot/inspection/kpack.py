"""Reads the table of contents of a kpack archive, where AMD keeps the GPU code of split libraries."""

from collections import defaultdict
from pathlib import PurePosixPath

import msgpack

from relbot.inspection.findings import UnreadableError, without_features
from relbot.inspection.region import Region

MAGIC = b"KPAK"

_VERSION = 1
_MAX_TABLE = 64 << 20


def targets_by_library(content: Region) -> dict[str, set[str]]:
    """Returns the GPUs that the archive has code for, by the file name of the library that loads the code."""
    magic, version, offset = content.unpack("<4sIQ", 0, "its header")
    if (magic, version) != (MAGIC, _VERSION):
        raise UnreadableError(f"it is not a kpack archive of version {_VERSION}")
    unpacker = msgpack.Unpacker(strict_map_key=False, max_buffer_size=_MAX_TABLE)
    unpacker.feed(content.peek(offset, _MAX_TABLE))
    found: dict[str, set[str]] = defaultdict(set)
    try:
        # A key is the library's path and the number of one source file: `stage/lib/librocblas.so.5.2#17`.
        for key, entries in unpacker.unpack()["toc"].items():
            found[PurePosixPath(key.partition("#")[0]).name].update(map(without_features, entries))
    except (msgpack.UnpackException, AttributeError, LookupError, TypeError, ValueError):
        raise UnreadableError("its table of contents is cut short or corrupt") from None
    return dict(found)
