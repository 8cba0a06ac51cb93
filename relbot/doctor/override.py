"""HSA_OVERRIDE_GFX_VERSION, which makes every GPU pass for another."""

import re
from collections.abc import Iterator

from relbot.doctor.facts import Facts
from relbot.doctor.findings import Finding
from relbot.inspection.knowledge import knowledge

VARIABLE = "HSA_OVERRIDE_GFX_VERSION"


def claimed_arch(facts: Facts) -> str | None:
    """`gfx90a` from `9.0.10`. None if the variable is unset or malformed."""
    parts = re.fullmatch(r"(\d{1,2})\.(\d{1,2})\.(\d{1,2})", facts.variables.get(VARIABLE, "").strip())
    return f"gfx{int(parts[1])}{int(parts[2]):x}{int(parts[3]):x}" if parts else None


def borrowed_arch(facts: Facts) -> str | None:
    """What the GPU passes for, where that is the sound way to use a torch without its own code."""
    claimed, gpu = claimed_arch(facts), facts.main_gpu
    if claimed and gpu and facts.has_code_for(gpu.arch) is False and facts.has_code_for(claimed):
        # Close kin differ in the last digit alone, and share a generic target: gfx906 and gfx908 do not.
        shared = set(knowledge().targets_for(claimed)) & set(knowledge().targets_for(gpu.arch))
        return claimed if shared and claimed[:-1] == gpu.arch[:-1] else None
    return None


def stale_override(facts: Facts) -> Iterator[Finding]:
    value, claimed, gpu = facts.variables.get(VARIABLE), claimed_arch(facts), facts.main_gpu
    real = [gpu.arch] if gpu else facts.torch.targets if facts.torch else ()
    asked_for = facts.receipt.runtime_env.get(VARIABLE) if facts.receipt else None
    if not value or value == asked_for or claimed in real or borrowed_arch(facts):
        return
    if claimed is None:
        cause = f"{VARIABLE}={value} is not a version, so ROCm will find no GPU."
    else:
        cause = f"{VARIABLE}={value} makes {f'the {gpu.arch}' if gpu else 'any GPU'} pass for a {claimed}."
        cause += " It then runs the wrong code, or finds none."
    yield Finding(
        "hsa-override",
        cause,
        f"Run `unset {VARIABLE}`, and remove it from ~/.bashrc, ~/.profile, /etc/environment and the "
        "application's launch script. A build for the real GPU does not need it.",
    )
