"""Builds the table that names are matched against: the recipes' cards, and all that cards.yml adds.

It is plain data, so that the download page can carry it as JSON.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field
from ruamel.yaml import YAML

from relbot.yamlfile import OneOrMore, Section

Verdict = Literal[
    "found", "ambiguous", "unserved", "no-graphics", "other-maker", "not-a-gpu", "vague", "unknown"
]
Archs = tuple[str, ...]

# What stands before a device id in the output of lspci, Windows, rocm-smi and sysfs.
_PCI_PREFIXES = ("1002", "1002 dev", "ati device", "0 x")


class Pattern(Section):
    match: str
    gpus: OneOrMore[str] = ()
    verdict: Verdict = Field("found", alias="is")


class _KnownGpu(Section):
    called: str = ""
    pci: tuple[str, ...] = ()
    names: tuple[str, ...] = ()


class _Knowledge(Section):
    gpus: dict[str, _KnownGpu]
    parts: dict[str, str]
    patterns: tuple[Pattern, ...]
    optional_first: frozenset[str]
    optional_last: frozenset[str]
    filler: str
    verdicts: dict[Verdict, str]


class CardTable(BaseModel):
    served: Archs
    called: dict[str, str]  # by architecture: how a question names it
    names: dict[str, Archs]  # by their words; these count anywhere in a text
    lone_names: dict[str, Archs]  # these count only beside `filler`
    patterns: tuple[Pattern, ...]
    filler: str
    verdicts: dict[Verdict, str]


def words(name: str) -> list[str]:
    """Splits a name so that `Radeon™ RX 5700XT` and `radeon rx5700 xt` have the same words."""
    plain = unicodedata.normalize("NFKC", name.replace("™", " ")).lower()
    return re.findall("[a-z]+|[0-9]+", re.sub(r"\((?:tm|r)\)|['\u2019]s", " ", plain))


def card_table(served: Mapping[str, Sequence[str]]) -> CardTable:
    """Builds the table. `served` has each architecture that can be had, with its cards' names."""
    known = _knowledge()
    ours = [(name, arch) for arch, names in served.items() for name in (arch, *names)]
    others = [(name, arch) for arch, gpu in known.gpus.items() for name in gpu.names]
    others += [(arch, arch) for arch in known.gpus if arch.startswith("gfx")]
    ids = [(device, arch) for arch, gpu in known.gpus.items() for device in gpu.pci]
    others += [(f"{prefix} {device}", arch) for device, arch in ids for prefix in _PCI_PREFIXES]
    # Later ones win: the short forms of a name never take the place of another's whole name.
    shortened = _index(
        (short, arch) for name, arch in (*ours, *others) for short in _short_forms(name, False)
    )
    unprefixed = _index(
        (short, arch) for name, arch in (*ours, *others) for short in _short_forms(name, True)
    )
    shared = {name: archs for name, archs in _index(others).items() if len(archs) > 1}
    names = shortened | unprefixed | _index(others) | _index(ours) | shared
    # One word is a name in a longer text only if it was given as one, like "Renoir". "cpu" is not.
    given = {" ".join(words(name)) for name, arch in (*ours, *others) if name != arch}
    lone = {name: archs for name, archs in names.items() if " " not in name and name not in given}
    return CardTable(
        served=tuple(served),
        called={arch: gpu.called for arch, gpu in known.gpus.items() if gpu.called}
        | {arch: cards[0] for arch, cards in served.items() if cards},
        names={name: archs for name, archs in names.items() if name not in lone},
        lone_names=lone | _index((device, arch) for device, arch in ids if not device.isdigit()),
        patterns=tuple(_with_parts(pattern) for pattern in known.patterns),
        filler=known.filler,
        verdicts=known.verdicts,
    )


def _index(names: Iterable[tuple[str, str]]) -> dict[str, Archs]:
    archs: dict[str, dict[str, None]] = defaultdict(dict)
    for name, arch in names:
        archs[" ".join(words(name))][arch] = None
    return {name: tuple(each) for name, each in archs.items() if name}


def _short_forms(name: str, keep_end: bool) -> Iterator[str]:
    known, rest = _knowledge(), words(name)
    while not keep_end and len(rest) > 1 and rest[-1] in known.optional_last:
        rest.pop()
    yield " ".join(rest)
    while len(rest) > 1 and rest[0] in known.optional_first:
        dropped = rest.pop(0)
        # People call an RX 580 "580", but nobody calls a Radeon 7 "7" or a Pro 450 "450".
        if dropped == "rx" or not "".join(rest).isdigit():
            yield " ".join(rest)


def _with_parts(pattern: Pattern) -> Pattern:
    whole = re.sub(r"\{([a-z-]+)\}", lambda part: _knowledge().parts[part[1]], pattern.match)
    return pattern.model_copy(update={"match": rf"(?:{whole})\b"})


@cache
def _knowledge() -> _Knowledge:
    return _Knowledge.model_validate(YAML(typ="base").load(Path(__file__).with_name("cards.yml")))
