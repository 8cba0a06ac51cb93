"""The operator gate on the CPU of a real torch, with faults planted in single kernels."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from relbot.model.manifest import Verification
from relbot.model.operators import WORKLOADS
from relbot.verify.prober import copy_probe
from relbot.verify.runner import run_operators
from tests.support.real_torch import torch_python, with_faults
from tests.support.tools import ROOT

LARGE = 50_000
# The case that must find each fault, and then the fault: operator, type, kind and what else it takes.
FAULTS = [
    ("sizes/silu/float16", "silu", "float16", "one", {"size": 1_000_000}),
    ("sizes/gelu/bfloat16", "gelu_backward", "bfloat16", "slightly", {}),
    ("sizes/erf/float32", "erf", "float32", "slightly", {}),
    ("sizes/group_norm/float16", "native_group_norm", "float16", "nan", {"size": LARGE}),
    ("sizes/bitwise_xor/int64", "bitwise_xor", "int64", "one", {"size": LARGE}),
    ("sizes/draws/float16", "bernoulli", "float16", "zeros", {}),
    ("faults/wavefront/float32", "topk", "float32", "one", {"place": 1}),
    ("faults/norm-weight-gradients/float32", "native_layer_norm_backward", "float32", "one", {"place": 1}),
    ("faults/conv3d/bfloat16", "convolution", "bfloat16", "slightly", {}),
    ("faults/tall-products/float32", "addmm", "float32", "one", {"size": 1 << 23}),
    ("faults/integer-scans/int32", "cumsum", "int32", "one", {"size": LARGE}),
    ("faults/lstm/float32", "mkldnn_rnn_layer_backward", "float32", "one", {}),
    ("checks/fft", "_fft_c2r", "complex64", "one", {}),
    ("samples/lgamma/float32", "lgamma", "float32", "one", {"size": LARGE}),
    ("samples/renorm/float16", "renorm", "float16", "one", {"size": LARGE}),
    ("samples/kthvalue/int32", "kthvalue", "int32", "one", {}),
    ("samples/nn.functional.prelu/bfloat16", "_prelu_kernel_backward", "bfloat16", "nan", {}),
]


def fault(operator, dtype, kind, options=()):
    return {"operator": operator, "dtype": dtype, "kind": kind, **dict(options)}


def gate(cases, env=None, **options):
    env = (env or os.environ) | {"OMP_NUM_THREADS": "1"}
    return run_operators(torch_python(), device="cpu", env=env, cases=cases, log=print, **options)


def failed(report):
    return {one.key: one for one in report.operators if one.state in ("wrong", "error")}


def test_each_fault_is_blamed_on_its_own_operator_and_type(tmp_path):
    # Other operators, and other types of these, are healthy. Some have ties, or results of either sign.
    healthy = ["samples/sort", "samples/linalg.svd", "samples/lgamma", "samples/max.reduction_with_dim"]
    env = with_faults(tmp_path, [fault(*row[1:]) for row in FAULTS])
    report = gate([*healthy, *(row[0] for row in FAULTS)], env)
    planted = {f"{name} {dtype}": case for case, name, dtype, *_ in FAULTS}
    assert {key: one.state for key, one in failed(report).items()} == dict.fromkeys(planted, "wrong")
    assert all(case in failed(report)[key].cases for key, case in planted.items())
    assert {sweep.state for sweep in report.sweeps} == {"wrong"}
    assert sum(one.state == "passed" for one in report.operators) > 100


def test_a_crash_a_hang_or_an_error_costs_only_its_operator(tmp_path):
    faults = [
        fault("topk", "float32", "crash"),
        fault("mish", "float16", "hang"),
        fault("_softmax", "float32", "error"),
        fault("erf", "float16", "unstable"),
    ]
    cases = ["faults/wavefront/float32", "sizes/mish/float16", "sizes/erf/float16"]
    report = gate(cases, with_faults(tmp_path, faults), call_timeout=5)
    found = failed(report)
    assert {key: (one.state, one.crashed, one.unstable) for key, one in found.items()} == {
        "topk float32": ("wrong", True, False),
        "mish float16": ("wrong", True, False),
        "_softmax float32": ("error", False, False),
        "erf float16": ("wrong", False, True),
    }
    assert "SIGABRT" in found["topk float32"].detail and "hung" in found["mish float16"].detail
    passed = {one.key for one in report.operators if one.state == "passed"}
    assert {"native_group_norm_backward float32", "mish_backward float16"} <= passed  # these come later


def test_samples_that_torch_has_moved_are_said_not_to_have_run(tmp_path):
    moved = "import sys; sys.modules['torch.testing._internal.common_methods_invocations'] = None"
    (tmp_path / "sitecustomize.py").write_text(moved)
    report = gate(["samples", "sizes/silu/float32"], os.environ | {"PYTHONPATH": str(tmp_path)})
    assert "common_methods_invocations" in Verification(checks=(), sweeps=report.sweeps).samples_not_run
    assert {sweep.id: sweep.state for sweep in report.sweeps} == {"sizes": "passed", "samples": "untested"}


@pytest.mark.parametrize("has_setuptools", [True, False])
def test_the_samples_of_torch_2_6_find_packaging_in_a_clean_environment(tmp_path, has_setuptools):
    copy_probe(tmp_path)
    code = "import sys; from relbot_probe import samples\n"
    if not has_setuptools:  # which brings its own packaging
        code += "sys.modules['setuptools'] = None; samples.find_spec = lambda name: None\n"
    code += "samples._supply_test_dependencies(); from packaging import version\n"
    code += "print(version.parse('2.10') > version.parse('2.6'), version.__name__.startswith('torch.'))"
    printed = subprocess.check_output([torch_python(), "-c", code], cwd=tmp_path, text=True)
    assert printed == f"True {not has_setuptools}\n"


def test_a_workload_finds_a_fault_at_its_real_size_and_goes_on(tmp_path):
    env = with_faults(tmp_path, [fault("embedding", "float32", "nan", {"size": 30_000_000})])
    report = gate(["diffusion/text-encoder/float32"], env)
    assert list(failed(report)) == ["embedding float32"]
    [workload] = report.workloads
    assert (workload.state, workload.detail) == ("wrong", "") and "sigmoid float32" in workload.operators


# Operators that each case of a workload must call, with the fewest elements of their largest input.
ATTENTION = "_scaled_dot_product_flash_attention_for_cpu"
CALLS = {
    "diffusion/text-encoder": {"embedding": 3e7, ATTENTION: 1e5, "native_layer_norm": 1e5},
    "diffusion/unet": {"native_group_norm": 6e5, "convolution": 2e7, ATTENTION: 3e5, "cat": 3e5},
    "diffusion/vae": {"native_group_norm": 1e7, "upsample_nearest2d": 4e6, "silu": 1e7},
    "diffusion/transformer": {"addmm": 2e7, ATTENTION: 3e6, "gelu": 3e6},
    "video/transformer": {"convolution": 7e4, ATTENTION: 1e6},
    "video/vae": {"convolution": 3e6, "upsample_nearest3d": 1e5, "replication_pad3d": 1e4},
    "generation/llama": {"mm": 6e7, "topk": 6e4, "multinomial": 6e4, "rsqrt": 200, "scatter": 6e4},
    "fine-tuning/llama": {"nll_loss_backward": 8e6, "silu_backward": 1e6, "_foreach_addcdiv_": 4e6},
    "speech/whisper": {"_fft_r2c": 1e6, "convolution": 1e6, ATTENTION: 1e6},
    "image-training/resnet": {"convolution_backward": 2e6, "native_batch_norm_backward": 3e6},
}


def test_every_workload_calls_its_operators_at_real_sizes(tmp_path):
    copy_probe(tmp_path)
    script = Path(__file__).with_name("dry_workloads.py")
    env = os.environ | {"PYTHONPATH": str(tmp_path), "OMP_NUM_THREADS": "1"}
    cases = json.loads(subprocess.check_output([torch_python(), script, *WORKLOADS], env=env))
    assert {case.rpartition("/")[0] for case in cases} == set(CALLS)
    assert {model.partition("/")[0] for model in CALLS} == set(WORKLOADS)
    for case, sizes in cases.items():
        wanted = CALLS[case.rpartition("/")[0]]
        assert not {name: sizes.get(name) for name in wanted if sizes.get(name, 0) < wanted[name]}, case


@pytest.mark.skipif(sys.platform != "linux", reason="so is the null GPU")
@pytest.mark.slow
def test_the_null_gpus_gate_names_the_operator_that_misses_a_kernel(tmp_path):
    """The CPU stands in for the null GPU, and some of its kernels write the journal's lines."""
    copy_probe(tmp_path)
    for script in ("run.py", "gate.py", "gate_worker.py"):
        (tmp_path / script).write_bytes((ROOT / "tools/null_gpu" / script).read_bytes())
    (tmp_path / "sitecustomize.py").write_text(JOURNALLING)
    command = [sys.executable, tmp_path / "gate.py", "--gpu=gfx906", "--device=cpu", "--jobs=1"]
    command += ["--python", torch_python(), "--json", tmp_path / "found.json", "faults/wavefront/*16"]
    assert subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}).returncode == 1
    report = json.loads((tmp_path / "found.json").read_text())
    outcomes = {one["name"]: one["outcome"] for one in report["operators"] if one["dtype"] == "float16"}
    assert (report["cases"], report["unfinished"]) == (2, {})
    assert {name: outcome for name, outcome in outcomes.items() if outcome != "no-kernel"} == {
        "native_layer_norm": "found",
        "_softmax": "silent",
        "_log_softmax": "missing",
        "topk": "crashed",
    }


JOURNALLING = """
import os
if journal := os.environ.get("NULL_GPU_JOURNAL"):
    import torch
    library = torch.library.Library("aten", "IMPL")

    def plant(name, event, then=lambda: None):
        stock = torch.library.get_kernel(f"aten::{name}", "CPU")

        def kernel(keys, *args, **kwargs):
            if args[0].dtype == torch.float16:
                with open(journal, "a") as file:
                    print(event, name, "/lib/librocblas.so", sep="\\t", file=file)
                then()
            return stock.call_boxed(keys, *args, **kwargs)

        library.impl(name, kernel, "CPU", with_keyset=True)

    plant("native_layer_norm", "launch")
    plant("_softmax", "miss")
    plant("_log_softmax", "miss", lambda: 1 / 0)
    plant("topk", "launch", os.abort)
"""
