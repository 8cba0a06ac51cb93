"""What one of AMD's indexes lists of ROCm's pip SDK."""

from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from relbot.errors import RemoteError
from relbot.model.names import OperatingSystem
from relbot.upstream import cache, index

NIGHTLY_INDEX = "https://nightly.repo.amd.com/rocm/whl-next/"
NIGHTLY_DAYS = 120  # for which AMD keeps a nightly

# `rocm` is a source archive whose extras name the rest.
SELECTOR, CORE, LIBRARIES, DEVEL = "rocm", "rocm-sdk-core", "rocm-sdk-libraries", "rocm-sdk-devel"
_ENDINGS = {"linux": "_x86_64.whl", "windows": "-win_amd64.whl"}


@dataclass(frozen=True)
class ListedFile:
    name: str
    url: str
    sha256: str | None  # AMD's pages usually give none


def device_project(gpu: str) -> str:
    """The package that holds every library's code for one GPU."""
    return f"rocm-sdk-device-{gpu}"


def runs_on(name: str, os: OperatingSystem) -> bool:
    """Whether a file of the SDK suits this operating system, and any Python."""
    if not name.endswith(".whl"):
        return True
    return "-py3-none-" in name and name.endswith((_ENDINGS[os], "-any.whl")) and "macosx" not in name


def list_files(address: str, project: str, os: OperatingSystem) -> dict[Version, ListedFile]:
    """The file of each version, nightlies included. Empty if the index has no such project."""
    rows = cache.remember(("sdk", address, project), lambda: _rows(address, project), index.LISTING_MAX_AGE)
    return {Version(version): ListedFile(*file) for version, *file in rows if runs_on(file[0], os)}


def _rows(address: str, project: str) -> list[list[str | None]]:
    try:
        files = index.list_files(address, project)
    except RemoteError:
        # A bucket answers 403 for a page that it lacks. Its front page tells that from a real refusal.
        if index.lacks_project(address, project):
            return []
        raise
    rows: list[list[str | None]] = []
    for file in sorted(files, key=lambda file: file.package_type == "wheel"):  # a wheel wins, as the later
        try:
            version = Version(file.version or "")
        except InvalidVersion:
            continue
        if version.major and not file.is_yanked:  # 0.x is a placeholder, not AMD's SDK
            rows.append([str(version), file.filename, file.url, file.digests.get("sha256")])
    return rows
