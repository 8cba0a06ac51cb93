"""Runs relbot's GPU checks on the null GPU, and says for each whether all its kernels were found.

    python OUT/run.py --gpu gfx906 [--python PYTHON] [--no-miopen] [--json FILE] [CHECK ...]
    python OUT/run.py --gpu gfx906 --program PROGRAM [ARGUMENT ...]

OUT is the folder that build.py filled. No kernel runs and no number is compared: this is not a GPU test.
It exits with 1 if a check missed a kernel or did not reach its end.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
TIMEOUT = 1800
DISCLAIMER = "The null GPU runs no kernel. This shows that code is found, not that numbers are right."
PROBE_WITHOUT_MIOPEN = (
    "import runpy, torch; torch.backends.cudnn.enabled = False; "
    "runpy.run_module('relbot_probe', run_name='__main__')"
)
# GPU -> the ELF machine numbers of the code that it runs: its own, then its generic target's.
MACHINES = {
    "gfx803": (0x2A,),
    "gfx900": (0x2C, 0x51),
    "gfx906": (0x2F, 0x51),
    "gfx908": (0x30,),
    "gfx90c": (0x32, 0x51),
    "gfx1010": (0x33, 0x52),
    "gfx1011": (0x34, 0x52),
    "gfx1012": (0x35, 0x52),
    "gfx1030": (0x36, 0x53),
    "gfx1100": (0x41, 0x54),
}


def variables(gpu: str, journal: Path) -> dict[str, str]:
    """The environment of a program that runs on the null GPU."""
    return os.environ | {
        "LD_PRELOAD": str(HERE / "null_gpu.so"),
        "NULL_GPU_TARGET": f"{gpu}:xnack-" if re.match("gfx9|gfx101", gpu) else gpu,
        "NULL_GPU_MACHINES": " ".join(map(str, MACHINES[gpu])),
        "NULL_GPU_JOURNAL": str(journal),
        "PYTORCH_NO_HIP_MEMORY_CACHING": "1",  # a reused block is not zero, and reads as an error
        "PYTORCH_NO_CUDA_MEMORY_CACHING": "1",
        "HOME": str(journal.parent),  # so that no kernel comes from an earlier run's cache
        "XDG_CACHE_HOME": str(journal.parent),
    }


def run_program(command: list[str], gpu: str, cwd: Path | None = None) -> dict:
    """Runs any program on the null GPU, and returns its report."""
    with tempfile.TemporaryDirectory() as folder:
        journal = Path(folder, "journal")
        journal.touch()
        env = variables(gpu, journal)
        try:
            ended = subprocess.run(command, cwd=cwd, env=env, capture_output=True, timeout=TIMEOUT)
        except subprocess.TimeoutExpired:
            return summarise(journal.read_text(), f"no end within {TIMEOUT} seconds", "")
        printed = (ended.stdout + ended.stderr).decode(errors="replace")
        errors = re.findall(r"(?im)^.*error.*$", printed)
        failure = ": ".join([f"exit code {ended.returncode}", *errors[:1]]) if ended.returncode else ""
        return summarise(journal.read_text(), failure, printed)


def run_check(check: str, python: str, gpu: str, miopen: bool) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        answer_file = Path(folder, "answer.json")
        arguments = json.dumps({"operation": check, "device": "cuda:0", "reference": False})
        probe = ["-m", "relbot_probe"] if miopen else ["-c", PROBE_WITHOUT_MIOPEN]
        report = run_program([python, "-B", *probe, "gpu", "compare", arguments, str(answer_file)], gpu, HERE)
        answer = json.loads(answer_file.read_text()) if answer_file.exists() else {}
    if reason := answer.get("failure") or answer.get("untested"):
        report["reason"] = reason.strip().splitlines()[0]
        if not report["misses"]:
            report["outcome"] = "untested" if "untested" in answer else "stopped"
    return report | {"libraries": [path for path in answer.get("mapped", ()) if ".so" in Path(path).name]}


def summarise(journal: str, failure: str, printed: str) -> dict:
    events = defaultdict(list)
    for line in journal.splitlines():
        event, name, place = line.split("\t")
        events[event].append((name, Path(place).name))
    found = {name for name, _ in events["found"]}
    never_found = [(name, "any loaded module") for name, _ in events["absent"] if name not in found]
    misses = sorted({*events["miss"], *never_found})
    unimplemented = sorted({name for name, _ in events["unimplemented"]})
    # A caller that ignores such an error may skip kernels, so the run would prove too little.
    reason = failure or (f"the null GPU lacks {', '.join(unimplemented)}" if unimplemented else "")
    reason = reason or ("" if events["launch"] or misses else "it launched no kernel")
    return {
        "outcome": "missing" if misses else "stopped" if reason else "found",
        "reason": reason,
        "launches": len(events["launch"]),
        "kernels": dict(Counter(place for _, place in sorted(set(events["launch"])))),
        "misses": [{"kernel": name, "in": place} for name, place in misses],
        "unimplemented": unimplemented,
        "output": printed[-4000:],
    }


def describe(name: str, report: dict) -> str:
    parts = [f"{sum(report['kernels'].values())} kernels found in {report['launches']} launches"]
    places = Counter(miss["in"] for miss in report["misses"])
    parts += [f"{count} missing from {place}" for place, count in places.items()]
    parts += [report["reason"][:300]] if report["reason"] else []
    return f"{report['outcome']:<9}{name}: {'; '.join(parts)}"


def main() -> int:
    checks = json.loads((HERE / "checks.json").read_text())
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checks", nargs="*", metavar="CHECK", help="default: all")
    parser.add_argument("--gpu", required=True, choices=MACHINES, help="the GPU to report")
    parser.add_argument(
        "--python", default=sys.executable, help="the Python that has torch; default: this one"
    )
    parser.add_argument("--no-miopen", action="store_true", help="make torch use its own kernels instead")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the reports here")
    parser.add_argument("--program", nargs=argparse.REMAINDER, help="run this in place of the checks")
    args = parser.parse_args()
    if unknown := set(args.checks) - set(checks):
        parser.error(f"there is no check {', '.join(sorted(unknown))}. Use any of: {', '.join(checks)}")
    python = str(Path(args.python).absolute()) if os.sep in args.python else args.python
    reports = {}
    for name in args.program[:1] if args.program else args.checks or checks:
        reports[name] = (
            run_program(args.program, args.gpu)
            if args.program
            else run_check(name, python, args.gpu, not args.no_miopen)
        )
        print(
            reports[name]["output"] if args.program else "", describe(name, reports[name]), sep="", flush=True
        )
    print(DISCLAIMER)
    if args.json:
        args.json.write_text(
            json.dumps(
                {"note": DISCLAIMER, "gpu": args.gpu, "miopen": not args.no_miopen, "checks": reports},
                indent=1,
            )
            + "\n"
        )
    return any(report["outcome"] in ("missing", "stopped") for report in reports.values())


if __name__ == "__main__":
    sys.exit(main())
