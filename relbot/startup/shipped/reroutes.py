"""The release's reroutes, and which of them the user has switched off."""

from __future__ import annotations

import os
import warnings
from typing import NamedTuple

from . import SWITCH, release


class Reroute(NamedTuple):
    operator: str
    remedy: str
    dtypes: tuple[str, ...]  # empty for every type
    calls: str  # a condition in calls.py, or empty for every call
    description: str
    reason: str


class Refused(RuntimeError):
    """This release has no kernel that is known to be right for a call."""


def refusal(operator: str, reroute: Reroute, why: str = "") -> Refused:
    sentences = [
        f"{operator} is refused by the release {release.NAME}, which has no right kernel for this call.",
        why or reroute.reason,
        "Call it on tensors that are on the CPU, or in another type.",
        f"{SWITCH}={reroute.operator} lets it run, but its results may then be wrong.",
    ]
    return Refused(" ".join(filter(None, sentences)))


def of_release() -> list[Reroute]:
    return [Reroute(*fields) for fields in release.REROUTES]


def in_force() -> list[Reroute]:
    off = {name.strip().lower() for name in os.environ.get(SWITCH, "").split(",")} - {""}
    if "all" in off:
        return []
    reroutes = of_release()
    for name in sorted(off - {reroute.operator for reroute in reroutes}):
        warnings.warn(
            f"{SWITCH} names '{name}', which has no reroute. Give `all`, or names that "
            "`python -m relbot_settings` lists.",
            stacklevel=1,
        )
    return [reroute for reroute in reroutes if reroute.operator not in off]
