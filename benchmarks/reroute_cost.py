"""Measures what a release's reroutes add to `import torch` and to calls of operators.

    python benchmarks/reroute_cost.py PYTHON [--device cuda] [--runs 5]

PYTHON has a real torch, and is left as it is. The settings hold every reroute of every bundled recipe and
of every missing library, which is more than any release has. The targets are 3% of `import torch`, and 2% of
a call of another operator. The calls are on tiny tensors, where an added cost shows most.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from relbot.datafiles import DataFiles
from relbot.model.reroutes import Reroute
from relbot.recipes import missing_libraries, reading
from relbot.startup.settings import Settings

# Both halves are timed in one process, so that other work on the machine slows them alike.
IMPORT = """
import json, sys, time
sys.path.append(sys.argv[1])
start = time.process_time()
import torch
imported = time.process_time()
import relbot_settings
relbot_settings.start()
relbot_settings.reroute()
print(json.dumps([imported - start, time.process_time() - imported]))
"""
CALLS = """
import json, statistics, sys, timeit
import torch
sys.path.append(sys.argv[1])
from relbot_settings import kernels, reroutes

device = sys.argv[2]
torch.set_num_threads(1)
x = torch.rand(16, 16, device=device)
row, image = x[0], x[None, None]
calls = {
    "add": lambda: x + x,
    "silu": lambda: torch.nn.functional.silu(x),
    "sum": lambda: x.sum(),
    "view": lambda: x.view(-1),
    "conv2d, which is rerouted": lambda: torch.conv2d(image, image),
    "mm, which is rerouted for other shapes": lambda: x @ x,
    "mv, which is rerouted": lambda: x @ row,
}
times = {name: ([], []) for name in calls}
for turn in range(200):
    is_on = turn % 4 in (1, 2)
    library = kernels.register(reroutes.of_release() if is_on else [], device, "aten")
    for name, call in calls.items():
        call()
        times[name][is_on].append(min(timeit.repeat(call, number=20, repeat=5)) / 20)
    library._destroy()
print(json.dumps({name: list(map(statistics.median, both)) for name, both in times.items()}))
"""


def every_reroute() -> tuple[Reroute, ...]:
    rules = [rule for source in reading.read_all(DataFiles()).values() for rule in source.content.rules]
    found = [record for rule in rules for entry in rule.reroutes for record in entry.records(entry.remedy)]
    libraries = ("rocBLAS", "rocSOLVER", "rocBLAS's set of fallback tables")
    return missing_libraries.with_reroutes_for(libraries, found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", type=Path)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    reroutes = every_reroute()
    with tempfile.TemporaryDirectory() as folder:
        Settings("benchmark", reroutes=reroutes, device=args.device).write_into(Path(folder))

        def run(program: str):
            return json.loads(
                subprocess.check_output([args.python, "-I", "-c", program, folder, args.device])
            )

        run(IMPORT)  # compiles the settings' modules, as an installer does
        imports = [run(IMPORT) for _ in range(args.runs)]
        calls = run(CALLS)
    stock, added = (statistics.median(times) for times in zip(*imports, strict=True))
    print(f"{len(reroutes)} reroutes, on {args.device}")
    print(
        f"import torch: {stock * 1e3:.0f} ms of CPU time, and {added * 1e3:.1f} ms more ({added / stock:.1%})"
    )
    for name, (before, after) in calls.items():
        print(f"{name}: {before * 1e6:.2f} µs, then {after * 1e6:.2f} µs ({after / before - 1:+.1%})")


if __name__ == "__main__":
    main()
