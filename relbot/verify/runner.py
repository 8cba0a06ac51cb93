"""Runs the checks in an environment that has torch, and judges what the probe measured."""

import math
import os
import platform
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from relbot import console, text
from relbot.inspection.knowledge import knowledge
from relbot.machine.python import describe
from relbot.model.manifest import CheckResult, Verification
from relbot.model.names import BACKENDS_WITHOUT_ROCM, MAIN_PROJECTS, TORCH
from relbot.verify import benchmark, leftovers
from relbot.verify.checks import GPU_CHECKS, GPU_USABLE, HOST_CHECKS, IMPORT, TOLERANCES, Check
from relbot.verify.prober import Answer, Log, Prober, open_prober

TIMEOUT = 300  # seconds for each check; MIOpen compiles its kernels at first use


@dataclass(frozen=True)
class _Card:
    device: str
    name: str
    arch: str


def run_checks(
    python: Path,
    *,
    archs: Sequence[str] = (),
    gpu: bool = True,
    env: Mapping[str, str] | None = None,
    runtime_env: Mapping[str, str] | None = None,
    known_failures: Collection[str] = (),
    projects: Collection[str] | None = None,
    work_dir: Path | None = None,
    timeout: float = TIMEOUT,
    log: Log = console.log,
) -> Verification:
    """`archs` is what torch should be built for; with none, any torch and its first GPU will do.

    `env` is the whole environment (by default this process's), and `runtime_env` is set on top of it.
    `projects` must all import (by default, those installed). With `work_dir`, they must do so without
    any library of a build's folders.
    """
    gpus = [arch for arch in archs if arch not in BACKENDS_WITHOUT_ROCM]
    installed = describe(python).installed if projects is None else projects
    present = [name for name in MAIN_PROJECTS if name == TORCH or name in installed]
    on_host = [check for check in HOST_CHECKS if gpus or not check.rocm_only]
    on_gpu = GPU_CHECKS if gpus or not archs else ()
    variables = {**(os.environ if env is None else env), **(runtime_env or {})}
    with open_prober(python, variables, timeout, log) as prober:
        suite = _Suite(prober, gpus, present, known_failures)
        imported = prober.ask("host", "imports", projects=present)
        if imported.failure and prober.ask("host", "imports", projects=[TORCH]).failure:
            rest = suite.leave([*on_host, *on_gpu], "torch does not import")
            return Verification(checks=(suite.noted(judge(IMPORT, imported)), *rest))
        results = [suite.judge_import(imported, work_dir), *map(suite.run_on_host, on_host)]
        if not (gpu and on_gpu):
            return Verification(checks=(*results, *suite.leave(on_gpu, "not run on a GPU")))
        return suite.finish_on_gpu(results, list(runtime_env or ()))


def judge(check: Check, answer: Answer) -> CheckResult:
    if answer.failure:
        return check.result("failed", answer.failure)
    if reason := answer.data.get("untested"):
        return check.result("untested", reason)
    if not check.on_gpu:
        return check.result("passed", answer.data.get("detail", ""))
    errors = answer.data["errors"]
    for precision, (error, what) in errors.items():
        if not error <= TOLERANCES[precision]:
            return check.result("failed", f"wrong numbers for {what}: {_how_wrong(precision, error)}")
    found = [f"{kind.upper()} error {error:.1e}" for kind, (error, _) in errors.items() if kind != "exact"]
    return check.result("passed", ", ".join(found) or "the same as on the CPU")


def _how_wrong(precision: str, error: float) -> str:
    if precision == "exact":
        return "not the same as on the CPU"
    if math.isinf(error):
        return f"NaN, infinity or the wrong shape in {precision.upper()}"
    return f"{precision.upper()} error {error:.1e}, and the limit is {TOLERANCES[precision]:.0e}"


