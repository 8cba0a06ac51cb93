"""Puts a build's entries into a project's pyproject.toml, and takes them out again."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
import tomlkit.items
from packaging.utils import canonicalize_name

from relbot.client.install.other_platforms import DependencyEntry, Markers
from relbot.client.install.projects import Project
from relbot.errors import UsageError
from relbot.model.catalogue import Build
from relbot.model.names import MAIN_PROJECTS, BuildKey
from relbot.model.packages import Package
from relbot.model.receipt import OWN_PROJECTS, EditedProject
from relbot.presentation.notes import project_entries

_LINES = ("project", "dependencies")
_UV, _POETRY = ("tool", "uv", "sources"), ("tool", "poetry", "dependencies")
_MARKER_FIELDS = {_UV: "marker", _POETRY: "markers"}
_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)")
Document = Any  # tomlkit's containers are dicts and lists that remember their layout


def entries_for(project: Project, build: Build, packages: Sequence[Package]) -> str:
    """Writes a build's entries in the form that this project uses."""
    if project.tool == "uv":
        return project_entries.uv(build, packages)
    document = _load(project.file)
    in_own_table = "dependencies" not in document.get("project", {}) and _get(document, _POETRY) is not None
    return project_entries.poetry(build, packages, own_table=in_own_table)


def holds(file: Path, entries: str, key: BuildKey) -> bool:
    """Whether adding `entries` would change nothing."""
    with suppress(UsageError, ValueError):
        document = _load(file)
        before = _content(document)
        _merge(document, tomlkit.parse(entries).unwrap(), key)
        return _content(document) == before
    return False


def add(
    file: Path, entries: str, key: BuildKey, prefix: Path, earlier: EditedProject | None
) -> EditedProject:
    """Merges `entries` into the file, in place of those of an `earlier` install.

    The project's own entries for those packages stay, for the other systems and Pythons.
    """
    document = _load(file)
    try:
        document = _restored(document, earlier, key) if earlier else document
        original = tomlkit.dumps(document)
        names = _merge(document, tomlkit.parse(entries).unwrap(), key)
    except ValueError as problem:
        raise UsageError(
            f"{file} was not changed: {problem}",
            f"The build is installed. Merge these in by hand:\n{entries}",
        ) from None
    _save(file, document)
    path_from_prefix = os.path.relpath(file, prefix) if prefix.is_relative_to(file.parent) else str(file)
    return EditedProject(file=path_from_prefix, names=tuple(sorted(names)), original=original)


def remove(edited: EditedProject, key: BuildKey, prefix: Path) -> None:
    """Undoes `add`, and keeps what the user has changed since."""
    if (file := edited.path(prefix)).is_file():
        try:
            _save(file, _restored(_load(file), edited, key))
        except ValueError as problem:
            raise UsageError(
                f"{file} has a malformed entry: {problem}", "Correct it, and try again."
            ) from None


def _merge(document: Document, new: Document, key: BuildKey) -> set[str]:
    """Merges `new` in and returns its packages' names. A ValueError says that own entries would be lost."""
    lines, sources = _get(new, _LINES) or (), _get(new, _UV)
    if lines and ("project" not in document or "dependencies" in document["project"].get("dynamic", ())):
        raise ValueError("it does not list its dependencies itself.")
    for line in lines:
        name, markers = _name(line), Markers(key)
        if not sources and _table_entries(document, _POETRY, name):
            raise ValueError(
                f"[tool.poetry.dependencies] has settings for {name}, which could contradict these."
            )
        old = _lines(document, name)
        # With uv a source is enough for what the project requires on every platform already.
        plain = [one for one in old if sources and not re.search("[@;]", one)]
        kept = [one if one in plain else markers.narrowed(one) for one in old]
        _set_lines(document, name, [*filter(None, kept), *([] if plain else [line])])
    names = set(map(_name, lines))
    for path, field in _MARKER_FIELDS.items():
        for name, entry in (_get(new, path) or {}).items():
            old = [] if name in OWN_PROJECTS else _table_entries(document, path, name)
            kept = [*filter(None, (Markers(key, field).narrowed(one) for one in old if one != entry))]
            ours = entry | {field: project_entries.marker(key)} if kept else entry
            _set_table_entries(document, path, name, [*kept, ours])
            names.add(_name(name))
    return names


