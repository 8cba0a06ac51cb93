"""Runs the operator gate on the null GPU, and says for each operator whether its kernels were found.

    python OUT/gate.py --gpu gfx906 [--python PYTHON] [--no-miopen] [--jobs N] [--json FILE] [CASES ...]

CASES are the starts of cases' names, such as `diffusion` or `samples/*/float32`. No kernel runs and no number
is compared. It exits with 1 if an operator missed a kernel or crashed, or if a part of the gate is absent.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from run import DISCLAIMER, HERE, MACHINES, variables

# From the worst to the best.
OUTCOMES = {
    "silent": "missed a kernel and raised no error",
    "crashed": "ended or hung the process",
    "missing": "missed a kernel and raised an error",
    "stopped": "always raised another error, or used a HIP function that the null GPU lacks",
    "found": "found every kernel",
    "no-kernel": "launched nothing, like a copy or an operator that is rerouted to the CPU",
}


class Run:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder = args, folder
        self.crashes: dict[tuple[str, str, bool], str] = {}
        self.lost: dict[str, str] = {}

    def start(self, name: str, **options: object) -> str:
        """Runs one process to its end, and returns how it failed."""
        journal = self.folder / f"{name}.journal"
        journal.write_text("")
        options |= {"device": self.args.device, "folder": str(self.folder)}
        command = [self.args.python, "-B", HERE / "gate_worker.py", json.dumps(options)]
        ended = subprocess.run(command, env=variables(self.args.gpu, journal), capture_output=True)
        errors = re.findall(r"(?im)^.*error.*$", ended.stderr.decode(errors="replace"))
        return ": ".join([f"exit code {ended.returncode}", *errors[-2:]]) if ended.returncode else ""

    def work(self, worker: str) -> None:
        """Starts another process after each crash, until no case is left."""
        options = {"worker": worker, "threads": 1, "timeout": self.args.timeout, "miopen": self.args.miopen}
        note, again = self.folder / f"{worker}.note", ""
        while True:
            note.write_text('["", null]')
            if not (failure := self.start(worker, **options, first=again, avoid=list(self.crashes))):
                return
            case, call = json.loads(note.read_text().partition("\n")[0] or '["", null]')
            if not case:
                sys.exit(f"The gate does not start: {failure}")
            print(f"again     {case}: {failure[:200]}", flush=True)
            if call:
                self.crashes[tuple(call[:3])], again = failure, case
            else:
                self.lost[case], again = failure, ""

    def report(self) -> dict:
        lines = [line for path in self.folder.glob("*.results") for line in path.read_text().splitlines()]
        results = list(map(json.loads, lines))
        seen, cases_by_library = defaultdict(list), defaultdict(set)
        for result in results:
            for name, dtype, _, found in result["operators"]:
                seen[name, dtype].append(found)
                for library in (place for place in found["places"] if place.startswith("lib")):
                    cases_by_library[library].add(result["case"])
        crashes = {(name, dtype): failure for (name, dtype, _), failure in self.crashes.items()}
        return {
            "note": DISCLAIMER,
            "gpu": self.args.gpu,
            "miopen": self.args.miopen,
            "cases": len(results) + len(self.lost),
            "absent": json.loads((self.folder / "missing.json").read_text()),
            "unfinished": self.lost
            | {one["case"]: one["stopped"][:200] for one in results if one["stopped"]},
            "cases_by_library": {library: sorted(cases) for library, cases in cases_by_library.items()},
            "operators": [sum_up(*key, seen[key], crashes.get(key, "")) for key in sorted({*seen, *crashes})],
        }


def sum_up(name: str, dtype: str, seen: list[dict], crash: str) -> dict:
    silent = sorted({overload for one in seen for overload in one["silent"]})
    places = sorted({miss["in"] for one in seen for miss in one["misses"]})
    lacking = sorted({function for one in seen for function in one.get("unimplemented", ())})
    error = next((one["error"] for one in seen if one["error"]), "")
    if silent:
        outcome, reason = "silent", f"{', '.join(silent)}: missing from {', '.join(places)}"
    elif crash:
        outcome, reason = "crashed", crash
    elif places:
        outcome, reason = "missing", f"missing from {', '.join(places)}"
    elif lacking or not any(one["returned"] for one in seen):
        outcome, reason = "stopped", f"the null GPU lacks {', '.join(lacking)}" if lacking else error
    else:
        outcome, reason = "found" if any(one["launches"] for one in seen) else "no-kernel", error
    return {"name": name, "dtype": dtype, "outcome": outcome} | ({"reason": reason[:300]} if reason else {})


def show(report: dict) -> None:
    for outcome in list(OUTCOMES)[:4]:
        for one in (one for one in report["operators"] if one["outcome"] == outcome):
            print(f"{outcome:<10}{one['name']} in {one['dtype']}: {one['reason']}")
    for group, reason in report["absent"].items():
        print(f"absent    {group}: {reason}")
    print(f"Of {report['cases']:,} cases, {len(report['unfinished']):,} did not reach their end.")
    counts = Counter(one["outcome"] for one in report["operators"])
    for outcome, meaning in OUTCOMES.items():
        print(f"{counts[outcome]:>6,} pairs of operator and type {meaning}")
    print(DISCLAIMER)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASES", default=["*"], help="default: all")
    parser.add_argument("--gpu", required=True, choices=MACHINES, help="the GPU to report")
    parser.add_argument("--python", default=sys.executable, help="the Python that has torch")
    parser.add_argument("--device", default="cuda:0", help="torch's name of the device")
    parser.add_argument("--no-miopen", dest="miopen", action="store_false", help="use torch's own kernels")
    parser.add_argument("--jobs", type=int, default=min(4, os.cpu_count() or 1), help="processes at a time")
    parser.add_argument("--timeout", type=float, default=120, help="seconds after which a call has hung")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the report here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(args.jobs) as pool:
        run = Run(args, Path(folder))
        if failure := run.start("names", patterns=args.cases):
            sys.exit(f"The gate does not start: {failure}")
        if not json.loads(Path(folder, "cases.json").read_text()):
            parser.error(f"no case starts with {' or '.join(args.cases)}")
        list(pool.map(run.work, [f"w{number}" for number in range(args.jobs)]))
        report = run.report()
    show(report)
    if args.json:
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    failed = any(one["outcome"] in ("silent", "crashed", "missing") for one in report["operators"])
    return failed or bool(report["absent"])


if __name__ == "__main__":
    sys.exit(main())
