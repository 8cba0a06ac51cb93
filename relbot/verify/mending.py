"""The mending loop: it reroutes what the gate finds wrong, and runs the gate again with that in force."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from relbot import console, process
from relbot.errors import CheckError
from relbot.model.operators import SAMPLES, OperatorReport, OperatorResult, is_core, restate
from relbot.model.reroutes import REMEDIES, Reroute, is_refusal, refused_in
from relbot.startup.settings import Settings
from relbot.startup.shipped import siblings
from relbot.verify.prober import Log
from relbot.verify.remedies import Trials, kernel_of, reaches_core
from relbot.verify.runner import run_operators

# Above both, the card or its ROCm is broken, and what passed may have passed by luck.
_MAX_WRONG_SHARE = 0.2
_MAX_WRONG_PAIRS = 50
_WHOLE_RUNS = 2  # after the first; a remedy that is chosen later is tried only on the cases that failed


@dataclass(frozen=True)
class Mended:
    reroutes: tuple[Reroute, ...]  # those that were measured; they go in front of the settings' own
    report: OperatorReport  # with all of them in force
    blocked: str = ""  # why nothing may be released


def mend(
    python: Path,
    settings: Settings,
    *,
    first: OperatorReport | None = None,
    archs: Sequence[str] = (),
    device: str | None = None,
    env: Mapping[str, str] | None = None,
    cases: Collection[str] = (),
    seed: int = 0,
    log: Log = console.log,
) -> Mended:
    """Mends the torch of `python`, whose site-packages gets `settings` and then the measured reroutes.

    `first` is the gate's report with `settings` in force, if it has run. `cases` limits the gate to those.
    """
    site_packages = _site_packages(python)
    gate = partial(run_operators, python, archs=archs, device=device, env=env, seed=seed, log=log)

    def measure(measured: Sequence[Reroute], again: Sequence[OperatorResult]) -> OperatorReport:
        replace(settings, reroutes=(*measured, *settings.reroutes)).write_into(site_packages)
        return gate(again=again) if again else gate(cases=cases)

    trials = Trials(spared_types=("float64", "complex128") if settings.device == "cpu" else ())
    loop = _Loop(measure((), ()) if first is None else first, measure, trials, log)
    blocked = loop.run()
    report = with_states(loop.report(), (*loop.reroutes, *settings.reroutes))
    if not blocked and any(result.blocks for result in report.operators):
        blocked = "a core operator raises an error"
    return Mended(loop.reroutes, report, blocked)


def with_states(report: OperatorReport, reroutes: Sequence[Reroute]) -> OperatorReport:
    """Marks what `reroutes` did. One that is meant for only some calls leaves its operator `passed`."""
    covering = [(one, siblings.covered(one.operator, one.remedy)) for one in reroutes if not one.calls]
    operators = []
    for result in report.operators:
        name = siblings.base_name(result.name)
        own = (
            one for one, names in covering if name in names and result.dtype in (one.dtypes or [result.dtype])
        )
        operators.append(_with_state(result, next(own, None)))
    return report.model_copy(
        update={"operators": tuple(operators), "workloads": restate(report.workloads, operators)}
    )


def _with_state(result: OperatorResult, reroute: Reroute | None) -> OperatorResult:
    if result.blocks or (result.state == "error" and not is_refusal(result.detail)):
        return result
    if reroute and reroute.refuses:
        state = "refused"
    elif reroute and (result.state == "passed" or _is_avoided(result, reroute.remedy)):
        state = "rerouted"
    elif result.state == "error":
        return result.model_copy(update={"state": "refused"})
    else:
        return result
    return OperatorResult(
        name=result.name, dtype=result.dtype, state=state, detail=f"It {REMEDIES[reroute.remedy]}."
    )


def _is_avoided(result: OperatorResult, remedy: str | None) -> bool:
    """Whether this is a vendor's operator that the remedy steers torch away from."""
    choice = siblings.choice_of(result.name)
    return bool(choice and choice.remedy == remedy and result.name in choice.vendors)


def _site_packages(python: Path) -> Path:
    ask = "import sysconfig; print(sysconfig.get_path('purelib'))"
    answer = process.run([python, "-I", "-X", "utf8", "-c", ask], timeout=60)
    if not answer.ok:
        raise CheckError(f"{python} does not start: {answer.stderr.strip()}", "Verify again.")
    return Path(answer.stdout.strip())


