"""Reads what a package index lists for a project."""

from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from relbot import net
from relbot.errors import RemoteError
from relbot.upstream import cache

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

LISTING_MAX_AGE = 600  # seconds


@dataclass(frozen=True)
class ListedVersion:
    pythons: tuple[str, ...]  # those with a wheel of their own
    wheel_url: str | None  # any one wheel, for its metadata
    uploaded: date | None
    yanked: bool


def list_versions(
    index: str | None, project: str, max_age: float = LISTING_MAX_AGE
) -> dict[Version, ListedVersion]:
    """Lists the project's final releases. Empty if the index answers that it has no such project."""
    rows = cache.remember(("listing", index or "", project), lambda: _summarise(index, project), max_age)
    return {
        Version(version): ListedVersion(tuple(pythons), url, date.fromisoformat(day) if day else None, yanked)
        for version, pythons, url, day, yanked in rows
    }


def _summarise(index: str | None, project: str) -> list[Any]:
    by_version: dict[str, list[DistributionPackage]] = {}
    for file in list_files(index, project):
        try:
            version = Version(file.version or "")
        except InvalidVersion:
            continue
        if not version.is_prerelease:
            by_version.setdefault(version.public, []).append(file)
    return [_summary(version, files) for version, files in by_version.items()]


def _summary(version: str, files: "list[DistributionPackage]") -> list[Any]:
    wheels = [file for file in files if file.package_type == "wheel"]
    wheels = [file for file in wheels if "linux" in file.filename and "x86_64" in file.filename] or wheels
    tags = {file.filename.split("-")[-3] for file in wheels}
    minors = sorted(int(tag[3:]) for tag in tags if tag.startswith("cp3") and tag[3:].isdigit())
    uploaded = min((file.upload_time.date().isoformat() for file in files if file.upload_time), default=None)
    url = wheels[0].url if wheels else None
    return [version, [f"3.{minor}" for minor in minors], url, uploaded, all(file.is_yanked for file in files)]


def lacks_project(index: str, project: str) -> bool:
    """Whether the index's front page can be read, lists projects, and leaves this one out."""
    import pypi_simple

    try:
        listed = pypi_simple.IndexPage.from_html(net.read(index.rstrip("/") + "/")).projects
    except RemoteError:
        return False
    return bool(listed) and project not in {str(canonicalize_name(name.strip("/"))) for name in listed}


def list_files(index: str | None, project: str) -> "list[DistributionPackage]":
    """Lists every file on the project's page. Empty if the index answers that it has no such project."""
    import pypi_simple

    address = (index or pypi_simple.PYPI_SIMPLE_ENDPOINT).rstrip("/") + "/"
    try:
        if address.startswith("file:"):
            page = f"{address}{project}/index.html"
            return pypi_simple.ProjectPage.from_html(project, net.read(page), page).packages
        with net.session() as client:
            return (
                pypi_simple.PyPISimple(address, session=client)
                .get_project_page(project, net.TIMEOUT)
                .packages
            )
    except (pypi_simple.NoSuchProjectError, net.NotFoundError):
        return []
    except OSError as problem:
        raise net.unreachable(f"{address}{project}/", problem) from problem
    except (ValueError, pypi_simple.UnsupportedRepoVersionError) as problem:
        raise RemoteError(f"{address} is not a package index.", "Check the address.") from problem
