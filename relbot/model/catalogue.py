"""The published builds as a downloader needs them. `catalogue.json` at the site's root holds this."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Annotated, Literal

from packaging.utils import (
    InvalidSdistFilename,
    InvalidWheelFilename,
    parse_sdist_filename,
    parse_wheel_filename,
)
from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, StringConstraints, ValidationError

from relbot.errors import CheckError
from relbot.model.manifest import Artifact, Manifest, Requirements
from relbot.model.names import MAIN_PROJECTS, TORCH, BuildKey
from relbot.model.record import FileName, Record, Sha256, Stored
from relbot.model.runtime import KERNELS_PROJECT, SETTINGS_PROJECT, LibraryGap, Package

CATALOGUE_FILE = "catalogue.json"
NO_REASON = "The maintainer withdrew this build."

# These end up in commands, links and pip's files, so their shape is checked once, here.
Address = Annotated[str, StringConstraints(pattern=r"^(https?://|file:/)[!-~]*$", max_length=2000)]
Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=200)]
Value = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f\x7f]*$", max_length=1000)]
VersionText = Annotated[str, StringConstraints(max_length=200), AfterValidator(lambda v: str(Version(v)))]
_PUBLIC_ADDRESS = re.compile(r"https?://[^/@\s]+/[!-~]*")


class File(Record):
    name: FileName
    url: Address
    size: int
    sha256: Sha256


class Wheel(File):
    """A file for pip. All are wheels except AMD's `rocm`, which is a source archive."""

    project: Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9-]*$")]
    version: VersionText
    requires_python: str = ""
    metadata_sha256: Sha256 | None = None  # of the sidecar at `url` + ".metadata"; None without one

    @property
    def pin(self) -> str:
        return f"{self.project}=={self.version}"

    @property
    def link(self) -> str:
        """The address with its hash. pip would put a variable's value in place of `${NAME}`."""
        return f"{self.url.partition('#')[0].replace('${', '%24%7B')}#sha256={self.sha256}"


class PrebuiltTorch(Record):
    """Somebody else's torch, which a release of companions was built against."""

    name: FileName
    version: VersionText
    sha256: Sha256
    url: Address | None = None  # None if it has no address that others can read


class Sdk(Record):
    """ROCm as pip packages. Only `index` may serve them: elsewhere their names are placeholders."""

    version: VersionText
    index: Address


class ShippedRuntime(Record):
    """The ROCm that is installed with a build: see `model.runtime.Runtime`."""

    kind: Literal["wheel", "sdk", "sdk-copy"]
    rocm: VersionText
    packages: tuple[Wheel, ...]
    tag: str = ""  # of the release that holds the packages; empty if AMD serves them


class Build(Record):
    """One published release."""

    tag: FileName
    key: BuildKey
    revision: int
    url: Address
    built_at: datetime
    wheels: tuple[Wheel, ...]
    kernels: File | None = None
    given_torch: PrebuiltTorch | None = None
    sdk: Sdk | None = None
    runtime: ShippedRuntime | None = None
    support: tuple[Wheel, ...] = ()  # the wheels of the kernels and of the recipe's variables
    library_gaps: tuple[LibraryGap, ...] = ()
    requirements: Requirements = Requirements()
    cards: tuple[str, ...] = ()
    runtime_env: dict[Variable, Value] = {}
    official_wheel: str = ""
    tested_on: str | None = None  # the card; None if nothing ran on a GPU
    tested_arch: str | None = None
    tested_kernel: str | None = None
    notes: tuple[str, ...] = ()
    later_notes: tuple[str, ...] = ()  # those of `notes` that were added after publishing
    failed_checks: tuple[str, ...] = ()
    flaky_checks: tuple[str, ...] = ()  # passed only when run again
    rehearsal: bool = False
    yanked: str | None = None  # the reason

    @property
    def main_wheels(self) -> tuple[Wheel, ...]:
        return tuple(wheel for wheel in self.wheels if wheel.project in MAIN_PROJECTS)

    @property
    def extra_wheels(self) -> tuple[Wheel, ...]:
        return tuple(wheel for wheel in self.wheels if wheel.project not in MAIN_PROJECTS)

    @property
    def runtime_packages(self) -> tuple[Wheel, ...]:
        return self.runtime.packages if self.runtime else ()

    @property
    def packages(self) -> tuple[Wheel, ...]:
        """Every file that an installation takes, extras apart."""
        given = self.given_torch
        theirs = (Wheel(**given.to_data(), project=TORCH, size=0),) if given and given.url else ()
        return (*theirs, *self.main_wheels, *self.support, *self.runtime_packages)

    @property
    def brings_rocm(self) -> bool:
        """Whether the machine needs no ROCm of its own."""
        return bool(self.runtime or self.sdk)

    # Releases of relbot 0.1 have no packages for the next three, so installing them takes more steps.

    @property
    def unpackaged_sdk(self) -> Sdk | None:
        return None if self.runtime else self.sdk

    @property
    def unpackaged_kernels(self) -> File | None:
        return None if any(wheel.project == KERNELS_PROJECT for wheel in self.support) else self.kernels

    @property
    def unpackaged_variables(self) -> dict[str, str]:
        return {} if any(wheel.project == SETTINGS_PROJECT for wheel in self.support) else self.runtime_env

    @property
    def installs_in_one_line(self) -> bool:
        return not (self.unpackaged_sdk or self.unpackaged_kernels or self.unpackaged_variables)

    @property
    def versions(self) -> dict[str, str]:
        given = {TORCH: self.given_torch.version} if self.given_torch else {}
        return given | {wheel.project: wheel.version for wheel in self.wheels}

    @property
    def self_contained(self) -> bool:
        """False for companions whose torch the user must already have."""
        return self.given_torch is None or self.given_torch.url is not None

    def with_later_notes(self, later: tuple[str, ...]) -> "Build":
        original = (note for note in self.notes if note not in self.later_notes)
        return self.model_copy(update={"notes": (*later, *original), "later_notes": later})

    @property
    def sdk_requirement(self) -> str:
        extras = ",".join(["libraries", *(f"device-{gpu}" for gpu in self.key.gpus)])
        return f"rocm[{extras}]=={self.sdk.version}" if self.sdk else ""

    @classmethod
    def from_manifest(cls, manifest: Manifest, url: str, asset_url: Callable[[str, str], str]) -> "Build":
        """`asset_url` takes a release's tag and a file's name."""
        plan, verification, tag = manifest.plan, manifest.verification, str(manifest.plan.tag)
        checks = verification.checks if verification else ()
        archive = next((artifact for artifact in manifest.artifacts if artifact.kind == "kernels"), None)
        try:
            return cls(
                tag=tag,
                key=plan.key,
                revision=plan.revision,
                url=url,
                built_at=manifest.built_at,
                wheels=tuple(_wheel(wheel, asset_url(tag, wheel.name)) for wheel in manifest.wheels),
                kernels=File(**archive.to_data(), url=asset_url(tag, archive.name)) if archive else None,
                given_torch=_given_torch(manifest),
                sdk=_sdk(manifest),
                runtime=_runtime(manifest, asset_url),
                support=tuple(_wheel(wheel, asset_url(tag, wheel.name)) for wheel in manifest.support),
                library_gaps=manifest.library_gaps,
                requirements=manifest.requirements or Requirements(),
                cards=plan.advice.cards,
                runtime_env=plan.advice.runtime_env,
                official_wheel=plan.advice.official_wheel,
                tested_on=verification.card if verification else None,
                tested_arch=verification.card_arch if verification else None,
                tested_kernel=verification.kernel if verification else None,
                notes=tuple(note.text for note in plan.advice.notes),
                failed_checks=tuple(check.title for check in checks if check.outcome == "failed"),
                flaky_checks=tuple(check.title for check in checks if check.flaky),
                rehearsal=plan.rehearsal,
            )
        except ValidationError as invalid:
            first = invalid.errors()[0]
            fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except (InvalidWheelFilename, InvalidSdistFilename, InvalidVersion) as invalid:
            fault = str(invalid)
        raise CheckError(f"The manifest of {plan.tag} is not usable: {fault}.", "Build it again.")


