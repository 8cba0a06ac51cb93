"""The operator gate: it chooses the cases, has them run, and sums up their results by operator."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from relbot.machine import limits
from relbot.model.operators import (
    SAMPLES,
    SWEEPS,
    WORKLOADS,
    OperatorReport,
    OperatorResult,
    State,
    WorkloadResult,
    restate,
    worst,
)
from relbot.verify.case_runner import CaseRunner

_MAX_PROCESSES = 4  # each holds some of the card's memory
_MEMORY_PER_PROCESS = 3.5 * limits.GB  # of the host's, by the end of a sweep on a GPU
_MAX_CASES = 4  # that are named for one operator
_MAX_LOGGED = 50
_SERVED_BY_MIOPEN = ("convolution", "miopen_", "cudnn_")


@dataclass(frozen=True)
class _Seen:
    """What one case found for one operator and type."""

    case: str
    miopen: bool
    state: State
    detail: str
    overloads: Sequence[str]
    unstable: bool = False
    crashed: bool = False


def measure(runner: CaseRunner, only: Collection[str] = ()) -> OperatorReport:
    """Runs every case, or those that `only` names. `diffusion` names `diffusion/unet/float16` too."""
    started, log = time.monotonic(), runner.prober.log
    groups = [group for group in (*WORKLOADS, *SWEEPS) if not only or group in map(_group, only)]
    answer = runner.prober.ask("cases", "names", device=runner.device, groups=groups)
    missing = {group: runner.prober.tidy(reason) for group, reason in answer.data.get("missing", {}).items()}
    if reason := answer.failure or answer.data.get("untested"):
        missing = dict.fromkeys(groups, reason)
    cases = [case for case in answer.data.get("cases", ()) if not only or _is_named(case, only)]
    if cases:
        log(f"Comparing each operator with the CPU, in {len(cases):,} cases. This takes some minutes.")
    # A workload needs much of the card's memory, so those run one at a time.
    runner.run([case for case in cases if _group(case) in WORKLOADS])
    runner.run([case for case in cases if _group(case) in SWEEPS], processes_within(limits.measure()))
    seen = _by_operator(runner)
    operators = tuple(_sum_up(name, dtype, seen[name, dtype]) for name, dtype in sorted(seen))
    parts = [_part(group, cases, runner, seen, missing.get(group, "")) for group in groups]
    report = OperatorReport(
        operators=operators,
        workloads=restate((part for part in parts if part.id in WORKLOADS), operators),
        sweeps=tuple(part for part in parts if part.id in SWEEPS),
    )
    for line in _describe(report, time.monotonic() - started):
        log(line)
    return report


def processes_within(free: limits.Limits) -> int:
    """How many processes share the sweeps. One that is killed for lack of memory would count as a crash."""
    return min(_MAX_PROCESSES, free.processes(_MEMORY_PER_PROCESS))


def _group(case: str) -> str:
    return case.partition("/")[0]


def _is_named(case: str, names: Collection[str]) -> bool:
    return any(f"{case}/".startswith(f"{name}/") for name in names)


def _by_operator(runner: CaseRunner) -> dict[tuple[str, str], list[_Seen]]:
    seen = defaultdict(list)
    for crash in runner.crashes:
        name, dtype, miopen = crash.kernel
        seen[name, dtype].append(
            _Seen(crash.case, miopen, "wrong", crash.detail, [crash.overload], crashed=True)
        )
    for case, result in sorted(runner.results.items(), key=lambda item: item[1]["seconds"]):
        for name, dtype, miopen, found in result["operators"]:
            detail = runner.prober.tidy(found["detail"]) if found["detail"] else ""
            unstable = found.get("unstable", False)
            seen[name, dtype].append(
                _Seen(case, miopen, found["state"], detail, found["overloads"], unstable)
            )
    return seen


def _sum_up(name: str, dtype: str, seen: Sequence[_Seen]) -> OperatorResult:
    state = worst(one.state for one in seen)
    detail = next((one.detail for one in seen if one.state == state and one.detail), "")
    failed = [one for one in seen if one.state in ("wrong", "error")]
    # The case that crashed may be too small to judge a remedy by, and the crash kept the larger from running.
    widest = [one.case for one in seen if state == "wrong" and _group(one.case) == "sizes"]
    served = any(word in name for word in _SERVED_BY_MIOPEN) and "attention" not in name
    return OperatorResult(
        name=name,
        dtype=dtype,
        state=state,
        detail=detail,
        overloads=tuple(sorted({overload for one in failed for overload in one.overloads})),
        cases=_few([*widest[:1], *(one.case for one in failed if one.state == state)]),
        miopen_only=served and bool(failed) and all(one.miopen for one in failed),
        unstable=any(one.unstable for one in failed),
        crashed=any(one.crashed for one in failed),
    )


def _few(cases: Sequence[str]) -> tuple[str, ...]:
    """The first cases. The mending loop must see it if any is more than one of torch's samples."""
    others = [case for case in cases if _group(case) != SAMPLES]
    return tuple(dict.fromkeys([*others[:1], *cases]))[:_MAX_CASES]


def _part(
    group: str,
    cases: Sequence[str],
    runner: CaseRunner,
    seen: dict[tuple[str, str], list[_Seen]],
    missing: str,
) -> WorkloadResult:
    """The result of one workload or sweep."""
    own = [case for case in cases if _group(case) == group]
    reasons = {case: runner.lost.get(case) or runner.results[case]["stopped"] for case in own}
    unfinished = [case for case in own if reasons[case]]
    detail = missing or ("" if own else "it has no cases")
    if unfinished:
        example = runner.prober.tidy(f"{unfinished[0]}: {reasons[unfinished[0]]}")
        detail = f"{len(unfinished):,} of {len(own):,} cases did not run to their end, such as {example}"
    states = {key: worst(one.state for one in seen[key] if _group(one.case) == group) for key in seen}
    state = worst(states.values())
    if state != "wrong" and len(unfinished) > len(own) / 2:
        state = "untested"
    if state == "untested" and not detail:
        detail = "no call was compared"
    called = [key for key in sorted(seen) if any(_group(one.case) == group for one in seen[key])]
    return WorkloadResult(
        id=group,
        title=(WORKLOADS | SWEEPS)[group],
        state=state,
        detail=detail,
        operators=tuple(" ".join(key) for key in called) if group in WORKLOADS else (),
    )


def _describe(report: OperatorReport, seconds: float) -> Iterator[str]:
    failed = [operator for operator in report.operators if operator.state in ("wrong", "error")]
    for operator in sorted(failed, key=lambda one: not one.blocks)[:_MAX_LOGGED]:
        state = operator.state.upper() if operator.blocks else operator.state
        yield f"{state:<10}{operator.name} in {operator.dtype}: {operator.detail}"
    for part in (*report.workloads, *report.sweeps):
        yield f"{part.state:<10}{part.id}{': ' if part.detail else ''}{part.detail}"
    if counts := Counter(operator.state for operator in report.operators):
        listed = ", ".join(f"{count:,} {state}" for state, count in counts.most_common())
        yield f"Pairs of operator and type, after {seconds:.0f} seconds: {listed}."
