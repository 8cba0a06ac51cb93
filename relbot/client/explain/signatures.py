"""Loads signatures.yml, which holds the failures that `explain` knows."""

from dataclasses import dataclass, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from ruamel.yaml import YAML

Setting = Literal["windows", "wsl", "build"]


@dataclass(frozen=True, kw_only=True)
class Variant:
    """One way in which a tool words the failure."""

    match: str
    near: str = ""  # must be found in the lines around
    unless: str = ""  # must not be
    warning: bool = False  # counts even where the tool calls it a warning, a note or a status


@dataclass(frozen=True, kw_only=True)
class Case:
    """Advice that takes the place of a kind's own, where all of its conditions hold."""

    setting: Setting | None = None
    name: str = ""  # must match the whole name of what is missing
    shows: str = ""  # must be found in the lines around
    unless: str = ""  # must not be
    cause: str = ""
    fix: str = ""
    maintainer_fix: str = ""
    package: str = ""


@dataclass(frozen=True, kw_only=True)
class Signature:
    """A kind of failure."""

    id: str
    cause: str
    fix: str
    maintainer_fix: str = ""  # where whoever makes the wheels has another remedy than who installs them
    package: str = ""  # whose row in the table of packages says `{instead}`; else the name does
    cases: tuple[Case, ...] = ()
    variants: tuple[Variant, ...]
    transient: bool = False
    may_pass: bool = False  # the log shows no cause, so a second attempt may not repeat it
    rank: Literal["first", "in-order", "symptom"] = "in-order"
    unless: str = ""
    explains: tuple[str, ...] = ()  # kinds whose words this failure also prints
    cleared_by: tuple[str, ...] = ()
    name_nearby: tuple[str, ...] = ()
    unnamed: str = ""


@dataclass(frozen=True, kw_only=True)
class Errors:
    certain: tuple[str, ...]
    likely: tuple[str, ...]
    vague: tuple[str, ...]
    headings: tuple[str, ...]
    harmless: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class LineShapes:
    """How tools mark their lines, whatever those say."""

    prefix: str
    aside: str
    level: str
    cmake_heading: str
    cmake_probe: str
    new_subject: str


@dataclass(frozen=True, kw_only=True)
class Place:
    """A stage or a component, in which an unknown failure can still be placed."""

    name: str
    shows: str
    step: str = ""  # what to do next


@dataclass(frozen=True, kw_only=True)
class SignatureFile:
    settings: dict[Setting, str]
    signatures: tuple[Signature, ...]
    success: tuple[str, ...]
    left_out: str
    cpu_only: str
    errors: Errors
    stages: tuple[Place, ...]
    components: tuple[Place, ...]
    lines: LineShapes


@cache
def load() -> SignatureFile:
    # Not through yamlfile: its parser and pydantic's models would take longer than 500 MB of some logs.
    data = YAML(typ="base").load(Path(__file__).with_name("signatures.yml"))
    for kind in data["signatures"]:
        own = rf"(?:error:|\d\.) \[{kind['id']}\] "  # relbot itself writes `error: [id] ...` or `1. [id] ...`
        kind["variants"] = [
            {"match": one} if isinstance(one, str) else one for one in (*kind["variants"], own)
        ]
    loaded: SignatureFile = _convert(SignatureFile, data)
    return loaded


def _convert(wanted: Any, value: Any) -> Any:
    """Turns YAML's texts, lists and mappings into the type that is wanted."""
    if isinstance(wanted, type) and is_dataclass(wanted):
        given = {key.replace("-", "_"): one for key, one in value.items()}
        return wanted(**{name: _convert(wanted.__annotations__[name], one) for name, one in given.items()})
    if get_origin(wanted) is tuple and isinstance(value, list):
        return tuple(_convert(get_args(wanted)[0], one) for one in value)
    return {"true": True, "false": False}[value] if wanted is bool else value
