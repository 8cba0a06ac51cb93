"""The published builds as a downloader needs them. `catalogue.json` at the site's root holds this."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, StringConstraints, ValidationError

from relbot.errors import CheckError
from relbot.model.manifest import Artifact, Manifest, Requirements
from relbot.model.names import MAIN_PROJECTS, TORCH, BuildKey
from relbot.model.record import FileName, Record, Sha256, Stored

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
    project: Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9-]*$")]
    version: VersionText
    requires_python: str = ""
    metadata_sha256: Sha256 | None = None  # of the sidecar at `url` + ".metadata"; None without one

    @property
    def pin(self) -> str:
        return f"{self.project}=={self.version}"


class GivenTorch(Record):
    """Somebody else's torch, which a release of companions was built against."""

    name: FileName
    version: VersionText
    sha256: Sha256
    url: Address | None = None  # None if it has no address that others can read


class Sdk(Record):
    """ROCm as pip packages. Only `index` may serve them: elsewhere their names are placeholders."""

    version: VersionText
    index: Address


class Build(Record):
    tag: FileName
    key: BuildKey
    revision: int
    url: Address
    built_at: datetime
    wheels: tuple[Wheel, ...]
    kernels: File | None = None
    given_torch: GivenTorch | None = None
    sdk: Sdk | None = None
    requirements: Requirements = Requirements()
    cards: tuple[str, ...] = ()
    runtime_env: dict[Variable, Value] = {}
    official_wheel: str = ""
    tested_on: str | None = None  # the card; None if nothing ran on a GPU
    tested_arch: str | None = None
    tested_kernel: str | None = None
    notes: tuple[str, ...] = ()
    failed_checks: tuple[str, ...] = ()
    rehearsal: bool = False
    yanked: str | None = None  # the reason

    @property
    def main_wheels(self) -> tuple[Wheel, ...]:
        return tuple(wheel for wheel in self.wheels if wheel.project in MAIN_PROJECTS)

    @property
    def extra_wheels(self) -> tuple[Wheel, ...]:
        return tuple(wheel for wheel in self.wheels if wheel.project not in MAIN_PROJECTS)

    @property
    def versions(self) -> dict[str, str]:
        given = {TORCH: self.given_torch.version} if self.given_torch else {}
        return given | {wheel.project: wheel.version for wheel in self.wheels}

    @property
    def self_contained(self) -> bool:
        """False for companions whose torch the user must already have."""
        return self.given_torch is None or self.given_torch.url is not None

    @property
    def sdk_requirement(self) -> str:
        extras = ",".join(["libraries", *(f"device-{gpu}" for gpu in self.key.gpus)])
        return f"rocm[{extras}]=={self.sdk.version}" if self.sdk else ""

    @classmethod
    def from_manifest(cls, manifest: Manifest, url: str, asset_url: Callable[[str], str]) -> "Build":
        plan, verification = manifest.plan, manifest.verification
        checks = verification.checks if verification else ()
        archive = next((artifact for artifact in manifest.artifacts if artifact.kind == "kernels"), None)
        try:
            return cls(
                tag=str(plan.tag),
                key=plan.key,
                revision=plan.revision,
                url=url,
                built_at=manifest.built_at,
                wheels=tuple(_wheel(artifact, asset_url(artifact.name)) for artifact in manifest.wheels),
                kernels=File(**archive.to_data(), url=asset_url(archive.name)) if archive else None,
                given_torch=_given_torch(manifest),
                sdk=_sdk(manifest),
                requirements=manifest.requirements or Requirements(),
                cards=plan.advice.cards,
                runtime_env=plan.advice.runtime_env,
                official_wheel=plan.advice.official_wheel,
                tested_on=verification.card if verification else None,
                tested_arch=verification.card_arch if verification else None,
                tested_kernel=verification.kernel if verification else None,
                notes=tuple(note.text for note in plan.advice.notes),
                failed_checks=tuple(check.title for check in checks if check.outcome == "failed"),
                rehearsal=plan.rehearsal,
            )
        except ValidationError as invalid:
            first = invalid.errors()[0]
            fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except (InvalidWheelFilename, InvalidVersion) as invalid:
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


def _wheel(artifact: Artifact, url: str) -> Wheel:
    # Installers go by the file's name, so the catalogue does too.
    project, version, _, _ = parse_wheel_filename(artifact.name)
    return Wheel(**artifact.to_data() | {"project": project, "version": str(version), "url": url})


def _given_torch(manifest: Manifest) -> GivenTorch | None:
    given = next((p.given for p in manifest.plan.projects if p.name == TORCH), None)
    if given is None:
        return None
    url = given.url.partition("#")[0] if _PUBLIC_ADDRESS.fullmatch(given.url) else None
    version = str(parse_wheel_filename(given.name)[1])
    return GivenTorch(name=given.name, version=version, sha256=given.sha256, url=url)


def _sdk(manifest: Manifest) -> Sdk | None:
    toolchain = manifest.plan.toolchain
    if toolchain.kind != "pip" or manifest.plan.key.rocm is None:
        return None
    return Sdk(version=manifest.toolchain.rocm or toolchain.rocm or "", index=toolchain.index or "")
