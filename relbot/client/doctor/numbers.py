"""Findings about wrong numbers: in the user's program, and among the operators of `--check`."""

import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from relbot import host, text
from relbot.client.doctor.facts import Facts
from relbot.client.doctor.findings import WRONG_RESULTS, Finding
from relbot.client.doctor.program import Comparison, Event
from relbot.model.manifest import Verification
from relbot.model.operators import OperatorResult

_OF_A_CALL = ("operator", "dtype", "shapes", "device", "file", "line", "through", "backward")
_MAX_OVERFLOWS = 3
_HUNG = 60  # seconds in one call, after which an interrupted program counts as hung


def of_program(facts: Facts, comparison: Comparison) -> Iterator[Finding]:
    wrong, overflows = comparison.of_kind("wrong"), comparison.of_kind("overflow")
    if wrong:
        yield _wrong_call(facts, comparison, wrong)
        # The fault may be the cause of a later overflow.
        overflows = [event for event in overflows if event["time"] < wrong[0]["time"]]
    if overflows:
        yield _overflow(overflows)
    hung = comparison.unfinished and comparison.ended - comparison.unfinished["time"] > _HUNG
    if comparison.exit_code and (hung or not comparison.interrupted):
        yield _failure(comparison)
    elif not comparison.calls:
        yield _nothing_compared(comparison)


def of_operators(facts: Facts, verification: Verification) -> Iterator[Finding]:
    wrong = [operator for operator in verification.operators if operator.state == "wrong"]
    if wrong:
        first = wrong[0]
        yield Finding(
            WRONG_RESULTS,
            f"torch gives wrong results in {name_operators(wrong)}. {first.name}: {_sentence(first.detail)}",
            f"{_first_aid(facts)} send the output of `relbot doctor --check --report` to the wheels' "
            "publisher. `relbot doctor --compare YOUR_SCRIPT` says whether your program is affected.",
            fields={"operator": first.name, "operators": sorted({operator.name for operator in wrong})},
        )
    if failing := [operator for operator in verification.blocking_operators if operator.state == "error"]:
        yield Finding(
            "failing-operators",
            f"Operators that every model needs raise errors: {name_operators(failing)}. "
            + _sentence(failing[0].detail),
            f"Mend anything listed above, then run {facts.install_command}.",
            fields={"operator": failing[0].name},
        )
    if verification.workloads and all(one.state == "untested" for one in verification.operators):
        yield Finding(
            "nothing-compared",
            f"No operator was compared with the CPU: {_sentence(verification.workloads[0].detail)}",
            "Mend anything listed above, and run the command again.",
        )


def name_operators(operators: Sequence[OperatorResult], most: int = 5) -> str:
    """Such as "silu (float16, float32), topk (int64)"."""
    types: dict[str, list[str]] = {}
    for operator in operators:
        types.setdefault(operator.name, []).append(operator.dtype)
    return text.first_few([f"{name} ({', '.join(types[name])})" for name in types], most)


def _wrong_call(facts: Facts, comparison: Comparison, wrong: Sequence[Event]) -> Finding:
    first, script = wrong[0], comparison.script
    culprit = "torch's CPU kernel" if first["device"] == "cpu" else "the card or its software"
    cause = [
        f"The first wrong result came from {_call(first)}: {_sentence(first['detail'])}",
        f"This is a fault of {culprit}, and not of the program.",
    ]
    if first["unstable"]:
        cause.append("The same call was right when it was repeated, as on an overclocked or failing card.")
    if others := dict.fromkeys(one["operator"] for one in wrong if one["operator"] != first["operator"]):
        cause.append(f"Also wrong, later: {text.first_few(others)}.")
    report = "the output of this command with `--report`"
    if script is None:
        advice = f"send {report} to the wheels' publisher. No script was saved: {first['no_script']}."
    elif comparison.script_shows_fault:
        advice = (
            f"send {host.quote(script)} and {report} to the wheels' publisher. "
            "That script shows the fault, and holds none of your data."
        )
    else:
        advice = (
            f"send {report} to the wheels' publisher. {host.quote(script)} makes the same call on random "
            "numbers, but did not show the fault, which may depend on your values or the program's settings."
        )
    fields = {"script": script and str(script), "script_shows_fault": comparison.script_shows_fault}
    fix = f"{_first_aid(facts)} {advice}"
    return Finding(WRONG_RESULTS, " ".join(cause), fix, fields=_fields(first) | fields, code=_code(first))


