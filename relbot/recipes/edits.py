"""Applies a patch written as replacements, for code whose lines differ from one revision to the next."""

import posixpath
import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from relbot import yamlfile
from relbot.recipes.overlay import Content, MisfitError, Overlay
from relbot.recipes.values import RelativePath, Schema
from relbot.yamlfile import OneOrMore, Section


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as problem:
        raise ValueError(f"not a regular expression: {problem}.\nEscape brackets with a backslash.") from None
    return text


class Edit(Section):
    file: OneOrMore[RelativePath]
    find: Annotated[str, AfterValidator(_pattern)]
    replace: str
    present: Annotated[str, AfterValidator(_pattern)]

    @model_validator(mode="after")
    def _known_groups(self) -> Self:
        try:
            re.sub(self.find, self.replace, "")
        except (re.error, IndexError) as problem:
            raise ValueError(f"'replace' is wrong: {problem}.\nDouble a plain backslash.") from None
        return self


class EditFile(Section):
    schema_: Schema = 1
    edits: Annotated[OneOrMore[Edit], Field(min_length=1)]


class Edits:
    def __init__(self, path: Path, directory: str) -> None:
        self._edits = yamlfile.read(path).parse(EditFile).edits
        self._directory = directory

    def apply(self, overlay: Overlay) -> bool:
        """Applies the replacements to the overlay. False if all of them are present already."""
        changed = False
        for edit in self._edits:
            for file in edit.file:
                name = posixpath.normpath(f"{self._directory}/{file}")
                if "*" in file:
                    for match in overlay.matching(name):
                        changed |= _apply(edit, match, overlay, required=False)
                else:
                    changed |= _apply(edit, name, overlay, required=True)
        return changed

    def undo(self, overlay: Overlay) -> bool:
        return False  # never needed: `present` recognises it whatever came after


def _apply(edit: Edit, name: str, overlay: Overlay, *, required: bool) -> bool:
    content = overlay.read(name)
    if content is None:
        raise MisfitError(f"{name}: No such file or directory")
    source = content.data.decode(errors="surrogateescape")
    if re.search(edit.present, source, re.MULTILINE):
        return False
    edited, count = re.subn(edit.find, edit.replace, source, flags=re.MULTILINE)
    if not count:
        if required:
            raise MisfitError(f"{name} has nothing like `{edit.find}`")
        return False
    if not re.search(edit.present, edited, re.MULTILINE):
        raise MisfitError(f"`{edit.present}` would not recognise the change to {name}")
    overlay.edit(name, Content(edited.encode(errors="surrogateescape"), content.executable))
    return True
