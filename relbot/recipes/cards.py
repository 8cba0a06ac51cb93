"""Turns what people call their GPUs into architectures, or into an error that says why not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from relbot import text
from relbot.errors import UsageError
from relbot.model.names import BACKENDS_WITHOUT_ROCM
from relbot.model.recipe import Evidence
from relbot.recipes.card_matching import CardMatch, match_card
from relbot.recipes.card_table import CardTable, card_table, words

_MAX_LENGTH = 1000
_FEATURES = re.compile(r":(?:xnack|sramecc)[+-]", re.IGNORECASE)
_SEPARATOR = re.compile(r"(?:[,;]|(?<!max)\+)(?![^(\[]*[)\]])", re.IGNORECASE)  # but not inside brackets
_ARCH_LIST = re.compile(r"gfx\w+(?:[\s.]+gfx\w+)+", re.IGNORECASE)
_ARCH = re.compile(r"gfx\w+|" + "|".join(BACKENDS_WITHOUT_ROCM), re.IGNORECASE)
_MODEL = re.compile(r"\b(?:gfx|rx|mi) ?\d|^\d{3,4}$", re.IGNORECASE)


@dataclass(frozen=True)
class Gpu:
    arch: str
    cards: tuple[str, ...]
    aliases: tuple[str, ...]
    integrated: bool
    official_wheel: str
    evidence: Evidence


class CardIndex:
    def __init__(self, gpus: Sequence[Gpu]) -> None:
        self._names = {gpu.arch: (*gpu.cards, *gpu.aliases) for gpu in gpus}

    @cached_property
    def table(self) -> CardTable:
        return card_table(self._names)

    def match(self, name: str) -> CardMatch:
        """Says which one GPU a text names."""
        if name in self._names:  # nearly every call, and it saves reading the table
            return CardMatch("found", (name,))
        return match_card(self.table, name)

    def archs(self, names: Sequence[str]) -> tuple[str, ...]:
        """Returns the sorted architectures of all the GPUs that are named. One name may list several."""
        found = sorted({self._arch(part) for name in names for part in self._split(name)})
        if not found:
            raise UsageError("No GPU is named.", self._all())
        if len(found) > 1 and (alone := [arch for arch in found if arch in BACKENDS_WITHOUT_ROCM]):
            raise UsageError(
                f"{alone[0]} cannot share a wheel with {', '.join(a for a in found if a != alone[0])}.",
                "Give it a target of its own.",
            )
        return tuple(found)

    def _split(self, name: str) -> list[str]:
        """Splits a list into its GPUs. The commas in an lspci line or a shop's title make no list."""
        if len(name) > _MAX_LENGTH:
            raise UsageError(f"A GPU's name is over {_MAX_LENGTH} characters long.", self._all())
        parts: list[str] = []
        for part in map(str.strip, _SEPARATOR.split(_FEATURES.sub("", name))):
            parts += re.split(r"[\s.]+", part) if _ARCH_LIST.fullmatch(part) else filter(None, [part])
        if len(parts) < 2 or any(map(_ARCH.fullmatch, parts)):
            return parts
        matches = {part: self.match(part) for part in parts}
        strays = [part for part, match in matches.items() if not match.archs and _MODEL.search(part)]
        gpus = [part for part, match in matches.items() if match.archs]
        one_gpu = len(gpus) < 2 or self.match(name).verdict == "found"
        return [name] if one_gpu and not strays else strays + gpus

    def _arch(self, name: str) -> str:
        match = self.match(name)
        if match.verdict == "found":
            return match.archs[0]
        shown = text.shorten(text.one_line(name), 60)
        if match.verdict == "ambiguous":
            raise UsageError(f"'{shown}' fits several GPUs.", f"Name one of: {self._listed(match.archs)}.")
        why = self.table.verdicts[match.verdict]
        if match.verdict == "unserved":
            why += f" It is {self._listed(match.archs, ' or ')}."
        elif match.verdict == "unknown" and (nearest := self._nearest(name)):
            why = f"Did you mean {nearest}?"
        raise UsageError(f"There is no recipe for '{shown}'. {why}", self._all())

    def _nearest(self, name: str) -> str:
        known = {
            "".join(words(card)).removeprefix("radeon"): card if card == arch else f"{card} ({arch})"
            for arch, cards in self._names.items()
            for card in (arch, *cards)
        }
        typed = "".join(words(name)).removeprefix("amd").removeprefix("radeon")
        return ", ".join(known[near] for near in get_close_matches(typed, known, n=4, cutoff=0.7))

    def _listed(self, archs: Sequence[str], separator: str = ", ") -> str:
        called = self.table.called
        return separator.join(
            f"{arch} ({called[arch]})"
            if arch.startswith("gfx") and arch in called
            else called.get(arch, arch)
            for arch in archs
        )

    def _all(self) -> str:
        return f"Use a card's name, or one of: {', '.join(self._names)}."
