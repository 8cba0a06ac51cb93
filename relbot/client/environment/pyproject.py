"""Has uv or Poetry put a build into a project and its lock file, and takes the build out again."""

import difflib
import os
import re
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import tomlkit

from relbot import console, disk
from relbot.client.environment.installed import InstalledRelease
from relbot.client.environment.projects import Project, read_settings, table
from relbot.environments import programs
from relbot.errors import UsageError
from relbot.model.names import BuildKey
from relbot.model.packages import Package, project_of
from relbot.model.receipt import EditedProject
from relbot.presentation.notes import project_entries
from relbot.startup.shipped.environment import OF_A_RELEASE, SUPPORT, normalised

# Poetry keeps one entry for a package in each group, so in the main one ours would replace the project's own.
_GROUP = "relbot"
_SOURCES = ("tool", "uv", "sources")
_TABLES = (_SOURCES, ("tool", "poetry", "dependencies"), ("tool", "poetry", "group", _GROUP, "dependencies"))
_LISTS = (("project", "dependencies"), ("dependency-groups", _GROUP))
_OUR_MARKER = re.compile(r"""python_\w+ == ['"][\d.*]+['"] and sys_platform == ['"]\w+""")
# With this, relbot 0.2 kept the project's own lines to the other platforms.
_NARROWING = re.compile(r" ; (?:\((.*)\) and \()?python_version != '[\d.]+' or sys_platform != '\w+'\)?$")
# uv writes these into the project, and they are the machine's.
_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")


def holds(project: Project, packages: Sequence[Package]) -> bool:
    """Whether the project names these files."""
    return all(one.name in unquote(_text(project)) for one in packages)


def has_entries(project: Project) -> bool:
    """Whether the project takes anything from a release."""
    return read_settings(_without_release(_text(project), "", ())) != read_settings(project.file)


def add(
    project: Project,
    key: BuildKey,
    packages: Sequence[Package],
    prefix: Path,
    earlier: InstalledRelease | None,
) -> EditedProject:
    """Adds the packages, in place of the earlier release's. Returns how to get the file back."""
    before, names = _text(project), [one.project for one in packages]
    remove(project, prefix, earlier, names)
    original = _text(project)
    lines = [f"{one.project} @ {one.url} ; {project_entries.marker(key)}" for one in packages]
    if project.tool == "poetry":
        _run(project, ["add", "--lock", "--group", _GROUP, *lines])
    elif not _add_beside_its_own(project, names, lines):
        _write(project, original)
        # Sources override a pin or an index, but on every platform, so torch needs its ROCm on all of them.
        pairs = zip(names, lines, strict=True)
        _uv_add(
            project, [line.partition(" ; ")[0] if SUPPORT.fullmatch(name) else line for name, line in pairs]
        )
        console.warn(f"The project's own choice of torch is replaced, so it now needs Python {key.python}.")
    changes = difflib.unified_diff(before.splitlines(), _text(project).splitlines(), n=0, lineterm="")
    console.log("\n".join([f"{project.tool} has changed {project.file}:", *list(changes)[3:]]))
    moves_along = prefix.is_relative_to(project.file.parent)
    file = os.path.relpath(project.file, prefix) if moves_along else str(project.file)
    return EditedProject(file=file, names=tuple(names), original=original, edited=disk.sha256(project.file))


def _add_beside_its_own(project: Project, names: Collection[str], lines: Sequence[str]) -> bool:
    """Adds the lines for their platform alone. False if the project's own entries rule them out."""
    if not any(normalised(name) in names for name in table(read_settings(project.file), *_SOURCES)):
        with suppress(UsageError):
            _uv_add(project, ["--raw", *lines])
            return True
    return False


def _uv_add(project: Project, arguments: Sequence[str]) -> None:
    _run(project, ["add", "--frozen", *arguments], without=_INDEX_VARIABLES)
    _run(project, ["lock"])


def remove(
    project: Project, prefix: Path, release: InstalledRelease | None, also: Collection[str] = ()
) -> None:
    """Takes a release's entries out. The tools' own `remove` would take the project's for torch along."""
    edited = release.edited_project if release else None
    edited = edited if edited and edited.is_in(project.file, prefix) else None
    if edited and edited.edited == disk.sha256(project.file):
        _write(project, edited.original)
    elif has_entries(project):
        brought = {*also, *(release.versions if release else ())}
        _write(project, _without_release(_text(project), edited.original if edited else "", brought))


def _without_release(text: str, original: str, brought: Collection[str]) -> str:
    """Drops a release's entries, and puts back those of the `original` text that they had replaced.

    `brought` names its packages, since an address at a package's own makers shows no release.
    """
    document, earlier = (tomlkit.parse(one.removeprefix("\ufeff")) for one in (text, original))
    sourced = set()
    for place in _TABLES:
        entries = table(document, *place)
        for name, entry in list(entries.items()):
            choices = entry if isinstance(entry, list) else [entry]
            own = [
                one for one in choices if not _is_ours(name, str(one), brought, is_source=place == _SOURCES)
            ]
            if len(own) < len(choices):
                sourced.add(normalised(name))
                if replaced := table(earlier, *place).get(name, own):
                    entries[name] = replaced
                else:
                    del entries[name]
                    if not entries:
                        del table(document, *place[:-1])[place[-1]]
    for *parents, key in _LISTS:
        lines: Any = table(document, *parents).get(key, [])
        for index, line in reversed(list(enumerate(map(str, lines)))):
            name = project_of(line) or ""
            if _is_ours(name, line, {*brought, *sourced}) or (name in sourced and SUPPORT.fullmatch(name)):
                del lines[index]
            elif narrowed := _NARROWING.search(line):
                lines[index] = line[: narrowed.start()] + (f" ; {narrowed[1]}" if narrowed[1] else "")
    return tomlkit.dumps(document)


def _is_ours(name: str, entry: str, brought: Collection[str], *, is_source: bool = False) -> bool:
    name, has_address = normalised(name), re.search(r"\.(whl|tar\.gz)", entry)
    if has_address and (SUPPORT.fullmatch(name) or OF_A_RELEASE.search(unquote(entry))):
        return True
    return name in brought and bool(_OUR_MARKER.search(entry) or (is_source and has_address))


def _text(project: Project) -> str:
    return project.file.read_bytes().decode()


def _write(project: Project, text: str) -> None:
    with disk.replacing(project.file.resolve()) as draft:
        draft.write_bytes(text.encode())
        shutil.copymode(project.file, draft)


def _run(project: Project, arguments: Sequence[str], without: Collection[str] = ()) -> None:
    """Runs the user's own copy of the tool, whose version the lock file is for."""
    found = shutil.which(project.tool)
    if not found and project.tool == "poetry":
        raise UsageError(f"{project.file} is Poetry's, and there is no poetry on PATH.", "Install Poetry.")
    failure = UsageError(
        f"{project.tool} could not change {project.file}:", "Loosen or correct what it names."
    )
    env = {name: value for name, value in os.environ.items() if name not in without}
    programs.run([*([found] if found else programs.uv()), *arguments], env, failure, cwd=project.file.parent)
