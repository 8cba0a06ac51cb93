"""Turns what the probe measured into a check's result."""

import math
from typing import Literal

from relbot.model.checks import Check
from relbot.model.manifest import CheckResult
from relbot.verify.probe.tolerances import TOLERANCES
from relbot.verify.prober import Answer


def result(check: Check, outcome: Literal["passed", "failed", "untested"], detail: str = "") -> CheckResult:
    return CheckResult(id=check.id, title=check.title, on_gpu=check.on_gpu, outcome=outcome, detail=detail)


def judge(check: Check, answer: Answer) -> CheckResult:
    if failure := answer.failure or wrong_numbers(answer):
        is_wrong = bool(wrong_numbers(answer)) or (answer.died and check.on_gpu)
        return result(check, "failed", failure).model_copy(update={"wrong": is_wrong})
    if reason := answer.data.get("untested"):
        return result(check, "untested", reason)
    if "errors" not in answer.data:
        return result(check, "passed", answer.data.get("detail", ""))
    found = [_error(kind, error) for kind, (error, _) in answer.data["errors"].items() if kind != "exact"]
    return result(check, "passed", ", ".join(found) or "the same as on the CPU")


def judge_twice(check: Check, first: Answer, second: Answer) -> CheckResult:
    """Judges a check that failed and was run again.

    A crash, hang or error that does not come back is forgiven. Wrong numbers are not, since a user would
    get them without any sign.
    """
    earlier, later = judge(check, first), judge(check, second)
    if later.outcome != "passed":
        return later if wrong_numbers(second) else earlier
    if wrong_numbers(first):
        update = {"detail": f"{earlier.detail}; a second run was right", "flaky": earlier.detail}
        return earlier.model_copy(update=update)
    return later.model_copy(update={"flaky": earlier.detail})


def wrong_numbers(answer: Answer) -> str:
    """Says which numbers are wrong. Empty if all are right, or none came."""
    if answer.data.get("wrong"):
        return answer.failure
    for kind, (error, what) in answer.data.get("errors", {}).items():
        if not error <= TOLERANCES[kind]:
            return f"wrong numbers for {what}: {_how_wrong(kind, error)}"
    return ""


def _how_wrong(kind: str, error: float) -> str:
    if kind == "exact":
        return "not the same as on the CPU"
    if math.isinf(error):
        return f"NaN, infinity or the wrong shape in {kind.upper()}"
    return f"{_error(kind, error)}, and the limit is {TOLERANCES[kind]:.0e}"


def _error(kind: str, error: float) -> str:
    return f"{kind if kind == 'distribution' else kind.upper()} error {error:.1e}"
