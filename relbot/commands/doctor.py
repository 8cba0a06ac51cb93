"""`relbot doctor`: say why torch does not work here, and how to fix it."""

import argparse
from pathlib import Path

from relbot import console
from relbot.commands import options
from relbot.doctor import report
from relbot.doctor.examination import examine
from relbot.doctor.facts import Facts, gather
from relbot.doctor.override import borrowed_arch
from relbot.doctor.privacy import anonymous
from relbot.doctor.runtime import wanted_variables
from relbot.errors import CheckError
from relbot.machine.python import target_python
from relbot.model.manifest import Verification


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--python", type=Path, metavar="PATH", help="an interpreter or environment; default: the active one")
    add("--check", action="store_true", help="also run the GPU checks and the benchmark, shown as Markdown")
    add("--report", action="store_true", help="print a problem report, without user names or home paths")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    facts = gather(target_python(args.python))
    verification = _run_checks(facts) if args.check else None
    findings = examine(facts, verification)
    if args.json:
        console.emit_json(report.as_data(facts, findings, verification, anonymise=args.report))
    else:
        console.emit((report.problem_report if args.report else report.for_terminal)(facts, findings))
        if verification:
            console.emit("\n" + report.checks_as_markdown(verification))
    return CheckError.exit_code if any(finding.severity == "error" for finding in findings) else 0


def _run_checks(facts: Facts) -> Verification | None:
    if not facts.trial.imported:
        console.warn("The checks were not run, because torch does not import.")
        return None
    from relbot.verify.runner import run_checks

    archs: tuple[str, ...] = ()
    if facts.receipt and not facts.wants_gpu:
        archs = facts.receipt.key.archs
    elif facts.main_gpu:
        archs = (borrowed_arch(facts) or facts.main_gpu.arch,)
    # The variables stay as the user has them. The benchmark also times attention without these,
    # which it cannot do for one that the environment's start-up file would set again.
    always_set = facts.receipt.runtime_env if facts.receipt else {}
    names = [name for name in wanted_variables(facts) if name in facts.variables and name not in always_set]
    kept = {name: facts.variables[name] for name in names}
    return run_checks(facts.interpreter.path, archs=archs, runtime_env=kept, log=_show_progress)


def _show_progress(message: str) -> None:
    """One line for each check. Its tracebacks would bury the findings."""
    if "\n" not in message:
        console.log(anonymous(message))
