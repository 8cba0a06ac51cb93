"""Which torch versions each target is to be built for."""

from collections.abc import Sequence

from relbot.config.targets import BuildTarget
from relbot.errors import UsageError
from relbot.model.names import BuildKey
from relbot.model.spelling import LATEST
from relbot.planning import torch_choice
from relbot.planning.planner import Planner
from relbot.planning.torch_choice import TorchChoice

_KINDS = ("release", "candidate", "branch")


def wanted_pairs(planner: Planner, targets: Sequence[BuildTarget]) -> list[tuple[BuildTarget, TorchChoice]]:
    """What a watch builds for these targets: releases before previews, and the newest first."""
    by_range: dict[str | None, list[TorchChoice]] = {}
    pairs = []
    for target in targets:
        if (held := target.settings.torch) not in by_range:
            by_range[held] = _choices(planner, target)
        # All that AMD's fork ships is a branch, so `previews` does not apply to it.
        pairs += [
            (target, choice)
            for choice in by_range[held]
            if choice.kind == "release" or target.wants_previews or planner.is_fork
        ]
    pairs.sort(key=lambda pair: pair[1].version, reverse=True)
    return sorted(pairs, key=lambda pair: _KINDS.index(pair[1].kind))


def requested_torch(planner: Planner, target: BuildTarget, request: str | None) -> TorchChoice:
    """What `--torch` names. Without it, the newest release that the target's `torch:` allows."""
    if request or not target.settings.torch:
        return planner.requested(request)
    if newest := torch_choice.newest(planner.upstream, 1, planner.is_fork, target.admits):
        return newest[0]
    raise UsageError(nothing_fits(target), "Change `torch:` in the config, or name a version with --torch.")


def nothing_fits(target: BuildTarget) -> str:
    return f"No torch release fits this target's `torch: {target.settings.torch}`."


def targets_of(key: BuildKey, targets: Sequence[BuildTarget]) -> list[BuildTarget]:
    """Those that build for this GPU, Python, system and ROCm, whichever torch they are at."""
    return [
        target
        for target in targets
        if (target.archs, target.python, target.settings.os) == (key.archs, key.python, key.os)
        and target.rocm_series in (key.rocm, LATEST)
    ]


def _choices(planner: Planner, target: BuildTarget) -> list[TorchChoice]:
    planner.prefetch()
    watch = planner.config.watch
    return torch_choice.wanted(planner.upstream, watch, planner.is_fork, target.admits)
