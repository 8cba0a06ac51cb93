"""Sets a failed attempt against the config: which settings it had, and whether a watch will repeat it."""

from dataclasses import replace

from relbot.errors import RelbotError
from relbot.model.names import BuildKey
from relbot.model.plan import Plan
from relbot.planning.history import UNKNOWN_SETTINGS
from relbot.planning.planner import Planner
from relbot.planning.retries import settings_digest
from relbot.planning.wanted import targets_of, wanted_pairs
from relbot.reporting.issue_text import Attempt


def with_config(attempt: Attempt, planner: Planner, *, by_person: bool, same_config: bool = True) -> Attempt:
    """Adds the digest of its settings to an attempt, and whether it was a one-off.

    `same_config` says that the attempt ran with the config that `planner` has.
    """
    key, plan, one_off = attempt.tag.key, attempt.plan, False
    if by_person or plan is None:
        try:
            wanted = _wanted_plan(planner, key)
            plan, one_off = plan or wanted, by_person and wanted is None
        except RelbotError:  # upstream is out of reach, which must not stop the report
            one_off = False
    settings = settings_digest(planner, plan) if plan and same_config else UNKNOWN_SETTINGS
    return replace(attempt, settings=settings, one_off=one_off)


def _wanted_plan(planner: Planner, key: BuildKey) -> Plan | None:
    for target, choice in wanted_pairs(planner, targets_of(key, planner.configured)):
        if key.model_copy(update={"torch": planner.torch_version(choice)}).undated == key.undated:
            plan = planner.draft(target, choice).plan
            if plan.key.undated == key.undated:
                return plan
    return None
