"""The form of signatures.yml."""

from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import model_validator

from relbot import yamlfile
from relbot.yamlfile import Section


class Variant(Section):
    """One way in which a tool words the failure."""

    match: str
    near: str = ""  # must be found in the lines around
    unless: str = ""  # must not be
    warning: bool = False  # counts even where the tool calls it a warning, a note or a status

    @model_validator(mode="before")
    @classmethod
    def _from_bare_pattern(cls, data: Any) -> Any:
        return {"match": data} if isinstance(data, str) else data


class Signature(Section):
    id: str
    cause: str
    fix: str
    variants: tuple[Variant, ...]
    transient: bool = False
    rank: Literal["first", "in-order", "symptom"] = "in-order"
    unless: str = ""
    cleared_by: tuple[str, ...] = ()
    name_nearby: tuple[str, ...] = ()
    unnamed: str = ""


class Errors(Section):
    certain: tuple[str, ...]
    likely: tuple[str, ...]
    vague: tuple[str, ...]
    headings: tuple[str, ...]
    harmless: tuple[str, ...]


class Knowledge(Section):
    signatures: tuple[Signature, ...]
    success: tuple[str, ...]
    errors: Errors


@cache
def load() -> Knowledge:
    return yamlfile.read(Path(__file__).with_name("signatures.yml")).parse(Knowledge)