def _restored(document: Document, edited: EditedProject, key: BuildKey) -> Document:
    original = tomlkit.parse(edited.original)
    for name in edited.names:
        _set_lines(document, name, _undone(_lines(document, name), _lines(original, name), Markers(key)))
        for path, field in _MARKER_FIELDS.items():
            now, before = (_table_entries(one, path, name) for one in (document, original))
            markers = Markers(key, field)
            if path == _UV and name not in MAIN_PROJECTS:  # our source for a runtime has no marker
                now = [one for one in now if one in before or set(one) not in ({"url"}, {"path"})]
            left = before if name in OWN_PROJECTS else _undone(now, before, markers)
            _set_table_entries(document, path, name, left)
    for place in (_LINES, *_MARKER_FIELDS):
        _drop_if_empty(document, original, place)
    # If nothing else has changed since, the layout returns too.
    same = _content(document) == _content(original) and _comments(document) <= _comments(original)
    return original if same else document


def _undone(
    now: list[DependencyEntry], before: list[DependencyEntry], markers: Markers
) -> list[DependencyEntry]:
    """Takes our entries out of a package's, and restores those that ours narrowed or replaced."""

    def widened(entry: DependencyEntry) -> DependencyEntry:
        return next((old for old in before if markers.narrowed(old) == entry), entry)

    return [
        *(widened(entry) for entry in now if not markers.is_ours(entry)),
        *filter(markers.is_ours, before),
    ]


def _lines(document: Document, name: str) -> list[str]:
    return [str(line) for line in _get(document, _LINES) or () if _name(line) == name]


def _set_lines(document: Document, name: str, lines: list[str]) -> None:
    if (old := _lines(document, name)) != lines:
        _replace(document["project"].setdefault("dependencies", tomlkit.array()), old, lines)


def _spelling(table: Document, name: str) -> str:
    return next((key for key in table or () if _name(key) == _name(name)), name)


def _table_entries(document: Document, path: Sequence[str], name: str) -> list[DependencyEntry]:
    table = _get(document.unwrap(), path) or {}
    value = table.get(_spelling(table, name), [])
    return value if isinstance(value, list) else [value]


def _set_table_entries(
    document: Document, path: Sequence[str], name: str, entries: list[DependencyEntry]
) -> None:
    if (old := _table_entries(document, path, name)) == entries:
        return
    table = document
    for part in path:
        if part not in table:
            table[part] = tomlkit.table(is_super_table=part != path[-1])
        table = table[part]
    name = _spelling(table, name)
    if not entries:
        del table[name]
    elif isinstance(table.get(name), tomlkit.items.Array) and len(entries) > 1:
        _replace(table[name], old, entries)
    else:
        several = tomlkit.array()
        _replace(several, [], entries)
        table[name] = several if len(entries) > 1 else _inline(entries[0])


def _replace(array: Document, old: list[DependencyEntry], new: list[DependencyEntry]) -> None:
    """Turns the items `old` of an array into `new`, in place, so that their comments stay."""
    missing = [_inline(entry) for entry in new if entry not in old]
    for entry in (entry for entry in old if entry not in new):
        position = array.unwrap().index(entry)
        if missing:
            array[position] = missing.pop(0)
        else:
            del array[position]
    if missing:
        if "\n" not in array.as_string():
            array.multiline(True)
        array.extend(missing)


def _inline(entry: DependencyEntry) -> Document:
    if not isinstance(entry, dict):
        return entry
    table = tomlkit.inline_table()
    table.update(entry)
    return table


def _drop_if_empty(document: Document, original: Document, path: Sequence[str]) -> None:
    while path and _get(document, path) in ({}, []) and _get(original, path) is None:
        del _get(document, path[:-1])[path[-1]]
        path = path[:-1]


def _get(document: Document, path: Sequence[str]) -> Document:
    for part in path:
        document = document.get(part) if isinstance(document, dict) else None
    return document


def _name(requirement: str) -> str:
    match = _NAME.match(requirement)
    return canonicalize_name(match[1]) if match else ""


def _content(document: Document) -> object:
    content = document.unwrap()
    (_get(content, _LINES) or []).sort()
    return content


def _comments(document: Document) -> set[str]:
    return set(re.findall(r"#[^\r\n]*", tomlkit.dumps(document)))


def _load(file: Path) -> Document:
    try:
        return tomlkit.parse(file.read_text(encoding="utf-8-sig"))
    except ValueError as problem:
        raise UsageError(f"{file} is not valid TOML: {problem}.", "Correct it, and try again.") from None


def _save(file: Path, document: Document) -> None:
    """Writes in place and with the file's own line ends, so that its owner, mode and links stay."""
    newline = "\r\n" if b"\r\n" in file.read_bytes() else "\n"
    file.write_text(tomlkit.dumps(document), encoding="utf-8", newline=newline)
