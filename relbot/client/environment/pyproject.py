"""Has uv or Poetry put a build into a project, and take it out again. Each also updates its lock file."""

import difflib
import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement

from relbot import console, disk
from relbot.client.environment.installed import InstalledRelease
from relbot.client.environment.projects import Project, read_settings, table
from relbot.environments import programs
from relbot.errors import UsageError
from relbot.model.names import BuildKey
from relbot.model.packages import Package
from relbot.model.receipt import EditedProject
from relbot.presentation.notes import project_entries
from relbot.startup.shipped.environment import OF_A_RELEASE, SUPPORT, normalised

# Poetry keeps one entry for a package in each group, so in the main one ours would replace the project's own.
_GROUP = "relbot"
_IN_GROUP = (("dependency-groups", _GROUP), ("tool", "poetry", "group", _GROUP, "dependencies"))
_DEPENDENCIES, _SOURCES = ("project", "dependencies"), ("tool", "uv", "sources")
_IN_MAIN = (_DEPENDENCIES, _SOURCES, ("tool", "poetry", "dependencies"))
# A line with the marker of `project_entries`, and one of the project's own that relbot 0.2 kept from those.
_MARKED = re.compile(r"[\w.-]+(?P<address> *@ *\S+)? *; *python_\w+ == '[\d.*]+' and sys_platform == '\w+'")
_NARROWED = re.compile(r"python_version != '[\d.]+' or sys_platform != ")


def release_entries(project: Project) -> set[str]:
    """Names the packages that the project takes from a release."""
    return _ours(project, *_IN_MAIN, *_IN_GROUP)


def holds(project: Project, packages: Sequence[Package]) -> bool:
    """Whether the project names these files, and no other of a release."""
    is_whole = all(one.name in unquote(_text(project)) for one in packages)
    return is_whole and release_entries(project) <= {one.project for one in packages}


def add(
    project: Project,
    key: BuildKey,
    packages: Sequence[Package],
    prefix: Path,
    earlier: InstalledRelease | None,
) -> EditedProject | None:
    """Adds the packages, in place of the earlier release's. Returns how to get the file back, if known."""
    before, names = _text(project), [one.project for one in packages]
    if release_entries(project):
        remove(project, prefix, earlier, coming=names)
    original = None if release_entries(project) else _text(project)
    everywhere = [f"{one.project} @ {one.url}" for one in packages]
    lines = [f"{line} ; {project_entries.marker(key)}" for line in everywhere]
    if project.tool == "poetry":
        _run(project, ["add", "--lock", "--group", _GROUP, *lines])
    elif _admits(project, packages):
        _run(project, ["add", "--no-sync", "--raw", *lines])
    else:  # a source overrides the project's own pin or index, but `uv add` writes it for every platform
        console.warn(f"The project's own choice of torch is replaced, so it now needs Python {key.python}.")
        _run(project, ["add", "--no-sync", *everywhere])
    changes = difflib.unified_diff(before.splitlines(), _text(project).splitlines(), n=0, lineterm="")
    console.log("\n".join([f"{project.tool} has changed {project.file}:", *list(changes)[3:]]))
    if original is None:
        return None
    moves_along = prefix.is_relative_to(project.file.parent)
    file = os.path.relpath(project.file, prefix) if moves_along else str(project.file)
    return EditedProject(file=file, names=tuple(names), original=original, edited=disk.sha256(project.file))


