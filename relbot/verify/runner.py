"""Runs the checks in an environment that has torch."""

import os
import platform
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from relbot import console, text
from relbot.errors import CheckError
from relbot.inspection.knowledge import knowledge
from relbot.machine import vulkan
from relbot.machine.python import describe
from relbot.model.checks import (
    GPU_CHECKS,
    GPU_USABLE,
    HOST_CHECKS,
    IMPORT,
    SHIPPED_RUNTIME,
    VULKAN_CHECKS,
    Check,
    find_excuse,
)
from relbot.model.manifest import CheckResult, Measurement, Verification
from relbot.model.names import BACKENDS_WITHOUT_ROCM, MAIN_PROJECTS, TORCH, VULKAN
from relbot.model.operators import OperatorReport, OperatorResult
from relbot.model.reroutes import is_refusal
from relbot.model.runtime import LibraryGap
from relbot.verify import benchmark, loaded_files, operator_gate
from relbot.verify.case_runner import CaseRunner
from relbot.verify.judging import judge, judge_twice, result
from relbot.verify.prober import Answer, Log, Prober, open_prober

TIMEOUT = 300  # seconds for each check; MIOpen compiles its kernels at first use
_MAX_LISTED = 300
_CPU = "cpu"
_CHECK_THE_CARD = "Check the card, its driver and ROCm with `rocminfo`, then try again."


@dataclass(frozen=True)
class Expectations:
    """What a release is held to. With the defaults, any failure blocks and any library will do."""

    known_failures: Mapping[str, str] = field(default_factory=dict)
    library_gaps: Sequence[LibraryGap] = ()
    scripts: Mapping[Check, str] = field(default_factory=dict)  # the recipe's own checks, with their source
    variables: Collection[str] = ()  # the recipe's, where a package in the environment sets them
    work_dir: Path | None = None  # nothing may be loaded from a build's folders
    runtime_in: Path | None = None  # all of ROCm must come from this environment


@dataclass(frozen=True)
class _Card:
    device: str
    name: str
    arch: str | None = None


def run_checks(
    python: Path,
    *,
    archs: Sequence[str] = (),
    gpu: bool = True,
    env: Mapping[str, str] | None = None,
    runtime_env: Mapping[str, str] | None = None,
    projects: Collection[str] | None = None,
    expect: Expectations | None = None,
    device: str | None = None,
    operators: bool = True,
    timeout: float = TIMEOUT,
    log: Log = console.log,
) -> Verification:
    """Checks a torch that should be built for `archs`. With none, any torch and its first GPU will do.

    `env` is the whole environment (by default this process's), and `runtime_env` is set on top of it.
    `projects` must all import (by default, those installed). `device`, such as `cuda:1` or `cpu`, is tested
    in place of the first GPU that fits. Without `operators`, the operator gate is left out.
    """
    expect = expect or Expectations()
    gpus = [arch for arch in archs if arch not in BACKENDS_WITHOUT_ROCM]
    installed = describe(python).installed if projects is None else projects
    present = [name for name in MAIN_PROJECTS if name == TORCH or name in installed]
    on_host = [check for check in HOST_CHECKS if gpus or not check.rocm_only]
    own = VULKAN_CHECKS if VULKAN in archs else GPU_CHECKS if gpus or device or not archs else ()
    on_gpu = (*own, *expect.scripts) if own else ()
    variables = {**(os.environ if env is None else env), **(runtime_env or {})}
    with open_prober(python, variables, timeout, log) as prober:
        imported = prober.ask("host", "imports", projects=present)
        if imported.data.get("lacks_bytecode"):  # as where uv has filled a container's image
            prober = prober.keeping_bytecode()
        suite = _Suite(prober, gpus, present, expect, device)
        if imported.failure and prober.ask("host", "imports", projects=[TORCH]).failure:
            rest = suite.leave([*on_host, *on_gpu], "torch does not import")
            return Verification(checks=(suite.logged(judge(IMPORT, imported)), *rest))
        results = [suite.judge_import(imported), *map(suite.run_on_host, on_host)]
        if gpu and VULKAN in archs:
            found = suite.run_on_vulkan(on_gpu)
        elif gpu and on_gpu:
            found = suite.run_on_gpu(on_gpu, [*(runtime_env or ()), *expect.variables], operators)
        else:
            found = Verification(checks=suite.leave(on_gpu, "not run on a GPU"))
        # Last, because ROCm opens some of its libraries only when an operation needs them.
        return found.model_copy(update={"checks": (*results, *found.checks, *suite.judge_runtime())})


