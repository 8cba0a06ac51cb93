"""The named checks' arithmetic, on the CPU of a real torch."""

import json
import os
import subprocess

import pytest

from relbot.model.checks import GPU_CHECKS
from relbot.verify.judging import judge
from relbot.verify.prober import Answer, copy_probe
from relbot.verify.runner import run_checks
from tests.support.real_torch import torch_python, with_faults

CHECKS = [check for check in GPU_CHECKS if check.project == "torch"]
# In one process, since each would spend seconds on importing torch.
RUN_ALL = """
import json, sys
from relbot_probe import gpu
print(json.dumps([gpu.compare(check, "cpu") for check in sys.argv[1:]]))
"""
# Every check calls one of these.
SPOILED = {
    "float32": "mm mv linalg_solve_triangular linalg_inv_ex _linalg_eigh linalg_cholesky_ex _fft_r2c "
    "special_i1 argmax convolution native_layer_norm native_batch_norm_backward mkldnn_rnn_layer "
    "_scaled_dot_product_flash_attention_for_cpu nll_loss_backward",
    "float16": "mm",
    "bfloat16": "mm",
}


def results(folder, env):
    copy_probe(folder)
    command = [torch_python(), "-c", RUN_ALL, *(check.id for check in CHECKS)]
    answers = json.loads(subprocess.check_output(command, cwd=folder, env=env | {"OMP_NUM_THREADS": "1"}))
    return [judge(check, Answer(answer)) for check, answer in zip(CHECKS, answers, strict=True)]


def test_a_healthy_torch_is_within_the_tolerances(tmp_path):
    assert not [one for one in results(tmp_path, os.environ) if one.outcome != "passed"]


def test_every_check_notices_one_wrong_value(tmp_path):
    faults = [
        {"operator": operator, "dtype": dtype, "kind": "one"}
        for dtype, operators in SPOILED.items()
        for operator in operators.split()
    ]
    faults.append({"operator": "bernoulli_", "dtype": "float32", "kind": "zeros"})  # one odd draw is no fault
    # The reference of integers is the same kernel, so these are wrong only at every other call.
    for operator, dtype in (("cumsum", "int32"), ("_unique2", "int64"), ("nonzero", "bool")):
        faults.append({"operator": operator, "dtype": dtype, "kind": "unstable"})
    assert not [one.id for one in results(tmp_path, with_faults(tmp_path, faults)) if not one.wrong]


@pytest.mark.slow
def test_the_checks_that_need_no_gpu():
    verification = run_checks(torch_python(), archs=["cpu"])
    assert not verification.blocking
    assert {"import", "lapack", "cpu-training"} <= {
        c.id for c in verification.checks if c.outcome == "passed"
    }
