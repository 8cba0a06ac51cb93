"""`relbot doctor`: say why torch does not work here, and how to fix it."""

import argparse
from pathlib import Path

from relbot import console
from relbot.client.doctor import report
from relbot.client.doctor.examination import examine, run_all_checks
from relbot.client.doctor.facts import gather
from relbot.client.install.projects import find_project, find_python
from relbot.commands import options
from relbot.errors import CheckError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--python", type=Path, metavar="PATH", help="an interpreter or environment; default: the active one")
    work = parser.add_mutually_exclusive_group().add_argument
    work("--no-compute", action="store_true", help="run nothing on the GPU, for a machine that it freezes")
    work("--check", action="store_true", help="also run the GPU checks and the benchmark, shown as Markdown")
    add("--report", action="store_true", help="print a problem report, without user names or home paths")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    facts = gather(find_python(args.python, find_project(Path.cwd())), compute=not args.no_compute)
    verification = run_all_checks(facts) if args.check else None
    findings = examine(facts, verification)
    if args.json:
        console.emit_json(report.as_data(facts, findings, verification, anonymise=args.report))
    else:
        console.emit((report.problem_report if args.report else report.for_terminal)(facts, findings))
        if verification:
            console.emit("\n" + report.checks_as_markdown(verification))
    return CheckError.exit_code if any(finding.severity == "error" for finding in findings) else 0