class Unreadable(Record):
    """A published release that is missing from `builds`."""

    tag: FileName
    url: Address
    reason: str


class Catalogue(Stored):
    marker: str = ""  # changes whenever any file of the site does
    relbot: str = ""  # the version that read the manifests
    repository: Address
    issues: Address | None = None  # where to report a problem; a folder store has no such place
    builds: tuple[Build, ...] = ()  # newest first
    unreadable: tuple[Unreadable, ...] = ()

    @classmethod
    def size_limit(cls) -> int:
        return 128 << 20


def newness(key: BuildKey, revision: int) -> tuple[Version, Version, int, Version]:
    """Sorts builds from oldest to newest."""
    return Version(key.torch), Version(key.rocm or "0"), revision, Version(key.python)


def replacement(build: Build, builds: Iterable[Build]) -> Build | None:
    """The standing build that a user of `build` should take: for the same GPUs, Python and system.

    Best is one that needs no other ROCm on the machine, then a later revision, then the newest.
    """
    key = build.key
    fitting = (
        other
        for other in builds
        if other.yanked is None
        and other.tag != build.tag
        and set(key.archs) <= set(other.key.archs)
        and (other.key.python, other.key.os) == (key.python, key.os)
        and (key.preview or not other.key.preview)
    )

    def rank(other: Build) -> tuple[bool, bool, tuple[Version, Version, int, Version]]:
        runs = other.brings_rocm or (other.key.rocm == key.rocm and not build.brings_rocm)
        revises = other.key == key and other.revision > build.revision
        return runs, revises, newness(other.key, other.revision)

    return max(fitting, key=rank, default=None)


def _wheel(file: Artifact | Package, url: str) -> Wheel:
    # Installers go by the file's name, so the catalogue does too.
    source_archive = isinstance(file, Package) and not file.name.endswith(".whl")
    project, version = (parse_sdist_filename if source_archive else parse_wheel_filename)(file.name)[:2]
    return Wheel(**file.to_data() | {"project": project, "version": str(version), "url": url})


def _runtime(manifest: Manifest, asset_url: Callable[[str, str], str]) -> ShippedRuntime | None:
    if (runtime := manifest.runtime) is None:
        return None
    # A recorded address into the store would be out of date once the store has moved.
    packages = tuple(
        _wheel(package, asset_url(runtime.tag, package.name) if runtime.tag else package.url)
        for package in runtime.packages
    )
    return ShippedRuntime(kind=runtime.kind, rocm=runtime.rocm, packages=packages, tag=runtime.tag)


def _given_torch(manifest: Manifest) -> PrebuiltTorch | None:
    given = next((p.prebuilt for p in manifest.plan.projects if p.name == TORCH), None)
    if given is None:
        return None
    url = given.url.partition("#")[0] if _PUBLIC_ADDRESS.fullmatch(given.url) else None
    version = str(parse_wheel_filename(given.name)[1])
    return PrebuiltTorch(name=given.name, version=version, sha256=given.sha256, url=url)


def _sdk(manifest: Manifest) -> Sdk | None:
    toolchain = manifest.plan.toolchain
    if toolchain.kind != "pip" or manifest.plan.key.rocm is None:
        return None
    return Sdk(version=manifest.toolchain.rocm or toolchain.rocm or "", index=toolchain.index or "")
