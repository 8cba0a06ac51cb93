"""Asks every question, in the order in which the faults should be mended."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from relbot import console
from relbot.client.doctor import hardware, known_faults, numbers, other_packages, packages, rocm, standing
from relbot.client.doctor.facts import CPU, Facts
from relbot.client.doctor.findings import Finding
from relbot.client.doctor.program import Comparison, Program, compare
from relbot.client.doctor.report import anonymous
from relbot.client.explain.explanation import explain
from relbot.model.manifest import Verification
from relbot.model.operators import OperatorReport
from relbot.model.reroutes import Reroute, is_refusal
from relbot.verify.mending import with_states
from relbot.verify.runner import run_checks

_OF_THE_DRIVER = (hardware.access, hardware.idle_cards, hardware.hidden_gpus)
_OF_THE_GPU = (
    rocm.wrong_rocm,
    hardware.old_card_stops_rocm,
    hardware.wsl_bridge,
    hardware.stale_override,
    hardware.integrated_gpu,
    hardware.unsupported_first_card,
    packages.gpu_code,
    rocm.gpu_support,
    rocm.missing_variables,
    rocm.miopen_switches,
    known_faults.bad_combinations,
    hardware.atomics,
)


def examine(
    facts: Facts, verification: Verification | None = None, comparison: Comparison | None = None
) -> list[Finding]:
    """Returns every finding, errors before warnings."""
    ran_on_a_card = comparison and comparison.calls and comparison.device != CPU
    if (
        facts.torch
        and facts.torch.backend == "CUDA"
        and (ran_on_a_card or (verification and verification.card))
    ):
        facts = replace(facts, computes_with_cuda=True)
    questions = (
        *(_OF_THE_DRIVER if facts.wants_gpu and facts.has_kfd else ()),
        packages.which_torch,
        packages.leftovers,
        packages.reroutes_switched_off,
        *(_OF_THE_GPU if facts.wants_gpu else ()),
    )
    findings = [finding for question in questions for finding in question(facts)]
    cannot_work = any(finding.severity == "error" for finding in findings)
    findings += [*rocm.missing_libraries(facts), *packages.companions(facts), *other_packages.findings(facts)]
    # These name the operator, so they go before the trial's finding of the same id.
    symptoms = [*numbers.of_program(facts, comparison)] if comparison else []
    if verification:
        symptoms += numbers.of_operators(facts, verification)
    for symptom in [*symptoms, *packages.trial_failures(facts), *_failed_checks(facts, verification)]:
        # The facts say more than an error message does about a fault that both show.
        shown = any(symptom.id == found.id and found.severity == "error" for found in findings)
        if not shown and not (cannot_work and symptom.id == packages.CANNOT_COMPUTE):
            findings.append(symptom)
    unseen = facts.trial.devices == () and facts.device != CPU
    if unseen and all(finding.severity != "error" for finding in findings):
        findings.append(_gpu_not_seen())
    findings += standing.findings(facts.release, facts.standing)
    return sorted(findings, key=lambda finding: finding.severity != "error")


def run_program(facts: Facts, program: Program, *, keep_stdout_clear: bool) -> Comparison | None:
    """Runs the user's program in the environment under examination, with its operators compared."""
    if not facts.trial.imported:
        console.warn(f"{program.script} was not run, because torch does not import.")
        return None
    device = facts.device or ("cuda" if facts.wants_gpu else CPU)
    return compare(program, facts.interpreter.path, device, keep_stdout_clear=keep_stdout_clear)


def run_all_checks(facts: Facts) -> Verification | None:
    """Runs the checks and the benchmark of `relbot verify` in the environment under examination."""
    if not facts.trial.imported:
        console.warn("The checks were not run, because torch does not import.")
        return None
    archs: tuple[str, ...] = ()
    if facts.release and not facts.release.key.gpus and not facts.device:
        archs = facts.release.key.archs
    elif facts.main_gpu and facts.wants_gpu:
        archs = (facts.arch_used(facts.main_gpu),)
    # The variables stay as the user has them. The benchmark also times attention without these,
    # which it cannot do for one that the environment's start-up file would set again.
    always_set = (facts.release and facts.release.runtime_env) or {}
    names = [
        name for name in rocm.wanted_variables(facts) if name in facts.variables and name not in always_set
    ]
    kept = {name: facts.variables[name] for name in names}
    python = facts.interpreter.path
    found = run_checks(python, archs=archs, runtime_env=kept, device=facts.device, log=_show_progress)
    report = OperatorReport(operators=found.operators, workloads=found.workloads, sweeps=found.sweeps)
    return found.model_copy(update=dict(with_states(report, list(_reroutes_in_force(facts)))))


def _reroutes_in_force(facts: Facts) -> Iterator[Reroute]:
    for one in facts.trial.reroutes:
        if one.switched_off or (facts.device == CPU and facts.release and facts.release.key.gpus):
            continue
        fields = {"operator": one.operator, "remedy": one.remedy, "dtypes": one.dtypes}
        with suppress(ValueError):  # a newer release may have a remedy that this relbot does not know
            yield Reroute.model_validate({**fields, "calls": one.calls or None})


def _show_progress(message: str) -> None:
    """One line for each check. Its tracebacks would bury the findings."""
    if "\n" not in message:
        console.log(anonymous(message))


def _failed_checks(facts: Facts, verification: Verification | None) -> Iterator[Finding]:
    unexplained = []
    for check in verification.blocking if verification and facts.trial.imported else ():
        # A release must work with NumPy 2, but a user is free to have NumPy 1, or none.
        if check.id == "numpy" and facts.interpreter.installed.get("numpy", "1.").startswith("1."):
            continue
        if is_refusal(check.detail):  # the release means it, and the summary lists it
            continue
        explanation = explain(io.BytesIO(check.detail.encode(errors="replace")))
        if explanation.explained:
            root = explanation.findings[0]
            yield Finding(root.id, f"The check {check.id} failed. {root.cause}", root.fix)
        else:
            unexplained.append(f"{check.id} ({check.detail})")
    if unexplained:
        yield Finding(
            "failed-checks",
            f"Checks failed: {'; '.join(unexplained)}.",
            "Mend anything listed above, and look for known failures in the release's notes. If the fault "
            "stays, send the output of `relbot doctor --check --report` to the wheels' publisher.",
        )


def _gpu_not_seen() -> Finding:
    return Finding(
        "gpu-not-seen",
        "torch is a ROCm build and imports, but sees no GPU.",
        "Run `rocminfo` (on Windows, `hipInfo`). If it lacks the card too, this ROCm or driver does not "
        "support it: the release's notes say which does.",
    )
