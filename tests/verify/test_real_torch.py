"""The probe's arithmetic, on the CPU of the real torch in the Python that RELBOT_TEST_TORCH_PYTHON names."""

import os

import pytest

from relbot.model.checks import GPU_CHECKS
from relbot.verify.judging import judge
from relbot.verify.prober import open_prober
from relbot.verify.runner import run_checks
from tests.support.real_torch import torch_python

pytestmark = pytest.mark.slow


@pytest.fixture
def python():
    return torch_python()


def test_the_checks_that_need_no_gpu(python):
    verification = run_checks(python, archs=["cpu"])
    assert not verification.blocking
    assert {"import", "lapack", "cpu-training"} <= {
        c.id for c in verification.checks if c.outcome == "passed"
    }


@pytest.mark.parametrize("check", [c for c in GPU_CHECKS if c.project == "torch"], ids=lambda check: check.id)
def test_the_cpu_is_within_the_tolerances(python, check):
    with open_prober(python, os.environ, 600, print) as prober:
        result = judge(check, prober.ask("gpu", "compare", operation=check.id, device="cpu"))
    assert result.outcome == "passed", result.detail
