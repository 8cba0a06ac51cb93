"""Reads a wheel's METADATA, and checks that it agrees with the wheel's name."""

from collections.abc import Iterator
from pathlib import Path

from packaging.metadata import RawMetadata
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from relbot import wheelfile
from relbot.errors import UsageError
from relbot.inspection.archive import Archive, open_archive
from relbot.inspection.findings import Identity, UnreadableError


def read_identity(path: Path) -> Identity:
    """Reads the name, version, tags and requirements of a wheel that is used without being inspected."""
    try:
        with open_archive(path) as archive:
            return identify(path, archive, dist_info(archive))
    except UnreadableError as problem:
        raise UsageError(f"{path} cannot be read: {problem}.", "Download or build it again.") from None


def dist_info(archive: Archive) -> str:
    tops = {name.partition("/")[0] for name in archive.files if "/" in name}
    folders = [top for top in tops if top.endswith(".dist-info")]
    if len(folders) != 1:
        raise UnreadableError(f"it has {len(folders)} .dist-info folders, and a wheel has one")
    if f"{folders[0]}/METADATA" not in archive.files:
        raise UnreadableError("it has no METADATA")
    return folders[0]


def identify(path: Path, archive: Archive, folder: str) -> Identity:
    """Identifies a wheel by its file name, as installers do, or by METADATA if that name is invalid."""
    fields = _fields(archive, folder)
    try:
        requires = tuple(map(Requirement, fields.get("requires_dist", ())))
    except (InvalidRequirement, RecursionError) as problem:
        raise UnreadableError(
            f"METADATA has an invalid requirement: {str(problem).splitlines()[0]}"
        ) from None
    python = " ".join(fields.get("requires_python", "").split())
    try:
        project, version, _, tags = parse_wheel_filename(path.name)
    except ValueError:
        if not (stated := _version(fields.get("version", ""))):
            raise UnreadableError("neither its name nor its METADATA gives a valid version") from None
        return Identity(canonicalize_name(fields.get("name", "")), stated, frozenset(), requires, python)
    return Identity(project, version, tags, requires, python)


def disagreements(identity: Identity, archive: Archive, folder: str) -> Iterator[tuple[str, str]]:
    """Yields a problem's id and message for each way in which the wheel's name and metadata disagree."""
    if not identity.tags:
        form = f"{identity.project.replace('-', '_')}-{identity.version}-PYTHON-ABI-PLATFORM.whl"
        yield "invalid-wheel-name", f"installers refuse this file name. Its form must be {form}."
    fields = _fields(archive, folder)
    name, _, version = folder.removesuffix(".dist-info").rpartition("-")
    claims = {"METADATA": (fields.get("name", ""), fields.get("version", "")), folder: (name, version)}
    for where, (name, version) in claims.items():
        if (canonicalize_name(name), _version(version)) != (identity.project, identity.version):
            yield (
                "metadata-mismatch",
                f"it is named {identity.project} {identity.version}, but {where} says {name} {version}. "
                "Set the version at build time: renaming a wheel is not enough.",
            )
            break
    if f"{folder}/WHEEL" not in archive.files:
        yield "metadata-mismatch", f"{folder}/WHEEL is missing, so installers refuse it."


def _fields(archive: Archive, folder: str) -> RawMetadata:
    content = archive.text(f"{folder}/METADATA")
    try:
        return wheelfile.parse_metadata(content)
    except ValueError as problem:
        raise UnreadableError(str(problem)) from None


def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except ValueError:
        return None
