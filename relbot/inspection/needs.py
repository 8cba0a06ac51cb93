"""Works out what the binaries of a set of wheels need from the machine."""

import re
from collections.abc import Iterable, Iterator, Sequence

from packaging.version import Version

from relbot.inspection.findings import Binary, InspectedWheel, Problem
from relbot.inspection.knowledge import knowledge
from relbot.model.manifest import Requirements
from relbot.model.names import TORCH

_RELATIVE_TO_ITSELF = ("$ORIGIN", "${ORIGIN}")
_MANYLINUX = re.compile(r"manylinux_(\d{1,3})_(\d{1,3})_")


def requirements(wheels: Sequence[InspectedWheel]) -> Requirements:
    binaries = [binary for wheel in wheels for binary in wheel.binaries]
    bundled = {name.lower() for binary in binaries for name in (binary.name, binary.soname)}
    needed = {name for binary in binaries for name in binary.needed if name.lower() not in bundled}
    outside = [name for name in sorted(needed) if not knowledge().is_system(name)]
    if all(wheel.project != TORCH for wheel in wheels):
        outside = [name for name in outside if not knowledge().is_torch(name)]
    paths = {path for binary in binaries for path in binary.search_paths}
    return Requirements(
        glibc=_floor("GLIBC", binaries),
        glibcxx=_floor("GLIBCXX", binaries),
        rocm_libraries=tuple(name for name in outside if knowledge().is_rocm(name)),
        other_libraries=tuple(name for name in outside if not knowledge().is_rocm(name)),
        search_paths=tuple(
            sorted(path for path in paths if path and not path.startswith(_RELATIVE_TO_ITSELF))
        ),
    )


def false_promises(wheel: InspectedWheel) -> Iterator[Problem]:
    """Finds a manylinux tag that promises an older glibc than the wheel needs. Installers trust the tag."""
    tags = wheel.identity.tags if wheel.identity else ()
    promised = [
        Version(".".join(match.groups())) for tag in tags if (match := _MANYLINUX.match(tag.platform))
    ]
    floor = _floor("GLIBC", wheel.binaries)
    if promised and floor and Version(floor) > min(promised):
        message = f"{wheel.path.name}: its tag promises glibc {min(promised)}, but it needs {floor}."
        yield Problem("wrong-platform-tag", message, wheel.path)


def notes(wheel: InspectedWheel) -> Iterator[str]:
    for binary in wheel.binaries:
        if binary.executable_stack and ".so" in binary.name:
            yield f"{wheel.path.name}: {binary.path} wants an executable stack, which glibc 2.41 refuses."


def _floor(library: str, binaries: Iterable[Binary]) -> str | None:
    implied = knowledge().implied_versions
    names = {implied.get(name, name) for binary in binaries for name in binary.symbol_versions}
    numbered = re.compile(rf"{library}_(\d{{1,4}}(?:\.\d{{1,4}})+)", re.ASCII)
    return max((match[1] for name in names if (match := numbered.fullmatch(name))), key=Version, default=None)
