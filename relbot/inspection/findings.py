"""Defines the records of what an inspection finds."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from packaging.requirements import Requirement
from packaging.tags import Tag
from packaging.version import Version

from relbot.model.manifest import Requirements

Bundle = frozenset[str]  # the targets that one source file was compiled for, such as gfx906:xnack-


class UnreadableError(Exception):
    """Truncated, corrupt or absurdly sized input. The message is a clause that says what is wrong."""


@dataclass(frozen=True)
class Problem:
    id: str
    message: str
    wheel: Path | None = None  # None: the set as a whole is at fault


@dataclass(frozen=True)
class Binary:
    """A shared library or program for the host."""

    path: str
    bundles: tuple[Bundle, ...] = ()
    split: bool = False  # AMD has moved its GPU code to a device wheel
    soname: str = ""
    needed: tuple[str, ...] = ()
    search_paths: tuple[str, ...] = ()
    symbol_versions: frozenset[str] = frozenset()
    executable_stack: bool = False

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def targets(self) -> dict[str, int]:
        """The number of bundles that hold each target."""
        return dict(sorted(Counter(target for bundle in self.bundles for target in bundle).items()))

    @property
    def archs(self) -> frozenset[str]:
        return frozenset(map(without_features, self.targets))


@dataclass(frozen=True)
class Identity:
    project: str  # in canonical form
    version: Version
    tags: frozenset[Tag] = frozenset()
    requires: tuple[Requirement, ...] = ()
    requires_python: str = ""


@dataclass(frozen=True)
class InspectedWheel:
    path: Path
    identity: Identity | None = None  # None if it cannot be read
    binaries: tuple[Binary, ...] = ()
    kernel_packs: Mapping[str, str] = field(default_factory=dict)  # of a device wheel: path -> GPU
    archs: tuple[str, ...] = ()

    @property
    def project(self) -> str:
        return self.identity.project if self.identity else ""

    @property
    def split(self) -> bool:
        return any(binary.split for binary in self.binaries)


@dataclass(frozen=True)
class Inspection:
    files: tuple[InspectedWheel, ...]
    problems: tuple[Problem, ...]
    notes: tuple[str, ...]  # worth knowing, but no reason to refuse the wheels
    requirements: Requirements


def without_features(target: str) -> str:
    return target.partition(":")[0]
