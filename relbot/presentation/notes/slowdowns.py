"""Compares a release's benchmark with the previous release's."""

from dataclasses import dataclass

from relbot.model.manifest import Measurement, Verification

# Runs on one healthy card differ by a few percent, and by more when it is hot or drives a display.
MUCH_SLOWER = 1.5
_RATE, _DURATION = "GFLOPS", "ms"


@dataclass(frozen=True)
class Slowdown:
    before: Measurement
    now: Measurement
    factor: float  # how many times as long the same work takes now


def slowdowns(now: Verification | None, before: Verification | None) -> list[Slowdown]:
    """The measurements that are much slower than before. None unless both ran on the same model of card."""
    if not (now and before and now.card) or (now.card, now.card_arch) != (before.card, before.card_arch):
        return []
    earlier = {(old.name, old.unit): old for old in before.benchmark}
    found = []
    for new in now.benchmark:
        old = earlier.get((new.name, new.unit))
        if old and new.unit in (_RATE, _DURATION) and old.value > 0 and new.value > 0:
            factor = old.value / new.value if new.unit == _RATE else new.value / old.value
            if factor >= MUCH_SLOWER:
                found.append(Slowdown(old, new, factor))
    return found
