"""Measures what `relbot build` costs after a first build, in CPU time against that cold build.

    python benchmarks/build_cache.py --arch A --python P --second-arch A2 --second-python P2 [--torch V]
        [SCENARIO...]

Run it in a maintainer's repository whose work folder is empty, on Linux, with ccache. Each scenario is a
whole `relbot build`, timed with all its children. Results gather in --results, so scenarios can be run apart.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path

TARGETS = {"again": 0.05, "again-from-cache": 0.05, "second-python": 0.20, "second-gpu": 0.45}
OVERHEAD_TARGET = 0.02
# relbot's own process, without the programs that it runs.
TIMED_RELBOT = """
import atexit, sys, time
from relbot.cli import main
atexit.register(lambda: print(time.process_time()))
sys.exit(main(sys.argv[1:]))
"""


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(args, scenario, results):
    arch = args.second_arch if scenario == "second-gpu" else args.arch
    python = args.second_python if scenario == "second-python" else args.python
    options = ["--fresh"] if scenario == "again-from-cache" else []
    out = args.results.parent / f"dist-{scenario}"
    selection = ["--arch", arch, "--python", python, "--torch", args.torch, "--out", out, "--no-gpu"]
    command = [sys.executable, "-c", TIMED_RELBOT, "build", *selection, *options]
    before = children_cpu()
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    cpu = children_cpu() - before
    if done.returncode != 0:
        sys.exit(f"The {scenario} build failed: see {out}/build.log")
    steps = json.loads((out / "manifest.json").read_text())["steps"]
    # A finished wheel comes with the counts of the run that made it.
    earlier = [step for other in results if other != scenario for step in results[other]["steps"]]
    misses = sum(step["cache_misses"] for step in steps if step not in earlier)
    return {"cpu": cpu, "relbot": float(done.stdout.split()[-1]), "steps": steps, "misses": misses}


def report(results):
    cold = results["cold"]["cpu"]
    print(f"{'':18}{'CPU s':>8}{'of cold':>9}{'target':>8}{'compiled':>10}{'relbot s':>10}")
    for name, result in results.items():
        cpu = result["cpu"]
        target = f"{TARGETS[name]:.0%}" if name in TARGETS else ""
        print(f"{name:18}{cpu:8.0f}{cpu / cold:9.1%}{target:>8}{result['misses']:10}{result['relbot']:10.1f}")
    own = max(result["relbot"] for result in results.values())
    print(f"relbot's own process took at most {own / cold:.2%} of cold; the target is {OVERHEAD_TARGET:.0%}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenarios", nargs="*", default=["cold", *TARGETS], help="default: all, in order")
    for name in ("--arch", "--python", "--second-arch", "--second-python"):
        parser.add_argument(name, required=True)
    parser.add_argument("--torch", default="")
    parser.add_argument("--results", type=Path, default=Path("benchmark/results.json"))
    args = parser.parse_args()
    if unknown := set(args.scenarios) - {"cold", *TARGETS}:
        parser.error(f"there is no scenario {unknown.pop()}; choose from cold, {', '.join(TARGETS)}")
    args.results.parent.mkdir(parents=True, exist_ok=True)
    results = json.loads(args.results.read_text()) if args.results.exists() else {}
    if "cold" not in (*results, args.scenarios[0]):
        parser.error("run the cold scenario first")
    for scenario in args.scenarios:
        results[scenario] = measure(args, scenario, results)
        args.results.write_text(json.dumps(results, indent=2))
    report(results)


if __name__ == "__main__":
    main()
