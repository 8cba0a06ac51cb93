"""Proves the GPU checks on a real GPU of any make. Exits with 1 if a check misjudges.

    python benchmarks/gpu_checks.py

Run it with a Python that has torch, torchvision, torchaudio and relbot. It measures the errors behind the
tolerances, runs the checks as they are, and then again with faults planted by planted_faults.py.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from relbot.model.checks import GPU_CHECKS
from relbot.verify.probe import gpu
from relbot.verify.probe.tolerances import TOLERANCES
from relbot.verify.runner import run_checks

PYTHON = Path(sys.executable)
# Check -> the function whose result gets one wrong element.
SPOILED = {
    "matmul-fp32": "matmul",
    "matmul-fp16": "bmm",
    "matrix-vector": "mv",
    "bf16": "bmm",
    "triangular-solve": "linalg_solve_triangular",
    "solve": "linalg_inv",
    "factorisations": "linalg_eigh",
    "cholesky": "linalg_cholesky",
    "fft": "fft_irfft",
    "random": "randperm",
    "compiled-kernel": "special_i1",
    "reductions": "cumsum",
    "large-reductions": "sum",
    "integer-scans": "cumsum",
    "convolution-rgb": "grad",
    "attention-wide": "scaled_dot_product_attention",
    "convolution": "conv2d",
    "layernorm": "layer_norm",
    "batchnorm-backward": "grad",
    "attention": "scaled_dot_product_attention",
    "nonzero": "nonzero",
    "unique": "unique",
    "rnn": "gru",
    "training": "cross_entropy",
    "nms": "nms",
}
WRONG = {check.id: ["wrong", SPOILED[check.id]] for check in GPU_CHECKS}
# A kernel that is missing may raise nothing, and leave its output as it was.
SILENT = {check: ["zeros", function] for check, function in (SPOILED | {"random": "randn"}).items()}
OTHERS = {
    "matmul-fp16": ["nan", "matmul"],
    "convolution": ["crash", "conv2d"],
    "rnn": ["hang", "lstm"],
    "random": ["skewed", "rand"],
    "fft": ["crash once", "fft_fft"],
    "solve": ["wrong once", "linalg_solve"],
}
# Fault -> how the check's result must begin, if not with "failed: wrong numbers".
SYMPTOMS = {"crash": "failed: crashed", "hang": "failed: hung", "crash once": "passed, flaky"}
SYMPTOMS["wrong once"] = "failed, flaky"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--timeout", type=float, default=60, help="seconds that the planted hang may take")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch sees no GPU.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    misjudged = measure_errors(args.seeds)
    with ThreadPoolExecutor() as pool:
        runs = [(faults, pool.submit(run_with, faults, args.timeout)) for faults in (WRONG, SILENT, OTHERS)]
        print("\nThe checks as they are:")
        variables = {"TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL": "1"}
        clean = run_checks(PYTHON, runtime_env=variables, operators=False, log=print)
    misjudged += [f"{c.id} did not pass at once" for c in clean.checks if c.outcome != "passed" or c.flaky]
    for faults, run in runs:
        misjudged += compare(faults, run.result())
    print("\n" + ("\n".join(misjudged) or "Every planted fault was caught, and nothing else failed."))
    return bool(misjudged)


def measure_errors(seeds):
    print(f"| Check | {' | '.join(TOLERANCES)} |\n|---|{'---|' * len(TOLERANCES)}")
    beyond = []
    for check in GPU_CHECKS:
        runs = [gpu.compare(check.id, "cuda", seed)["errors"] for seed in range(seeds)]
        worst = {kind: max(run[kind][0] for run in runs) for kind in runs[0]}
        print(f"| {check.id} | {' | '.join(f'{worst[k]:.1e}' if k in worst else '' for k in TOLERANCES)} |")
        beyond += [f"{check.id} exceeds the {k} tolerance" for k in worst if worst[k] > TOLERANCES[k]]
    return beyond


def run_with(faults, timeout):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(Path(__file__).with_name("planted_faults.py"), Path(folder, "sitecustomize.py"))
        env = {**os.environ, "PYTHONPATH": folder, "PLANTED_FAULTS": json.dumps(faults)}
        return run_checks(PYTHON, env=env, operators=False, timeout=timeout, log=lambda _: None)


def compare(faults, verification):
    print("\nWith planted faults:")
    results = {c.id: f"{c.outcome}{', flaky' if c.flaky else ''}: {c.detail}" for c in verification.checks}
    for check, (fault, _) in faults.items():
        print(f"{fault:<11}{check} {results[check]}")
        if not results[check].startswith(SYMPTOMS.get(fault, "failed: wrong numbers")):
            yield f"the planted fault '{fault}' in {check} was not recognised"
    for check in verification.checks:
        if check.id not in faults and check.outcome != "passed":
            yield f"{check.id} did not pass, though nothing was planted in it: {check.detail}"


if __name__ == "__main__":
    sys.exit(main())
