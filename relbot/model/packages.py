"""The files of a release, which pip installs. Each has a role."""

import re
from pathlib import Path
from typing import Literal, Self

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from relbot import disk
from relbot.model.record import FileName, Record, Sha256

MAX_FILE_BYTES = (2 << 30) - 1  # the largest asset that GitHub takes

# relbot's own packages. Each has a local version, which no public index can offer.
OWN_PREFIX = "relbot-"
RUNTIME_PROJECT = "relbot-rocm-runtime"
KERNELS_PROJECT = "relbot-rocblas-kernels"
SETTINGS_PROJECT = "relbot-settings"
GUARD_PROJECT = "relbot-guard"  # what `relbot install` adds to a release whose settings do not protect it
LINKS_PROJECT = "relbot-links"  # requires by address what a release installs and does not hold, such as ROCm
_AMD_PROJECT = re.compile(r"rocm|rocm-(sdk|profiler|bootstrap).*|amd-.*-device-.*")

Role = Literal[
    "main",  # torch, torchvision or torchaudio
    "extra",  # another project that is built against torch
    "published",  # an extra's own wheel, which stays at its address
    "settings",  # what the release sets when Python starts
    "kernels",  # rocBLAS's kernel files, for a ROCm that lacks them
    "rocm",  # a part of the ROCm that comes with the wheels
    "rocm-devel",  # published with that ROCm for later builds, and never installed
    "prebuilt",  # somebody else's torch, which the companions were built against
]


class Package(Record):
    """A wheel, or the source archive that AMD's `rocm` is."""

    name: FileName
    project: FileName
    version: str
    size: int
    sha256: Sha256
    role: Role
    requires_python: str = ""
    url: str = ""  # where it is served already; empty for a file in the build folder
    release: str = ""  # the tag of the runtime's release, if that holds the file
    origin: str = ""  # AMD's address of a file that the hosted job is to copy into that release
    tail_sha256: Sha256 | None = None  # of the end of a file that AMD serves, by which a change shows
    metadata_sha256: Sha256 | None = None  # in a catalogue: of the sidecar at `url` + ".metadata"

    @classmethod
    def of(cls, path: Path, role: Role, url: str = "") -> Self:
        """Describes a file by its name, as installers do."""
        parse = parse_wheel_filename if path.suffix == ".whl" else parse_sdist_filename
        project, version = parse(path.name)[:2]
        return cls(
            name=path.name,
            project=project,
            version=str(version),
            size=path.stat().st_size,
            sha256=disk.sha256(path),
            role=role,
            url=url,
        )

    @property
    def pin(self) -> str:
        return f"{self.project}=={self.version}"

    @property
    def link(self) -> str:
        """The address with its hash. `${` is escaped, or pip would put a variable's value there."""
        return f"{self.url.partition('#')[0].replace('${', '%24%7B')}#sha256={self.sha256}"

    @property
    def is_own(self) -> bool:
        """Whether relbot made it, and neither an upstream project's build nor AMD."""
        return canonicalize_name(self.project).startswith(OWN_PREFIX)

    @property
    def is_rocm(self) -> bool:
        return self.role in ("rocm", "rocm-devel")


def project_of(requirement: str) -> str | None:
    """Names the project of a requirement. None if the text is no requirement."""
    try:
        return canonicalize_name(Requirement(requirement).name)
    except InvalidRequirement:
        return None


def is_amd_project(project: str) -> bool:
    """Whether AMD's index alone may supply `project`. Elsewhere the name may be a stranger's."""
    return bool(_AMD_PROJECT.fullmatch(canonicalize_name(project)))