def remove(
    project: Project, prefix: Path, release: InstalledRelease | None, coming: Collection[str] = ()
) -> None:
    """Takes a release's entries out. Those of the `coming` packages stay if uv will update them in place."""
    edited = release.edited_project if release else None
    edited = edited if edited and edited.is_in(project.file, prefix) else None
    if edited and edited.edited == disk.sha256(project.file):
        with disk.replacing(project.file.resolve()) as draft:
            draft.write_bytes(edited.original.encode())
            shutil.copymode(project.file, draft)
        return
    brought = {*coming, *(release.versions if release else ())}
    unsynced = "--frozen" if project.tool == "uv" else "--lock"
    if names := _ours(project, *_IN_GROUP, brought=brought):
        _run(project, ["remove", unsynced, "--group", _GROUP, *sorted(names)])
    names = _ours(project, *_IN_MAIN) | _ours(project, _SOURCES, brought=brought)
    names |= {
        name
        for name, line in _entries(project.file, _DEPENDENCIES)
        if name in brought and _MARKED.fullmatch(line)
    }
    if project.tool == "uv":  # which keeps the comments around a line that it updates
        names -= set(coming) - _names_with_sources(project)
    if names:  # both tools remove every line of a package, so the project's own are added again
        own = [line for line in _own_lines(project, edited, brought) if _name(line) in names]
        _run(project, ["remove", unsynced, *sorted(names)])
        if own:
            _run(project, ["add", unsynced, *(["--raw"] if project.tool == "uv" else []), *own])


def _admits(project: Project, packages: Sequence[Package]) -> bool:
    """Whether the project's own entries allow these packages, so that ours can stand beside them."""
    versions = {one.project: one.version for one in packages}
    own = [Requirement(line) for line in _own_lines(project, None, versions) if _name(line) in versions]
    return _names_with_sources(project).isdisjoint(versions) and all(
        not one.url and one.specifier.contains(versions[normalised(one.name)], prereleases=True)
        for one in own
        if one.marker is None or one.marker.evaluate()
    )


def _names_with_sources(project: Project) -> set[str]:
    return {name for name, _ in _entries(project.file, _SOURCES)}


def _ours(project: Project, *places: Sequence[str], brought: Collection[str] = ()) -> set[str]:
    """Names the packages with a release's address. One at its own makers counts if it is `brought`."""
    return {
        name
        for place in places
        for name, entry in _entries(project.file, place)
        if re.search(r"\.(whl|tar\.gz)", entry) and (name in brought or _is_of_a_release(name, entry))
    }


def _is_of_a_release(name: str, entry: str) -> bool:
    return bool(SUPPORT.fullmatch(name) or OF_A_RELEASE.search(unquote(entry)))


def _own_lines(project: Project, edited: EditedProject | None, brought: Collection[str]) -> list[str]:
    """Lists the project's own dependencies. Those that had to give way are taken from its earlier text."""
    own, sourced = [], _ours(project, _SOURCES, brought=brought)
    for name, line in _entries(project.file, _DEPENDENCIES):
        marked = _MARKED.fullmatch(line)
        if _is_of_a_release(name, line) or (marked and (name in brought or not marked["address"])):
            continue
        if edited and (line in sourced or _NARROWED.search(line)):
            own += [old for of, old in _entries(edited.original, _DEPENDENCIES) if of == name]
        else:
            own.append(line)
    return list(dict.fromkeys(own))


def _entries(source: Path | str, place: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields each package's name and entry, from a pyproject.toml or its text."""
    listed = table(read_settings(source), *place[:-1]).get(place[-1])
    if isinstance(listed, list):
        yield from ((_name(line), line) for line in listed if isinstance(line, str))
    elif isinstance(listed, dict):
        yield from ((normalised(name), str(entry)) for name, entry in listed.items())


def _name(line: str) -> str:
    try:
        return normalised(Requirement(line).name)
    except InvalidRequirement:  # the tool says what is wrong with it
        return ""


def _text(project: Project) -> str:
    return project.file.read_bytes().decode()


def _run(project: Project, arguments: Sequence[str]) -> None:
    """Runs the user's own copy of the tool, whose version the lock file is for."""
    found = shutil.which(project.tool)
    if not found and project.tool == "poetry":
        raise UsageError(f"{project.file} is Poetry's, and there is no poetry on PATH.", "Install Poetry.")
    failure = UsageError(f"{project.tool} could not change {project.file}:", "Correct what it names.")
    programs.run(
        [*([found] if found else programs.uv()), *arguments], os.environ, failure, cwd=project.file.parent
    )
