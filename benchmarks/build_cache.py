"""Measures what `relbot build` costs after a first build, in CPU time against that cold build.

    python benchmarks/build_cache.py --arch A --python P --second-arch A2 --second-python P2 [--torch V]
        [--sample 0.1] [--cold-seconds S] [SCENARIO...]

Run it in a maintainer's repository whose work folder is empty, on Linux, with ccache. Each scenario is a
whole `relbot build`, timed with all its children. Results gather in --results, so scenarios can be run apart.

With --sample, the second GPU compiles only that share of the commands that miss the cache, chosen by a fixed
seed. The others get an empty object and are charged the sample's mean, and the cache is not written to. Such
a torch cannot be imported, so that build stops before the companions: they are charged as in the cold build.
"""

import argparse
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SEED = 906
ALWAYS_COMPILED = 2  # the first misses also pay for any precompiled headers, so they stay out of the mean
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


def run_build(args, name, arch, python, *options):
    out = args.results.parent / f"dist-{name}"
    selection = ["--arch", arch, "--python", python, "--torch", args.torch, "--out", out, "--no-gpu"]
    before = children_cpu()
    command = [sys.executable, "-c", TIMED_RELBOT, "build", *selection, *options]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    result = {"cpu": children_cpu() - before, "relbot": float(done.stdout.split()[-1])}
    if done.returncode == 0:
        result["steps"] = json.loads((out / "manifest.json").read_text())["steps"]
    return result, out


def whole(args, results, name, arch, python, *options):
    result, out = run_build(args, name, arch, python, *options)
    if "steps" not in result:
        sys.exit(f"The {name} build failed: see {out}/build.log")
    # A finished wheel comes with the counts of the run that made it.
    earlier = [step for other in results if other != name for step in results[other].get("steps", [])]
    return result | {"misses": sum(step["cache_misses"] for step in result["steps"] if step not in earlier)}


def sampled(args, cold):
    """The second GPU, with this script between ccache and the compiler."""
    from ruamel.yaml import YAML

    config = YAML(typ="base").load(Path(".github/relbot.yml"))
    with tempfile.TemporaryDirectory() as scratch, tempfile.NamedTemporaryFile("w", dir=".github") as file:
        subprocess.run(["cc", "-c", "-x", "c", os.devnull, "-o", f"{scratch}/empty.o"], check=True)
        prefix = f"{sys.executable} {Path(__file__).resolve()} --compile {scratch} {args.sample}"
        for target in config["targets"]:
            target["env"] = target.get("env", {}) | {"CCACHE_PREFIX": prefix, "CCACHE_READONLY": "1"}
        json.dump(config, file)
        file.flush()
        result, out = run_build(args, "second-gpu", args.second_arch, args.python, "--config", file.name)
        compiles = [json.loads(path.read_text()) for path in Path(scratch).glob("*.json")]
    if "steps" not in result:
        if "cannot be imported" not in (out / "failure.json").read_text():
            sys.exit(f"The sampled build failed before torch's wheel was made: see {out}/build.log")
        result["cpu"] += sum(step["cpu_seconds"] for step in cold["steps"][2:])
    sample = [each["cpu"] for each in compiles if each["fate"] == "sampled"]
    skipped = sum(each["fate"] == "skipped" for each in compiles)
    return result | {
        "cpu": result["cpu"] + skipped * statistics.mean(sample),
        "error": skipped * statistics.stdev(sample) / len(sample) ** 0.5,
        "misses": len(compiles),
        "sample": len(sample),
    }


def compile_or_skip(scratch, share, command):
    """What ccache runs on a miss, and for all that it cannot cache."""
    if "-c" not in command or "-o" not in command:
        os.execvp(command[0], command)
    output = Path(command[command.index("-o") + 1])
    if "CMakeScratch" in str(Path.cwd()) or ".dir/" not in str(output.resolve()):
        os.execvp(command[0], command)  # a trial compile of CMake's, whose result matters
    if len(list(scratch.glob("*.json"))) < ALWAYS_COMPILED:
        fate = "always"
    else:
        fate = "sampled" if random.Random(f"{SEED} {output.name}").random() < share else "skipped"
    record = scratch / f"{os.getpid()}-{output.name}.json"
    record.touch()
    code = 0
    if fate == "skipped":
        output.write_bytes((scratch / "empty.o").read_bytes())
        dependencies = command[command.index("-MF") + 1] if "-MF" in command else output.with_suffix(".d")
        Path(dependencies).write_text(f"{output}:\n")
    else:
        code = subprocess.run(command, check=False).returncode
    record.write_text(json.dumps({"fate": fate, "cpu": children_cpu()}))
    sys.exit(code)


def measure(args, scenario, results):
    if scenario == "second-gpu" and args.sample:
        return sampled(args, results["cold"])
    arch = args.second_arch if scenario == "second-gpu" else args.arch
    python = args.second_python if scenario == "second-python" else args.python
    options = ["--fresh"] if scenario == "again-from-cache" else []
    return whole(args, results, scenario, arch, python, *options)


def report(results, cold):
    print(f"{'':18}{'CPU s':>8}{'of cold':>9}{'target':>8}{'compiled':>10}{'relbot s':>10}")
    for name, result in results.items():
        cpu = cold if name == "cold" else result["cpu"]
        target = f"{TARGETS[name]:.0%}" if name in TARGETS else ""
        line = f"{name:18}{cpu:8.0f}{cpu / cold:9.1%}{target:>8}{result['misses']:10}{result['relbot']:10.1f}"
        if "sample" in result:
            line += f"  from a sample of {result['sample']}, standard error {result['error'] / cold:.1%}"
        print(line)
    own = max(result["relbot"] for result in results.values())
    print(f"relbot's own process took at most {own / cold:.2%} of cold; the target is {OVERHEAD_TARGET:.0%}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenarios", nargs="*", default=["cold", *TARGETS], help="default: all, in order")
    for name in ("--arch", "--python", "--second-arch", "--second-python"):
        parser.add_argument(name, required=True)
    parser.add_argument("--torch", default="")
    parser.add_argument("--sample", type=float, help="the share of the second GPU's compiles to run")
    parser.add_argument("--cold-seconds", type=float, help="the cold build's CPU time, if it was interrupted")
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
    report(results, args.cold_seconds or results["cold"]["cpu"])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--compile"]:
        compile_or_skip(Path(sys.argv[2]), float(sys.argv[3]), sys.argv[4:])
    main()
