"""`relbot doctor`: say why torch does not work here, and how to fix it."""

import argparse
import re
from pathlib import Path

from relbot import console
from relbot.client.doctor import report
from relbot.client.doctor.examination import examine, run_all_checks, run_program
from relbot.client.doctor.facts import gather
from relbot.client.doctor.program import Program
from relbot.client.environment.projects import find_python, readable_project
from relbot.commands import options
from relbot.errors import CheckError, UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--python", type=Path, metavar="PATH", help="an interpreter or environment; default: the active one")
    work = parser.add_mutually_exclusive_group().add_argument
    work("--no-compute", action="store_true", help="run nothing on the GPU, for a machine that it freezes")
    work("--check", action="store_true", help="also compare torch's operators with the CPU, in some minutes")
    work("--compare", type=Path, metavar="SCRIPT", help="run your program, and name its first wrong result")
    add("--device", type=_device, help="for --check or --compare: cuda, cuda:N or cpu; default: the GPU")
    add("--report", action="store_true", help="print a problem report, without user names or home paths")
    options.add_json(parser)
    add("arguments", nargs="*", metavar="-- ARGUMENT", help="the arguments of --compare's program")


def run(args: argparse.Namespace) -> int:
    if args.arguments and not args.compare:
        raise UsageError(f"'{args.arguments[0]}' is no option.", "To run a program, use --compare SCRIPT.")
    if args.device and not (args.check or args.compare):
        raise UsageError("--device says what --check or --compare tests.", "Add one of those.")
    program = Program(args.compare, args.arguments) if args.compare else None
    python = find_python(args.python, readable_project(Path.cwd()))
    facts = gather(python, compute=not args.no_compute, device=args.device)
    verification = run_all_checks(facts) if args.check else None
    comparison = run_program(facts, program, keep_stdout_clear=args.json or args.report) if program else None
    results = report.Results(facts, examine(facts, verification, comparison), verification, comparison)
    if args.json:
        console.emit_json(report.as_data(results, anonymise=args.report))
    else:
        console.emit(report.problem_report(results) if args.report else report.for_terminal(results))
    return CheckError.exit_code if any(finding.severity == "error" for finding in results.findings) else 0


def _device(name: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise argparse.ArgumentTypeError(f"'{name}' is not cuda, cuda:N or cpu. torch calls an AMD GPU cuda.")
    return name
