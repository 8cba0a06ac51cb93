"""From what people call their GPU to its architecture."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from relbot import text
from relbot.errors import UsageError
from relbot.model.names import BACKENDS_WITHOUT_ROCM
from relbot.model.recipe import Evidence

_MAX_LENGTH = 1000
_NOISE = {"amd", "ati", "radeon", "instinct", "rx", "graphics", "series", "gpu"}
_DECORATION = re.compile(r"\((?:tm|r)\)|\b\d{1,2} ?gb?\b")
_FEATURES = re.compile(r":(?:xnack|sramecc)[+-]", re.IGNORECASE)
_ARCH_LIST = re.compile(r"gfx\w+(?:[\s.]+gfx\w+)+", re.IGNORECASE)

Words = tuple[str, ...]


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
        self._archs = [gpu.arch for gpu in gpus]
        self._names: dict[Words, dict[str, str]] = {}  # words -> architecture -> name as written
        for gpu in gpus:
            for name in (gpu.arch, *gpu.cards, *gpu.aliases):
                self._names.setdefault(_words(name), {}).setdefault(gpu.arch, name)

    def archs(self, names: Sequence[str]) -> tuple[str, ...]:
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
        if len(name) > _MAX_LENGTH:
            raise UsageError(f"A GPU's name is over {_MAX_LENGTH} characters long.", self._all())
        parts = []
        for part in re.split(r"[,;]|(?<!max)\+", _FEATURES.sub("", name), flags=re.IGNORECASE):
            parts += re.split(r"[\s.]+", part) if _ARCH_LIST.fullmatch(part.strip()) else [part]
        return [part.strip() for part in parts if part.strip()]

    def _arch(self, name: str) -> str:
        words = _words(name)
        exact = self._names.get(words, {})
        matches = exact or self._containing(words)
        if len(matches) == 1 and (exact or self._is_model_number(words)):
            return next(iter(matches))
        shown = text.shorten(text.one_line(name), 60)
        if len(matches) > 1:
            raise UsageError(f"'{shown}' fits several GPUs.", f"Name one of: {_listed(matches)}.")
        nearest = matches or self._nearest(words)
        hint = f"Did you mean {_listed(nearest)}?\n" if nearest else ""
        raise UsageError(f"There is no recipe for '{shown}'.", hint + self._all())

    def _is_model_number(self, words: Words) -> bool:
        """`V620` or `7900` will do for a name. `680` may be a slip for 6800, and `5000` is a generation."""
        digits = max((len(word) for word in words if word.isdigit()), default=0)
        if len(words) > 1:
            return digits >= 3
        return digits == 4 and any(known[:1] == words for known in self._names)

    def _containing(self, words: Words) -> dict[str, str]:
        found: dict[str, str] = {}
        for known, names in self._names.items():
            if words and any(known[start : start + len(words)] == words for start in range(len(known))):
                found = names | found
        return found

    def _nearest(self, words: Words) -> dict[str, str]:
        joined = {"".join(known): names for known, names in self._names.items()}
        found: dict[str, str] = {}
        for near in get_close_matches("".join(words), joined, n=4, cutoff=0.7):
            found |= {arch: name for arch, name in joined[near].items() if arch not in found}
        return found

    def _all(self) -> str:
        return f"Use a card's name, or one of: {', '.join(self._archs)}."


def _words(name: str) -> Words:
    """`AMD Radeon™ RX 5700XT 8GB` and `5700 xt` have the same words."""
    plain = unicodedata.normalize("NFKC", name.replace("™", " ")).lower()
    return tuple(
        word for word in re.findall(r"[^\W\d_]+|\d+", _DECORATION.sub(" ", plain)) if word not in _NOISE
    )


def _listed(matches: dict[str, str]) -> str:
    return ", ".join(arch if name == arch else f"{name} ({arch})" for arch, name in sorted(matches.items()))
