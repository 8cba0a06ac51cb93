"""Asks every question, in the order in which the faults should be mended."""

import io
from collections.abc import Iterator

from relbot.diagnose.explain import explain
from relbot.doctor import hardware, override, packages, runtime
from relbot.doctor.facts import Facts
from relbot.doctor.findings import Finding
from relbot.model.manifest import Verification

_OF_THE_DRIVER = (hardware.access, hardware.idle_cards, hardware.hidden_gpus)
_OF_THE_GPU = (
    runtime.wrong_rocm,
    override.stale_override,
    hardware.integrated_gpu,
    hardware.unsupported_first_card,
    packages.gpu_code,
    runtime.missing_kernels,
    runtime.missing_variables,
    hardware.freezing_kernel,
    hardware.atomics,
)


def examine(facts: Facts, verification: Verification | None = None) -> list[Finding]:
    """Errors come before warnings."""
    questions = (
        *(_OF_THE_DRIVER if facts.wants_gpu and facts.has_kfd else ()),
        packages.which_torch,
        *(_OF_THE_GPU if facts.wants_gpu else ()),
        runtime.missing_libraries,
        packages.companions,
    )
    findings = [finding for question in questions for finding in question(facts)]
    for symptom in [*packages.failed_imports(facts), *_failed_checks(facts, verification)]:
        # The facts say more than an error message does about a fault that both show.
        if all(symptom.id != found.id or found.severity != "error" for found in findings):
            findings.append(symptom)
    if facts.trial.devices == () and all(finding.severity != "error" for finding in findings):
        findings.append(_gpu_not_seen())
    return sorted(findings, key=lambda finding: finding.severity != "error")


def _failed_checks(facts: Facts, verification: Verification | None) -> Iterator[Finding]:
    unexplained = []
    for check in verification.blocking if verification and facts.trial.imported else ():
        # A release must work with NumPy 2, but a user is free to have NumPy 1, or none.
        if check.id == "numpy" and facts.interpreter.installed.get("numpy", "1.").startswith("1."):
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