def run_operators(
    python: Path,
    *,
    archs: Sequence[str] = (),
    device: str | None = None,
    env: Mapping[str, str] | None = None,
    runtime_env: Mapping[str, str] | None = None,
    again: Sequence[OperatorResult] = (),
    cases: Collection[str] = (),
    seed: int = 0,
    call_timeout: float = TIMEOUT,
    log: Log = console.log,
) -> OperatorReport:
    """Runs the operator gate alone: all of it, or the cases that showed the failures `again`, and `cases`."""
    variables = {**(os.environ if env is None else env), **(runtime_env or {})}
    with open_prober(python, variables, TIMEOUT, log) as prober:
        card = find_card(prober, archs, device)
        if isinstance(card, str):
            raise CheckError(f"The operators cannot be tested: {card}.", _CHECK_THE_CARD)
        runner = CaseRunner(prober, card.device, call_timeout, seed)
        report = operator_gate.measure(runner, [*cases, *(case for one in again for case in one.cases)])
    if runner.silence:
        raise CheckError(f"The GPU stopped answering: {runner.silence}.", _CHECK_THE_CARD)
    return report


def find_card(prober: Prober, gpus: Sequence[str], device: str | None) -> _Card | str:
    """The card, or why there is none."""
    if device == _CPU:
        return _Card(_CPU, "the CPU")
    answer = prober.ask("gpu", "devices")
    if answer.failure:
        return answer.failure
    cards = [_Card(f"cuda:{index}", **found) for index, found in enumerate(answer.data["devices"])]
    if device:
        named = (card for card in cards if device in (card.device, "cuda"))
        return next(named, f"torch sees no device {device}")
    seen = f"only {', '.join(str(card.arch) for card in cards)}, not {' or '.join(gpus)}"
    fitting = (card for card in cards if card.arch in gpus or not gpus)
    return next(fitting, f"torch sees {seen if cards else 'no GPU'}")


