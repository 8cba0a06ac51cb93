"""Works out the manylinux tag that binaries earn, and the systems on which they run."""

import platform
import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from packaging.version import Version
from ruamel.yaml import YAML

from relbot.inspection.findings import Binary
from relbot.inspection.knowledge import knowledge
from relbot.yamlfile import Section

_PROMISE = re.compile(r"[-.]manylinux_(\d{1,3})_(\d{1,3})_(?=[^-]*$)")


class System(Section):
    family: str
    release: str = ""  # empty for a rolling one
    glibc: str
    glibcxx: str
    common: bool = False

    @property
    def name(self) -> str:
        return f"{self.family} {self.release}".strip()


class Table(Section):
    policies: dict[str, dict[str, str]]
    systems: tuple[System, ...]
    image: str


@cache
def table() -> Table:
    return Table.model_validate(YAML(typ="safe").load(Path(__file__).with_suffix(".yml")))


def newest(versions: Iterable[str | None]) -> str | None:
    return max(filter(None, versions), key=Version, default=None)


def symbol_floor(library: str, binaries: Iterable[Binary]) -> str | None:
    """Finds the newest symbol version of `library`, such as GLIBC, that the binaries ask for."""
    implied = knowledge().implied_versions
    names = {name for binary in binaries for name in binary.symbol_versions}
    names |= {implied[name] for name in names if name in implied}
    numbered = re.compile(rf"{library}_(\d{{1,4}}(?:\.\d{{1,4}})+)", re.ASCII)
    return newest(match[1] for name in names if (match := numbered.fullmatch(name)))


def promised(wheel_name: str) -> str | None:
    """Reads the oldest glibc on which installers take a wheel. None if its name sets no limit."""
    return min((".".join(found) for found in _PROMISE.findall(wheel_name)), key=Version, default=None)


def own_glibc() -> str | None:
    library, version = platform.libc_ver()
    return ".".join(version.split(".")[:2]) if library == "glibc" else None


def earned(binaries: Collection[Binary], built_on: str) -> str:
    """Finds the oldest glibc whose systems run the binaries, which were linked on the glibc `built_on`.

    A tag can name only a glibc, so a need for a newer libstdc++ raises it too. It never rises above
    `built_on` for that, or the machine that made the wheel could not install it.
    """
    glibc = symbol_floor("GLIBC", binaries)
    needs = {library: symbol_floor(library, binaries) for library in ("GLIBCXX", "CXXABI", "GCC")}
    for level, limits in table().policies.items():
        within = all(Version(needs[library] or "0") <= Version(limits[library]) for library in limits)
        if within and Version(glibc or "0") <= Version(level) <= Version(built_on):
            return level
    return newest([glibc, built_on]) or built_on


def platform_tag(binaries: Collection[Binary], floors: Iterable[str | None] = ()) -> str:
    """Names the platform of binaries that this machine linked, and that also need the glibc `floors`."""
    if not (built_on := own_glibc()):
        return f"linux_{platform.machine()}"
    glibc = Version(newest([earned(binaries, built_on), *floors]) or built_on)
    return f"manylinux_{glibc.major}_{glibc.minor}_{platform.machine()}"


@cache
def runs_on(system: System, glibc: str, glibcxx: str | None = None) -> bool:
    return Version(system.glibc) >= Version(glibc) and Version(system.glibcxx) >= Version(glibcxx or "0")


def shut_out(built_on: str) -> list[str]:
    """Names the common systems that are older than a machine with this glibc."""
    return [system.name for system in table().systems if system.common and not runs_on(system, built_on)]


def warning(systems: str) -> str:
    """Tells a maintainer what this machine's age means for the users of `systems`."""
    return (
        f"Wheels that are built on this system may not install on {systems}, since those are older. "
        f"To serve them, give the target 'toolchain: pip' and 'image: {table().image}', which needs Docker."
    )