@dataclass(frozen=True)
class _Suite:
    prober: Prober
    gpus: Sequence[str]
    projects: Sequence[str]
    known_failures: Collection[str]

    def judge_import(self, answer: Answer, work_dir: Path | None) -> CheckResult:
        loaded = answer.data.get("libraries", ())
        if work_dir and (found := list(leftovers.among(loaded, work_dir))):
            # No known failure excuses this: the wheels would import nowhere else.
            listed = text.shorten(", ".join(found), 300)
            detail = f"it loads {listed} from the build's work folder, which no other machine has"
            return self.noted(IMPORT.result("failed", detail))
        return self.excused(judge(IMPORT, answer))

    def run_on_host(self, check: Check) -> CheckResult:
        if check.project not in self.projects:
            return self.noted(check.result("untested", f"{check.project} is not installed"))
        targets = {arch: sorted(knowledge().targets_for(arch)) for arch in self.gpus}
        arguments = {"targets": targets} if check.id == "architectures" else {}
        return self.excused(judge(check, self.prober.ask("host", check.id.replace("-", "_"), **arguments)))

    def finish_on_gpu(self, earlier: Sequence[CheckResult], variables: Sequence[str]) -> Verification:
        card = self._find_card()
        if isinstance(card, str):
            # No known failure excuses this: nothing was tried.
            absent = GPU_USABLE.result("failed", card)
            return Verification(checks=(*earlier, self.noted(absent), *self.leave(GPU_CHECKS, "no GPU")))
        self.prober.log(f"Testing on {card.name} ({card.arch})")
        results = list(self._run_on(card))
        passed = [result.id for result in results if result.outcome == "passed"]
        sound = all(result.id != GPU_USABLE.id for result in results)
        return Verification(
            checks=(*earlier, *results),
            benchmark=tuple(benchmark.measure(self.prober, card.device, passed, variables) if sound else ()),
            card=card.name,
            card_arch=card.arch,
            kernel=f"{platform.system()} {platform.release()}",
        )

    def leave(self, checks: Sequence[Check], reason: str) -> list[CheckResult]:
        if checks:
            self.prober.log(f"untested  {len(checks)} more checks: {reason}")
        return [check.result("untested", reason) for check in checks]

    def excused(self, result: CheckResult) -> CheckResult:
        known = result.outcome == "failed" and result.id in self.known_failures
        return self.noted(result.model_copy(update={"known": known}))

    def noted(self, result: CheckResult) -> CheckResult:
        outcome = "known" if result.known else result.outcome.replace("failed", "FAILED")
        self.prober.log(f"{outcome:<10}{result.id}{': ' if result.detail else ''}{result.detail}")
        return result

    def _find_card(self) -> _Card | str:
        """The card, or why there is none."""
        answer = self.prober.ask("gpu", "devices")
        if answer.failure:
            return answer.failure
        cards = [_Card(f"cuda:{index}", **found) for index, found in enumerate(answer.data["devices"])]
        seen = f"only {', '.join(card.arch for card in cards)}, not {' or '.join(self.gpus)}"
        fitting = (card for card in cards if card.arch in self.gpus or not self.gpus)
        return next(fitting, f"torch sees {seen if cards else 'no GPU'}")

    def _run_on(self, card: _Card) -> Iterator[CheckResult]:
        for index, check in enumerate(GPU_CHECKS, 1):
            if check.project not in self.projects:
                yield self.noted(check.result("untested", f"{check.project} is not installed"))
                continue
            answer = self.prober.ask("gpu", "compare", operation=check.id, device=card.device)
            yield self.excused(judge(check, answer))
            # A card that is stuck would make every later check wait out its time too.
            if answer.died and (silence := self.prober.ask("gpu", "responds", device=card.device).failure):
                detail = f"it stopped answering after {check.id}: {silence}"
                yield self.noted(GPU_USABLE.result("failed", detail))
                yield from self.leave(GPU_CHECKS[index:], "the GPU stopped answering")
                return
