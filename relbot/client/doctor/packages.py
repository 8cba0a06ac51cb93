"""Faults of the installed torch and its companions."""

import io
from collections.abc import Iterator

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from relbot import host, text
from relbot.client.doctor import probe
from relbot.client.doctor.facts import Facts
from relbot.client.doctor.findings import WRONG_RESULTS, Finding, Severity
from relbot.client.doctor.torch_build import Label, TorchBuild
from relbot.client.environment.removal import unneeded
from relbot.client.explain.explanation import explain
from relbot.model.names import AUDIO, TORCH, VISION
from relbot.model.packages import GUARD_PROJECT, LINKS_PROJECT
from relbot.startup.shipped import SWITCH
from relbot.startup.shipped.environment import SUPPORT

CANNOT_COMPUTE = "cannot-compute"


def which_torch(facts: Facts) -> Iterator[Finding]:
    torch, release = facts.torch, facts.release
    # A withdrawn build's own line would bring its fault back.
    is_sound = not (facts.standing and facts.standing.withdrawn is not None)
    has_line = release and is_sound and (release.source or release.line != "relbot install")
    command = f"`{release.line}`" if release and has_line else facts.install_command
    if torch is None:
        yield Finding(
            "no-torch",
            f"There is no torch in {facts.interpreter.prefix}.",
            f"Activate the application's environment, or name it with --python. To install torch here, run "
            f"{command}.",
        )
        return
    ours = release.versions.get(TORCH) if release else None
    replaced = ""
    if release and not release.is_in(facts.interpreter):
        replaced = f" It replaced {ours or f'that of {release.tag}'}."
    fix = f"Run {command}."
    if torch.backend != "ROCm" and facts.wants_gpu:
        cause = f"torch {torch.version} is a {torch.backend} build, which cannot use an AMD GPU.{replaced}"
        yield Finding("not-a-rocm-torch", cause, fix)
    elif replaced:
        yield Finding(
            "replaced-torch",
            f"torch is {torch.version}.{replaced}",
            f"If that was not meant: {fix}",
            "warning",
        )


def leftovers(facts: Facts) -> Iterator[Finding]:
    """Finds the parts of an earlier release's ROCm that uv has left beside this release."""
    build = facts.standing.build if facts.standing else None
    if not (build and facts.release and facts.release.is_in(facts.interpreter)):
        return
    support = set(filter(SUPPORT.fullmatch, facts.interpreter.installed)) - {LINKS_PROJECT, GUARD_PROJECT}
    if names := sorted(unneeded(support - {one.project for one in build.packages}, (), facts.interpreter)):
        pip = "python -m pip" if "pip" in facts.interpreter.installed else "uv pip"
        yield Finding(
            "leftover-packages",
            f"An earlier release has left {', '.join(names)}, which this one does not use.",
            f"Run `{pip} uninstall {' '.join(names)}`.",
            "warning",
        )


def reroutes_switched_off(facts: Facts) -> Iterator[Finding]:
    if off := dict.fromkeys(one.operator for one in facts.trial.reroutes if one.switched_off):
        yield Finding(
            "reroutes-off",
            f"{SWITCH} switches off the reroutes of {text.first_few(off)}, so their results may be wrong.",
            f"Run `{host.unset_command(SWITCH)}`, and take it out of the place that sets it.",
            "warning",
        )


def gpu_code(facts: Facts) -> Iterator[Finding]:
    gpu = facts.main_gpu
    cards = [card for card in facts.gpus if facts.has_code_for(card.arch)]
    if facts.torch and gpu and facts.has_code_for(facts.arch_used(gpu)) is False:
        other = (
            f", or make only the {cards[0].name} visible with ROCR_VISIBLE_DEVICES={cards[0].index}"
            if cards
            else ""
        )
        targets = ", ".join(facts.torch.targets)
        yield Finding(
            "no-code-for-gpu",
            f"torch {facts.torch.version} has no code for {gpu.arch}, only for {targets}.",
            f"Run {facts.install_command}, which picks the build for this GPU{other}.",
        )


def companions(facts: Facts) -> Iterator[Finding]:
    for name in (VISION, AUDIO):
        version = facts.interpreter.installed.get(name)
        if facts.torch and version and (mismatch := _mismatch(facts, facts.torch, name, version)):
            reason, severity = mismatch
            fix = f"Install all three from one build: run {facts.install_command}."
            yield Finding("companion-mismatch", f"{name} {version} {reason}.", fix, severity)


def trial_failures(facts: Facts) -> Iterator[Finding]:
    """Reports what went wrong when torch was imported and asked to compute."""
    if facts.trial.wrong:
        yield Finding(
            WRONG_RESULTS,
            f"torch computed {facts.trial.wrong} wrongly, and raised no error. Trust none of its results.",
            "Mend anything listed above, and undo any overclocking. `relbot doctor --check --report` shows "
            "which operations are wrong; send its output to the wheels' publisher.",
        )
    for failure in facts.trial.failures:
        explanation = explain(io.BytesIO(failure.output.encode(errors="replace")))
        computing = failure.doing == probe.COMPUTING
        doing = failure.doing if computing or "`" in failure.doing else f"`{failure.doing}`"
        what = f"{doing[0].upper()}{doing[1:]} {failure.ending}"
        if explanation.explained:
            root = explanation.findings[0]
            yield Finding(root.id, f"{what}. {root.cause}", root.fix)
            continue
        last_words = explanation.first_error or text.one_line(failure.output.strip().rpartition("\n")[2])
        has_words = last_words and not failure.ending.startswith("hung")
        yield Finding(
            CANNOT_COMPUTE if computing else "torch-fails",
            f"{what}: {text.shorten(last_words, 300)}" if has_words else f"{what}.",
            f"Mend anything listed above, then run {facts.install_command}. If the fault stays, send the "
            "output of `relbot doctor --report` to the wheels' publisher.",
        )


def _mismatch(facts: Facts, torch: TorchBuild, name: str, version: str) -> tuple[str, Severity] | None:
    for requirement in facts.trial.requires.get(name, ()):
        if (unmet := _unmet(requirement, torch.version)) is not None:
            return f"needs torch{unmet}, not {torch.version}", "error"
    if torch.backend != "ROCm":
        return None
    ours, theirs = Label.of(torch.version), Label.of(version)
    if ours.rocm and theirs.rocm and ours.rocm != theirs.rocm:
        return f"is built for another ROCm than torch {torch.version}", "error"
    if ours.archs and theirs.archs and set(ours.archs).isdisjoint(theirs.archs):
        return f"is built for another GPU than torch {torch.version}", "error"
    local = version.partition("+")[2]
    if ours.rocm and (not local or local.startswith(("cu", "cpu"))):
        # torchaudio has no GPU code upstream, so another build of it may well work.
        return f"is not a ROCm build, and torch {torch.version} is", "error" if name == VISION else "warning"
    expected = facts.release.versions if facts.release else {}
    if expected.get(TORCH) == torch.version and expected.get(name, version) != version:
        return f"replaced {expected[name]}, which was built with this torch", "warning"
    return None


def _unmet(line: str, torch_version: str) -> str | None:
    try:
        requirement = Requirement(line)
        if canonicalize_name(requirement.name) != TORCH or requirement.marker:
            return None
        return None if requirement.specifier.contains(torch_version, True) else str(requirement.specifier)
    except (InvalidRequirement, InvalidVersion):
        return None
