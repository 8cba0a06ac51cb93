"""Writes the doctor's report: for the terminal, as JSON, and as Markdown to post."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from relbot import __version__, text
from relbot.client.doctor.facts import Facts
from relbot.client.doctor.findings import Finding
from relbot.machine.gpus import Gpu
from relbot.model.manifest import Verification
from relbot.model.names import MAIN_PROJECTS
from relbot.model.packages import RUNTIME_PROJECT

_RELEVANT_VARIABLE = re.compile(
    r"(HSA|HIP|ROCR|ROCM|ROC|ROCBLAS|HIPBLASLT|MIOPEN|AMD|GPU|CUDA|TORCH|PYTORCH)_\w+|LD_(LIBRARY_PATH|PRELOAD)"
)
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSWORD|KEY")
_OUTPUT_LINES = 40
_NAME_VARIABLES = ("USER", "LOGNAME", "USERNAME", "SUDO_USER")
_ANY_HOME = re.compile(
    r"(?:/mnt/[a-z]|\b[A-Za-z]:)?[/\\]{1,2}Users[/\\]{1,2}(?:[\w.-]+(?: [\w.-]+)+(?=[/\\])|[^/\\\s:'\"`]+)"
    r"|(?:(?:/var)?/home|(?:/run)?/media)/[^/\s:'\"`]+",
    re.IGNORECASE,
)
_WORD = re.compile(r"\S+")


def summary(facts: Facts) -> dict[str, str]:
    python = facts.interpreter
    cards = [_card(gpu) for gpu in facts.gpus]
    packages = [
        f"{name} {python.installed[name]}" for name in (*MAIN_PROJECTS, "numpy") if name in python.installed
    ]
    system = [facts.system, facts.linux and f"Linux {facts.linux}", python.glibc and f"glibc {python.glibc}"]
    from_pip = [
        f"{name} {python.installed[name]}" for name in (RUNTIME_PROJECT, "rocm") if name in python.installed
    ]
    installed = [f"{found.version} in {found.path}" for found in facts.installations]
    rows = {
        "System": ", ".join(filter(None, system)),
        "GPUs": "; ".join(cards) or "none found",
        "ROCm": "; ".join([*from_pip, *installed]) or "none found",
        "Python": f"{python.version} in {python.prefix}",
        "Packages": ", ".join(packages) or "no torch",
        "Release": facts.receipt.tag if facts.receipt else "",
        "GPU code": ", ".join(facts.torch.targets) if facts.torch else "",
        "HIP loaded": str(facts.trial.hip_library or ""),
        "torch sees": "" if facts.trial.devices is None else ", ".join(facts.trial.devices) or "no GPU",
        "Computation": _computation(facts),
    }
    return {name: text.one_line(value) for name, value in rows.items() if value}


def for_terminal(facts: Facts, findings: Sequence[Finding]) -> str:
    parts = ["\n".join(f"{name:<13}{value}" for name, value in summary(facts).items())]
    parts += [
        f"{finding.severity}: {text.one_line(finding.cause)} [{finding.id}]\n"
        f"  Fix: {text.one_line(finding.fix)}"
        for finding in findings
    ]
    verdict = (
        "No problem found." if facts.trial.computed_on else "Nothing looks wrong, but nothing was computed."
    )
    return "\n\n".join(parts if findings else [*parts, verdict])


def as_data(
    facts: Facts, findings: Sequence[Finding], verification: Verification | None, *, anonymise: bool
) -> object:
    def clean(data: object) -> object:
        if isinstance(data, dict):
            return {key: clean(value) for key, value in data.items()}
        if isinstance(data, list):
            return list(map(clean, data))
        if isinstance(data, str):
            return anonymous(text.plain(data)) if anonymise else text.plain(data)
        return data

    checked = verification.to_data() if verification else None
    return clean({"findings": list(map(asdict, findings)), "verification": checked})


def problem_report(facts: Facts, findings: Sequence[Finding]) -> str:
    machine = [f"{name:<13}{value}" for name, value in (summary(facts) | {"relbot": __version__}).items()]
    settings = [
        f"{name}={text.one_line(value)}"
        for name, value in sorted(facts.variables.items())
        if _RELEVANT_VARIABLE.fullmatch(name) and not _SECRET_NAME.search(name)
    ]
    listed = [f"- {finding.severity} `{finding.id}`: {_prose(finding.cause)}" for finding in findings]
    parts = ["## Problem report", _block(machine), "### Variables", _block(settings or ["none set"])]
    parts += ["### Findings", "\n".join(listed) or "None."]
    for failure in facts.trial.failures:
        if lines := failure.output.strip().splitlines()[-_OUTPUT_LINES:]:
            parts += [f"### {_prose(failure.doing)}", _block(text.shorten(line, 400) for line in lines)]
    return "\n\n".join(parts)


def checks_as_markdown(verification: Verification) -> str:
    arch = f" ({verification.card_arch})" if verification.card_arch else ""
    ran_on = f"{verification.device}{arch}, {verification.kernel}"
    parts = [
        "## Checks",
        f"Run on {_cell(ran_on)}." if verification.device else "Nothing ran on a GPU.",
        _table(("Check", "Result", "Detail"), ((c.title, c.outcome, c.detail) for c in verification.checks)),
    ]
    if verification.benchmark:
        rows = ((each.name, f"{each.value:,g} {each.unit}") for each in verification.benchmark)
        parts += ["## Benchmark", _table(("Measurement", "Result"), rows)]
    return "\n\n".join(parts)


def anonymous(words: str) -> str:
    """Hides home folders and the user's name in text to post. Outside paths, the name may be any word."""
    home = os.path.expanduser("~").rstrip("/\\")  # noqa: PTH111 (Path.home raises for a user without one)
    if len(home) > 1:
        for spelling in sorted({home, os.path.realpath(home)}, key=len, reverse=True):
            words = re.sub(rf"(?<![\w.-]){re.escape(spelling)}(?![\w-]|\.\w)", "~", words)
    words = _ANY_HOME.sub("~", words)
    names = {os.environ.get(variable, "") for variable in _NAME_VARIABLES} | {re.split(r"[/\\]", home)[-1]}
    alternatives = "|".join(map(re.escape, sorted(names - {"", "~"}, key=len, reverse=True)))
    if not alternatives:
        return words
    name = re.compile(rf"(?<![A-Za-z0-9])(?:{alternatives})(?![A-Za-z0-9])", re.IGNORECASE)
    return _WORD.sub(
        lambda word: name.sub("USER", word[0]) if re.search(r"[/\\@]", word[0]) else word[0], words
    )


def _computation(facts: Facts) -> str:
    trial = facts.trial
    if not trial.computed_on:
        return "not run"
    outcome = "wrong" if trial.wrong else "right"
    if trial.wrong is None:
        outcome = "failed"
    return f"{outcome} on {'device 0' if trial.computed_on == 'cuda' else 'the CPU'}"


def _card(gpu: Gpu) -> str:
    name = gpu.name if gpu.arch in gpu.name else f"{gpu.name} ({gpu.arch})"
    return f"{gpu.index}: {name}{', integrated' if gpu.integrated else ''}"


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [heading, ["---"] * len(heading), *([_cell(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _cell(words: str) -> str:
    return text.markdown(anonymous(text.plain(words)))


def _prose(words: str) -> str:
    return text.prose(anonymous(text.one_line(words)))


def _block(lines: Iterable[str]) -> str:
    return text.code_block(anonymous(text.plain("\n".join(lines))))
