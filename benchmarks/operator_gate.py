"""Proves the operator gate on a real GPU of any make. Exits with 1 if the gate misjudges.

    python benchmarks/operator_gate.py healthy [--seed N] [--memory GB]
    python benchmarks/operator_gate.py planted [--seed N] [--core] [--cases START ...]

Run it with a Python that has torch 2.11 or later, torchvision, transformers, diffusers and relbot.
`healthy` times the gate, and counts its alarms and the real models' operators that it ran. `planted` plants
faults in operators drawn from those, has them mended, and compares the models with the CPU.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch

from relbot import host
from relbot.model.operators import is_core
from relbot.startup.settings import Settings
from relbot.startup.shipped.siblings import family
from relbot.verify.mending import mend
from relbot.verify.runner import run_operators

HERE = Path(__file__).resolve().parent
# Like an old card: plain attention only, and little memory, which the four processes of a sweep share.
SMALL_CARD = """
import sys, torch
processes = 4 if '"threads": 1' in sys.orig_argv[-2] else 1
torch.cuda.set_per_process_memory_fraction({} / processes / torch.cuda.get_device_properties(0).total_memory)
for kernel in ("flash", "mem_efficient", "cudnn"):
    getattr(torch.backends.cuda, f"enable_{{kernel}}_sdp")(False)
"""


def run_models(folder, device, python=sys.executable, env=None):
    file = Path(tempfile.mkdtemp(dir=folder), "models.pt")
    command = [python, HERE / "real_models.py", device, file]
    if (ended := subprocess.run(command, env=env, capture_output=True, text=True)).returncode:
        sys.exit(f"The models did not run:\n{ended.stderr[-2000:]}")
    return torch.load(file)


def healthy(args, folder):
    env = dict(os.environ)
    if args.memory:
        (folder / "sitecustomize.py").write_text(SMALL_CARD.format(args.memory * 2**30))
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), env.get("PYTHONPATH")]))
    started = time.monotonic()
    report = run_operators(Path(sys.executable), device=args.device, env=env, seed=args.seed, log=print)
    if args.json:
        args.json.write_text(report.model_dump_json())
    print(f"Seed {args.seed}: {time.monotonic() - started:.0f} seconds on {host.usable_cores()} cores.")
    alarms = [one.key for one in report.operators if one.state == "wrong" or one.blocks]
    alarms += [one.id for one in (*report.workloads, *report.sweeps) if one.state != "passed" or one.detail]
    print(f"Alarms: {', '.join(alarms) or 'none'}.")
    traced = {" ".join(pair) for pair in run_models(folder, args.device)["pairs"]}
    left = traced - {one.key for one in report.operators if one.state != "untested"}
    print(f"It compared {len(traced) - len(left)} of the models' {len(traced)} pairs. Not: {sorted(left)}")
    return bool(alarms) or len(left) > len(traced) / 20


def draw_faults(pairs, args):
    """One fault for each of some operators, in a type in which the models call it."""
    chance, faults = random.Random(args.seed), []
    for name in chance.sample(sorted({name for name, _ in pairs}), args.count):
        dtype = chance.choice([dtype for other, dtype in pairs if other == name])
        kind = chance.choice(["one", "nan", "slightly"])
        if name == "multinomial":  # one odd draw is no fault
            kind = "zeros"
        elif kind == "slightly" and "zero" in name:  # nor is a multiple of zero
            kind = "one"
        faults.append({"operator": name, "dtype": dtype, "kind": kind, "key": args.device[:4].upper()})
    # A core operator may block the release, which would leave the other faults unmended.
    return [fault for fault in faults if any(map(is_core, family(fault["operator"]))) == args.core]


def faulty_python(folder, faults):
    """A Python with this one's packages and a site-packages of its own, and its environment."""
    venv.create(folder / "venv", symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder / "venv"}))
    (site / "0.pth").write_text("\n".join(sys.path[1:]))
    shutil.copyfile(HERE.parent / "tests/support/faulty_kernels.py", folder / "sitecustomize.py")
    env = os.environ | {"PYTHONPATH": str(folder), "PLANTED_KERNELS": json.dumps(faults)}
    return host.venv_python(folder / "venv"), env


def distances(found, expected):
    """Each model's distance from the CPU's results, as a share of their length."""
    apart = {}
    for (model, dtype), results in found["results"].items():
        pairs = zip(results, expected["results"][model, "float32"], strict=False)
        errors = [torch.inf] if isinstance(results, str) else [(a - b).norm() / b.norm() for a, b in pairs]
        apart[f"{model} {dtype}"] = float(torch.tensor(errors).nan_to_num(torch.inf, torch.inf).max())
    return apart


def planted(args, folder):
    with ThreadPoolExecutor() as pool:
        stock, on_cpu = pool.map(partial(run_models, folder), [args.device, "cpu"])
    faults = draw_faults(stock["pairs"], args)
    python, env = faulty_python(folder, faults)
    print(f"Planted: {faults}")
    first = run_operators(python, device=args.device, env=env, cases=args.cases, seed=args.seed, log=print)
    wrong = {one.key: one for one in first.operators if one.state == "wrong"}
    kinds = {f"{fault['operator']} {fault['dtype']}": fault["kind"] for fault in faults}
    print(
        f"Missed: {sorted(kinds.keys() - wrong.keys())}. Also blamed: {sorted(wrong.keys() - kinds.keys())}."
    )
    # The runs after the first take only the cases that failed in it, to save the card's time.
    cases = {case for one in wrong.values() for case in one.cases}
    options = {"device": args.device, "env": env, "cases": cases, "seed": args.seed, "log": print}
    mended = mend(python, Settings("planted", device=args.device.partition(":")[0]), first=first, **options)
    results = {one.key: one for one in mended.report.operators}
    for key in sorted(kinds.keys() & wrong.keys()):
        print(f"| {key} | {kinds[key]} | {results[key].state} | {results[key].detail[:70]} |")
    if mended.blocked:
        print(f"Blocked: {mended.blocked}.")
        return bool(kinds.keys() - wrong.keys()) or not args.core
    before, after = distances(stock, on_cpu), distances(run_models(folder, args.device, python, env), on_cpu)
    print("| Model | Healthy | Mended |")
    for model in before:
        print(f"| {model} | {before[model]:.1e} | {after[model]:.1e} |")
    return bool(kinds.keys() - wrong.keys()) or any(after[one] > 3 * before[one] + 1e-5 for one in before)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("proof", choices=["healthy", "planted"])
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--memory", type=float, metavar="GB", help="act as an old card that can allocate this much"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the healthy report here")
    parser.add_argument("--count", type=int, default=42, help="how many operators get a fault")
    parser.add_argument("--core", action="store_true", help="plant those in core operators, not the others")
    parser.add_argument("--cases", nargs="+", default=(), metavar="START", help="run only these cases")
    args = parser.parse_args()
    print(
        f"{torch.cuda.get_device_name() if torch.cuda.is_available() else 'CPU'}, torch {torch.__version__}"
    )
    with tempfile.TemporaryDirectory() as folder:
        return {"healthy": healthy, "planted": planted}[args.proof](args, Path(folder))


if __name__ == "__main__":
    sys.exit(main())