class _Loop:
    def __init__(
        self,
        first: OperatorReport,
        measure: Callable[[Sequence[Reroute], Sequence[OperatorResult]], OperatorReport],
        trials: Trials,
        log: Log,
    ) -> None:
        self._measure, self._trials, self._log = measure, trials, log
        self._first = self._whole = first
        self._stock = {result.key: result for result in first.operators}
        self._results = dict(self._stock)
        self.reroutes: tuple[Reroute, ...] = ()

    def run(self) -> str:
        """Returns why nothing may be released, or nothing."""
        whole_runs = 0
        while failed := self._failed():
            while failed:
                if reason := self._hopeless(failed):
                    return reason
                self._try_next(failed)
                failed = self._failed()
            if self.reroutes and whole_runs < _WHOLE_RUNS:
                whole_runs += 1
                self._log("Running the whole gate again, with the reroutes in force.")
                self._whole = self._measure(self.reroutes, ())
                self._take(self._whole, ())
        return ""

    def report(self) -> OperatorReport:
        """The last whole run with what was measured since, and the operators that it no longer calls."""
        called = {workload.id: workload.operators for workload in self._first.workloads}
        workloads = [
            one.model_copy(update={"operators": tuple(sorted({*one.operators, *called.get(one.id, ())}))})
            for one in self._whole.workloads
        ]
        is_mended = all(result.state != "wrong" for result in self._results.values())
        sweeps = [
            one.model_copy(update={"state": "rerouted"}) if is_mended and one.state == "wrong" else one
            for one in self._whole.sweeps
        ]
        operators = sorted(self._results.values(), key=lambda result: (result.name, result.dtype))
        return OperatorReport(operators=tuple(operators), workloads=tuple(workloads), sweeps=tuple(sweeps))

    def _failed(self) -> list[OperatorResult]:
        return [result for result in self._results.values() if self._needs_remedy(result)]

    def _needs_remedy(self, result: OperatorResult) -> bool:
        if result.state != "error":
            return result.state == "wrong"
        remedy = self._trials.remedy(result)
        if self._trials.is_exhausted(result) or remedy == "refuse" or _is_avoided(result, remedy):
            return False
        if is_refusal(result.detail):
            return remedy is not None
        stock = self._stock.get(result.key, result)
        # An error for some odd sample is no reason to slow down every call of an operator.
        is_needed = any(not case.startswith(f"{SAMPLES}/") for case in result.cases)
        return result.blocks or is_needed or (remedy is not None and stock.state != "error")

    def _hopeless(self, failed: Sequence[OperatorResult]) -> str:
        wrong = [result for result in failed if result.state == "wrong"]
        compared = sum(result.state != "untested" for result in self._results.values())
        if len(wrong) > max(_MAX_WRONG_PAIRS, _MAX_WRONG_SHARE * compared):
            return f"{len(wrong):,} of {compared:,} pairs of operator and type are wrong"
        for result in wrong:
            if result.unstable and not self._trials.remedy(result):
                return f"the results of {result.name} in {result.dtype} change from run to run"
            if self._trials.is_exhausted(result):
                kind = "the core operator " if is_core(result.name) else ""
                return f"no remedy makes {kind}{result.name} right in {result.dtype}"
        return ""

    def _due(self, failed: Sequence[OperatorResult]) -> list[OperatorResult]:
        """Those that get their next remedy now. One kernel calls another, and may fail only for that."""
        unsettled = {siblings.family(result.name) for result in failed}
        waits_for_core = any(map(reaches_core, failed))
        due = []
        for result in failed:
            others = unsettled - {siblings.family(result.name)}
            waits = siblings.family(refused_in(result.detail)) in others
            waits = waits or (waits_for_core and not reaches_core(result))
            if not (waits and self._trials.remedy(result)):
                due.append(result)
        return due or list(failed)

    def _try_next(self, failed: Sequence[OperatorResult]) -> None:
        due = self._due(failed)
        self._trials.advance(due)
        given_up = {kernel_of(result) for result in due if self._trials.is_exhausted(result)}
        for result in list(self._results.values()):
            if kernel_of(result) in given_up:
                stock = self._trials.failures[kernel_of(result)]
                self._results[result.key] = (
                    stock if stock.key == result.key else self._stock.get(result.key, result)
                )
        before, self.reroutes = self.reroutes, self._trials.reroutes(self._results.values())
        again = [result for result in failed if kernel_of(result) not in given_up]
        if again and not self._hopeless(self._failed()):
            for reroute in self.reroutes:
                if reroute not in before:
                    self._log(f"trying    {reroute.describe()}")
            self._take(self._measure(self.reroutes, again), again)

    def _take(self, report: OperatorReport, again: Sequence[OperatorResult]) -> None:
        """Takes in a run of the whole gate, or of the cases that showed the failures `again`."""
        found = {result.key: result for result in report.operators if result.state != "untested"}
        for key, result in found.items():
            if not again or key not in self._results or result.state != "passed":
                self._results[key] = result
        uncompared = {result.key: result for result in report.operators if result.state == "untested"}
        for result in again:  # one that is not put right here still counts as failed
            remedy = self._trials.remedy(result)
            if result.key in found:
                self._results[result.key] = found[result.key]
            elif remedy == "cpu" and result.key in uncompared:  # it ran, and the CPU is the reference
                self._results[result.key] = uncompared[result.key]
            elif remedy == "refuse" or _is_avoided(result, remedy):
                gone = OperatorResult(name=result.name, dtype=result.dtype, state="untested")
                self._results[result.key] = gone