def _first_aid(facts: Facts) -> str:
    if any(reroute.switched_off for reroute in facts.trial.reroutes):
        return "Switch the release's reroutes on again. If the fault stays,"
    return "Mend anything else that is listed, and undo any overclocking. If the fault stays,"


def _overflow(overflows: Sequence[Event]) -> Finding:
    """One that a wider type avoids comes first. The others, such as a logarithm of zero, may be meant."""
    first, *others = sorted(overflows, key=lambda event: not event["too_small"])
    shared = "The CPU gives the same, so this is no fault of the card."
    if narrow := first["too_small"]:
        cause = f"A result is too large for {narrow} in {_call(first)}, and became infinity or NaN. {shared}"
        wider = "float64" if narrow in ("float32", "bfloat16") else "float32 or bfloat16"
        fix = (
            f"If the output is black or NaN, run that part of the model in {wider}. Image programs have an "
            "option for the VAE, such as `--fp32-vae` or `--no-half-vae`."
        )
    else:
        cause = f"Finite numbers became infinity or NaN in {_call(first)}. {shared}"
        fix = (
            "A wider type does not help. Unless the program means it, look there for a division by zero or "
            "a value that the function does not take."
        )
    if others:
        also = [f"{event['operator']}{_place(event)}" for event in others]
        cause += f" It also happened in {text.first_few(also, _MAX_OVERFLOWS)}."
    return Finding("overflow", cause, fix, "warning", _fields(first), _code(first))


def _failure(comparison: Comparison) -> Finding:
    code, call = comparison.exit_code, comparison.unfinished
    ending = f"exit code {code}"
    if -code in set(signal.Signals):
        ending = signal.Signals(-code).name
    if call:
        what = "hung" if comparison.interrupted else f"ended with {ending}"
        return Finding(
            "operator-crashed",
            f"The program {what} while it ran {_call(call)}.",
            "Give its last lines to `relbot explain`. If that does not help, send them and the output of "
            "this command with `--report` to the wheels' publisher.",
            fields=_fields(call),
            code=_code(call),
        )
    return Finding(
        "program-failed",
        f"The program ended with {ending}, after {text.count(comparison.calls, 'call')} had been compared.",
        "Its own output says why, and `relbot explain` knows many of torch's errors. Mend that, and compare "
        "again.",
    )


def _nothing_compared(comparison: Comparison) -> Finding:
    if unwatched := comparison.of_kind("unwatched"):
        cause = f"This torch cannot be watched: {_sentence(unwatched[0]['detail'])}"
        return Finding("nothing-compared", cause, "Use torch 2.6 or later.")
    return Finding(
        "nothing-compared",
        f"The program computed nothing on {comparison.device} that could be compared.",
        "Give it the arguments with which it uses the GPU, after `--`, and let it run until it has done so. "
        "For a program that computes on the CPU, add `--device cpu`.",
    )


def _call(event: Event) -> str:
    through = f" through {event['through']}" if "through" in event else ""
    backward = " in the backward pass" if event["backward"] else ""
    return f"{event['operator']}({event['inputs']}) on {event['device']}{backward}{_place(event)}{through}"


def _place(event: Event) -> str:
    if "file" not in event:
        return ""
    file = Path(event["file"])
    return f" at {file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file}:{event['line']}"


def _fields(event: Event) -> dict[str, object]:
    return {name: event.get(name) for name in _OF_A_CALL}


def _code(event: Event) -> str:
    return str(event.get("code", ""))


def _sentence(words: str) -> str:
    return words.rstrip(".") + "."