@dataclass(frozen=True)
class _Suite:
    prober: Prober
    gpus: Sequence[str]
    projects: Sequence[str]
    expect: Expectations
    device: str | None

    def judge_import(self, answer: Answer) -> CheckResult:
        work_dir, mapped = self.expect.work_dir, answer.data.get("mapped", ())
        if work_dir and (found := list(loaded_files.from_work_folders(mapped, work_dir))):
            # No known failure excuses this: the wheels would import nowhere else.
            listed = text.shorten(", ".join(found), _MAX_LISTED)
            detail = f"it loads {listed} from the build's work folder, which no other machine has"
            return self.logged(result(IMPORT, "failed", detail))
        return self.logged(self._excused(judge(IMPORT, answer)))

    def judge_runtime(self) -> Iterator[CheckResult]:
        if not self.expect.runtime_in:
            return
        if not self.prober.mapped:
            yield self.logged(result(SHIPPED_RUNTIME, "untested", "this system does not list loaded files"))
        elif found := sorted(loaded_files.from_another_rocm(self.prober.mapped, self.expect.runtime_in)):
            listed = text.shorten(", ".join(found), _MAX_LISTED)
            detail = f"it loads {listed} from the runner, and not from the published runtime"
            yield self.logged(result(SHIPPED_RUNTIME, "failed", detail))
        else:
            yield self.logged(result(SHIPPED_RUNTIME, "passed", "nothing was loaded from another ROCm"))

    def run_on_host(self, check: Check) -> CheckResult:
        if check.project not in self.projects:
            return self.logged(result(check, "untested", f"{check.project} is not installed"))
        targets = {arch: sorted(knowledge().targets_for(arch)) for arch in self.gpus}
        arguments = {"targets": targets} if check.id == "architectures" else {}
        answer = self.prober.ask("host", check.id.replace("-", "_"), **arguments)
        return self.logged(self._excused(judge(check, answer)))

    def run_on_gpu(self, checks: Sequence[Check], variables: Sequence[str], operators: bool) -> Verification:
        card = find_card(self.prober, self.gpus, self.device)
        if isinstance(card, str):
            return self._without_device(checks, card)
        on_card = card.device != _CPU
        self.prober.log(f"Testing on {card.name} ({card.arch})" if on_card else f"Testing on {card.name}")
        results = list(self._run_all(checks, card))
        report = OperatorReport()
        if operators and _is_usable(results):
            runner = CaseRunner(self.prober, card.device, self.prober.timeout)
            report = operator_gate.measure(runner)
            if runner.silence:
                detail = f"it stopped answering while its operators were tested: {runner.silence}"
                results.append(self.logged(result(GPU_USABLE, "failed", detail)))
        measured: tuple[Measurement, ...] = ()
        if on_card and _is_usable(results):
            passed = [found.id for found in results if found.outcome == "passed"]
            measured = tuple(benchmark.measure(self.prober, card.device, passed, variables))
        return Verification(
            checks=tuple(results),
            benchmark=measured,
            card=card.name if on_card else None,
            card_arch=card.arch,
            kernel=_kernel(),
            operators=report.operators,
            workloads=report.workloads,
            sweeps=report.sweeps,
        )

    def run_on_vulkan(self, checks: Sequence[Check]) -> Verification:
        device = vulkan.find_device(self.prober.env)
        if isinstance(device, str):
            return self._without_device(checks, device)
        if refusal := self.prober.ask(VULKAN, "available").failure:
            return self._without_device(checks, refusal)
        self.prober.log(f"Testing on {device.name}")
        return Verification(
            checks=tuple(self._run_all(checks, _Card(VULKAN, device.name))),
            card=None if device.software else device.name,
            software_driver=device.name if device.software else None,
            kernel=_kernel(),
        )

    def _without_device(self, checks: Sequence[Check], reason: str) -> Verification:
        absent = self.logged(result(GPU_USABLE, "failed", reason))
        return Verification(checks=(absent, *self.leave(checks, "no GPU")))

    def leave(self, checks: Sequence[Check], reason: str) -> tuple[CheckResult, ...]:
        if checks:
            self.prober.log(f"untested  {len(checks)} more checks: {reason}")
        return tuple(result(check, "untested", reason) for check in checks)

    def logged(self, found: CheckResult) -> CheckResult:
        outcome = "known" if found.known else found.outcome.replace("failed", "FAILED")
        self.prober.log(f"{outcome:<10}{found.id}{': ' if found.detail else ''}{found.detail}")
        return found

    def _excused(self, found: CheckResult, gpu: str | None = None) -> CheckResult:
        excuse = find_excuse(found.id, self.expect.known_failures, self.expect.library_gaps, gpu)
        is_expected = excuse is not None or is_refusal(found.detail)
        return found.model_copy(
            update={"known": found.outcome == "failed" and is_expected and not found.wrong}
        )

    def _run_all(self, checks: Sequence[Check], card: _Card) -> Iterator[CheckResult]:
        for index, check in enumerate(checks, 1):
            if check.project not in self.projects:
                yield self.logged(result(check, "untested", f"{check.project} is not installed"))
                continue
            first, silence = self._attempt(check, card)
            found = self._excused(judge(check, first), card.arch)
            if found.outcome == "failed" and not found.known and not silence:
                self.prober.log(f"again     {check.id}: {found.detail}")
                second, silence = self._attempt(check, card)
                found = judge_twice(check, first, second)
            yield self.logged(found)
            if silence:  # a card that is stuck would make every later check wait out its time too
                detail = f"it stopped answering after {check.id}: {silence}"
                yield self.logged(result(GPU_USABLE, "failed", detail))
                yield from self.leave(checks[index:], "the GPU stopped answering")
                return

    def _attempt(self, check: Check, card: _Card) -> tuple[Answer, str]:
        """Runs the check once. Returns its answer and, if the card did not survive it, the sign of that."""
        if check in self.expect.scripts:
            path = self.prober.folder / f"check-{check.id}.py"
            path.write_text(self.expect.scripts[check], encoding="utf-8")
            answer = self.prober.ask("gpu", "script", operation=check.id, path=path.name, device=card.device)
        else:
            module = VULKAN if check in VULKAN_CHECKS else "gpu"
            answer = self.prober.ask(module, "compare", operation=check.id, device=card.device)
        return answer, self.prober.ask("gpu", "responds", device=card.device).failure if answer.died else ""


def _is_usable(results: Sequence[CheckResult]) -> bool:
    return all(found.id != GPU_USABLE.id for found in results)


def _kernel() -> str:
    return f"{platform.system()} {platform.release()}"
