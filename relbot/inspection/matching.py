"""Whether wheels make a set: complete, for one Python and one ROCm, and admitting each other."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import permutations

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from relbot.inspection.findings import Identity, InspectedWheel, Problem

_CPYTHON = re.compile(r"cp3(\d+)")
_ROCM = re.compile(r"rocm(\d+\.\d+)")


def missing(wheels: Sequence[InspectedWheel], expected: Collection[str]) -> Iterator[Problem]:
    # An unreadable wheel is reported as that, not as absent too.
    present = {wheel.project or canonicalize_name(wheel.path.name.partition("-")[0]) for wheel in wheels}
    if absent := [name for name in expected if canonicalize_name(name) not in present]:
        yield Problem("incomplete-set", f"The set is incomplete: it has no wheel of {' or '.join(absent)}.")


def conflicts(wheels: Sequence[InspectedWheel]) -> Iterator[Problem]:
    """Finds wheels that do not fit each other. They come torch first, and the later one is at fault."""
    known = [(index, wheel, wheel.identity) for index, wheel in enumerate(wheels) if wheel.identity]
    for (index, wheel, one), (other_index, _, other) in permutations(known, 2):
        culprit = wheels[max(index, other_index)].path
        for requirement in applicable(one):
            named = canonicalize_name(requirement.name) == other.project
            if named and not requirement.specifier.contains(other.version, prereleases=True):
                message = (
                    f"{wheel.path.name} requires {requirement}, but the set has {other.project} "
                    f"{other.version}. An installer would refuse the set, or replace that wheel."
                )
                yield Problem("requirement-conflict", message, culprit)
        if index > other_index and (difference := _difference(one, other)):
            message = f"{one.project} and {other.project} are built for different {difference}."
            yield Problem("mixed-set", message, culprit)


def applicable(identity: Identity) -> Iterator[Requirement]:
    """Returns the requirements that hold, with no extra, on the Python and system that the wheel is for."""
    environment = {"extra": ""}
    if minors := _pythons(identity):
        environment |= {"python_version": f"3.{min(minors)}", "python_full_version": f"3.{min(minors)}.0"}
    if systems := _systems(identity):
        windows = systems == {"win"}
        environment["sys_platform"] = "win32" if windows else "linux"
        environment["platform_system"] = "Windows" if windows else "Linux"
    for requirement in identity.requires:
        try:
            if not requirement.marker or requirement.marker.evaluate(environment):
                yield requirement
        except (KeyError, ValueError):  # a marker that cannot be evaluated; the installer will say so
            yield requirement


def _difference(one: Identity, other: Identity) -> str:
    for what, facet in (("Pythons", _pythons), ("operating systems", _systems), ("ROCm versions", _rocm)):
        if facet(one) and facet(other) and facet(one).isdisjoint(facet(other)):
            return what
    return ""


def _pythons(identity: Identity) -> set[str]:
    """Returns the minor versions of Python that the wheel is for; none if it serves many."""
    return {match[1] for tag in identity.tags if (match := _CPYTHON.match(tag.abi))}


def _systems(identity: Identity) -> set[str]:
    platforms = {tag.platform for tag in identity.tags} - {"any"}
    return {"linux" if "linux" in platform else platform[:3] for platform in platforms}


def _rocm(identity: Identity) -> set[str]:
    return set(_ROCM.findall(identity.version.local or ""))
