"""Measures what `relbot doctor --compare` adds to one Stable Diffusion image.

    python benchmarks/compare_cost.py --python PYTHON [--device cuda] [--cores 4] [--small]

PYTHON needs torch, diffusers and transformers. The models have Stable Diffusion 1.5's sizes and random
weights, so nothing is downloaded. A second program meets a planted fault and an overflow.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

IMAGE = """
import sys
import torch
from diffusers import AutoencoderKL, PNDMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel

device, small = sys.argv[1], sys.argv[2] == "True"
dtype = torch.float32 if device == "cpu" else torch.float16
width, layers, pixels, steps = (32, 1, 64, 2) if small else (768, 12, 512, 20)
torch.manual_seed(0)
text = CLIPTextModel(
    CLIPTextConfig(
        hidden_size=width, intermediate_size=4 * width, num_hidden_layers=layers, num_attention_heads=layers
    )
)
unet = UNet2DConditionModel(
    cross_attention_dim=width, block_out_channels=(32,) * 4 if small else (320, 640, 1280, 1280)
)
vae = AutoencoderKL(
    down_block_types=("DownEncoderBlock2D",) * 4,
    up_block_types=("UpDecoderBlock2D",) * 4,
    block_out_channels=(32,) * 4 if small else (128, 256, 512, 512),
    layers_per_block=2,
)
scheduler = PNDMScheduler(
    beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", skip_prk_steps=True, steps_offset=1
)
pipe = StableDiffusionPipeline(vae, text, None, unet, scheduler, None, None, requires_safety_checker=False)
pipe.to(device, dtype).set_progress_bar_config(disable=True)
with torch.no_grad():
    wanted, unwanted = text(torch.randint(49408, (2, 77)).to(device))[0].chunk(2)
image = pipe(
    prompt_embeds=wanted,
    negative_prompt_embeds=unwanted,
    height=pixels,
    width=pixels,
    num_inference_steps=steps,
    output_type="pt",
).images
assert image.isfinite().all()
"""
# On a GPU the first fault strikes in a thread of autograd's, and the operator has no kernel on the CPU.
FAULTY = """
import sys
import torch
from torch.nn import functional

device = sys.argv[1]
x = torch.randn(2, 8, 256, 64, device=device, dtype=torch.float16, requires_grad=True)
(x.detach() * 300).square()
result = functional.scaled_dot_product_attention(x, x, x)
result.square().sum().backward()
"""
PLANTER = """
import importlib.util
import os

if importlib.util.find_spec("torch"):  # relbot's own Python may have none
    import torch

    key = os.environ["PLANT"]
    library = torch.library.Library("aten", "IMPL")
    on_gpu = ["flash_attention", "efficient_attention", "cudnn_attention"]
    kinds = ["flash_attention_for_cpu"] if key == "CPU" else on_gpu
    for name in (f"_scaled_dot_product_{kind}_backward" for kind in kinds):
        def kernel(keys, *args, stock=torch.library.get_kernel(f"aten::{name}", key), **kwargs):
            results = stock.call_boxed(keys, *args, **kwargs)
            results[0][..., 32:] = 0
            return results
        library.impl(name, kernel, key, with_keyset=True)
"""


def timed(command, folder, **variables):
    started = time.monotonic()
    ran = subprocess.run(command, cwd=folder, env={**os.environ, **variables}, capture_output=True, text=True)
    return time.monotonic() - started, ran


def compare(options, folder, *program, **variables):
    doctor = [sys.executable, "-m", "relbot", "doctor", "--json", "--python", options.python]
    command = [*doctor, "--device", options.device, "--compare", program[0], "--", *program[1:]]
    seconds, ran = timed(command, folder, **variables)
    if not ran.stdout:
        sys.exit(ran.stderr)
    result = json.loads(ran.stdout)
    for finding in result["findings"]:
        print(f"  {finding['id']}: {finding['cause']}")
    if result["comparison"]["exit_code"]:
        print(ran.stderr[-3000:])
    return seconds, result


def measure_image(options, folder):
    (folder / "image.py").write_text(IMAGE)
    program = ["image.py", options.device, str(options.small)]
    runs = [timed([options.python, *program], folder) for _ in range(2)]  # the first warms the caches
    alone, ran = runs[-1]
    if ran.returncode:
        sys.exit(ran.stderr)
    watched, result = compare(options, folder, *program)
    compared = result["comparison"]
    print(f"Alone: {alone:.1f} s. With --compare: {watched:.1f} s. Added: {watched - alone:.1f} s.")
    print(f"{compared['calls']} calls of {len(compared['operators'])} operators were compared.")
    print(f"Not compared: {', '.join(compared['untested']) or 'none'}. Findings: {len(result['findings'])}.")


def try_planted_fault(options, folder):
    (folder / "faulty.py").write_text(FAULTY)
    (folder / "planter").mkdir()
    (folder / "planter/sitecustomize.py").write_text(PLANTER)
    path = os.pathsep.join([str(folder / "planter"), os.environ.get("PYTHONPATH", "")])
    key = options.device.partition(":")[0].upper()
    _, result = compare(options, folder, "faulty.py", options.device, PYTHONPATH=path, PLANT=key)
    found = {finding["id"]: finding for finding in result["findings"]}
    wrong = found["wrong-results"]
    _, healthy = timed([options.python, wrong["script"], options.device], folder)
    print(f"Planted: {wrong['operator']} at line {wrong['line']} (10 is right).")
    print(f"The overflow was told apart: {'overflow' in found}.")
    print(f"Its script shows the fault: {wrong['script_shows_fault']}.")
    print(f"Its script passes without the fault: {healthy.returncode == 0}. {healthy.stderr[-2000:]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", type=os.path.abspath, default=sys.executable)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--cores", type=int, default=4)
    parser.add_argument("--small", action="store_true", help="tiny models, to try this script on a CPU")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    os.environ["OMP_NUM_THREADS"] = str(options.cores)
    os.environ["HF_HUB_OFFLINE"] = "1"
    paths = [str(Path(__file__).resolve().parent.parent), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    os.environ["PYTHONPATH"] = os.pathsep.join(str(Path(path).absolute()) for path in paths if path)
    with tempfile.TemporaryDirectory() as name:
        measure_image(options, Path(name))
        try_planted_fault(options, Path(name))


if __name__ == "__main__":
    main()
