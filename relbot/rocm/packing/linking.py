"""Follows what libraries link to, and makes copies of them find each other. patchelf does the editing."""

import re
import shutil
import struct
import sysconfig
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from relbot import disk, process
from relbot.errors import BuildError
from relbot.inspection.findings import Binary
from relbot.inspection.knowledge import knowledge
from relbot.inspection.reading import read_binary


@dataclass(frozen=True)
class Library:
    path: Path
    binary: Binary


def read(path: Path) -> Library | None:
    """None for a file that is no library or program for this machine."""
    binary = read_binary(path)
    return Library(path, binary) if binary else None


def dependencies(
    roots: Iterable[Library], env: Mapping[str, str], is_provided: Callable[[str], bool]
) -> dict[str, Library]:
    """All that `roots` link to, directly or not, by name; but not what is provided, or on every machine."""
    found: dict[str, Library] = {}
    waiting: list[tuple[Library, dict[str, str]]] = [(root, {}) for root in roots]
    while waiting:
        user, places = waiting.pop()
        for name in user.binary.needed:
            if name in found or is_provided(name) or knowledge().is_system(name) or "libpython" in name:
                continue
            places = places or _where_the_loader_looks(user.path, env)
            if name not in places or not (library := read(Path(places[name]).resolve())):
                raise BuildError(
                    f"{user.path.name} links to {name}, which this machine does not have.",
                    "Install the package that holds it, or add its folder to LD_LIBRARY_PATH.",
                )
            found[name] = library
            waiting.append((library, places))
    return found


def private_name(name: str, library: Library) -> str:
    """A name for a copy that cannot be taken for the system's library, nor for another package's copy."""
    stem, dot, rest = name.partition(".so")
    return f"{stem}-{disk.sha256(library.path)[:8]}{dot}{rest}"


def relink(
    path: Path, binary: Binary, names: Mapping[str, str], search: Sequence[str], soname: str = ""
) -> None:
    """Has the file at `path` link to libraries by their new `names`, and look for them in `search` alone."""
    edits = [word for old in binary.needed if old in names for word in ("--replace-needed", old, names[old])]
    if soname and soname != binary.soname:
        edits += ["--set-soname", soname]
    if edits:
        _patchelf(path, *edits)
    # RPATH wins over LD_LIBRARY_PATH, where a user may have another ROCm. RUNPATH does not.
    if search:
        _patchelf(path, "--force-rpath", "--set-rpath", ":".join(search))
    elif binary.search_paths:
        _patchelf(path, "--remove-rpath")


def forwarder(name: str) -> bytes:
    """A library with nothing in it but a link to `name` beside it. It stands in for a symbolic link."""
    strings = b"\0$ORIGIN\0" + name.encode() + b"\0"
    dynamic = 64 + 3 * 56  # after the header and the three segments
    symbols = dynamic + 7 * 16
    names = symbols + 24
    size = names + len(strings)
    load, dynamic_segment, stack, read_write = 1, 2, 0x6474E551, 6
    segments = [(load, 0, size, 4096), (dynamic_segment, dynamic, symbols - dynamic, 8), (stack, 0, 0, 16)]
    # DT_NEEDED, DT_RPATH, DT_STRTAB, DT_STRSZ, DT_SYMTAB, DT_SYMENT and the end.
    tags = [(1, 9), (15, 1), (5, names), (10, len(strings)), (6, symbols), (11, 24), (0, 0)]
    return b"".join(
        [
            struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, 0, 0, 64, 56, 3, 64, 0, 0),
            *(struct.pack("<II6Q", kind, read_write, at, at, at, n, n, to) for kind, at, n, to in segments),
            *(struct.pack("<QQ", *tag) for tag in tags),
            bytes(24),
            strings,
        ]
    )


def _where_the_loader_looks(path: Path, env: Mapping[str, str]) -> dict[str, str]:
    listing = process.run(["ldd", path], env=env, timeout=300).stdout
    return dict(re.findall(r"^\s*(\S+) => (/.*) \(0x", listing, re.MULTILINE))


def _patchelf(path: Path, *arguments: str) -> None:
    # relbot's own: a system's may be 0.18 or older, which damages some of ROCm's libraries.
    program = shutil.which("patchelf", path=sysconfig.get_path("scripts")) or "patchelf"
    if not (result := process.run([program, *arguments, path], timeout=900)).ok:
        raise BuildError(
            f"patchelf cannot edit {path.name}: {result.stderr.strip()}", "Check the free disk and memory."
        )
