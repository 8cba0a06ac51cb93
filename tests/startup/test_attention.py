"""Attention in blocks, on the CPU of a real torch."""

import json
import subprocess
from pathlib import Path

import pytest

from relbot.model.reroutes import Reroute
from relbot.model.verdict import Verdict
from relbot.startup.settings import Settings
from tests.support.downloads import make_release
from tests.support.real_torch import torch_python, with_settings

ATTENTION = "scaled_dot_product_attention"
REROUTES = [
    Reroute(operator=ATTENTION, remedy="plain-attention", calls="heads-over-256"),
    Reroute(operator=ATTENTION, remedy="in-blocks", calls="large-attention"),
]


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    env = with_settings(tmp_path_factory.mktemp("site"), Settings("the-tag", reroutes=REROUTES, device="cpu"))
    script = Path(__file__).with_name("attention_cases.py")
    return json.loads(subprocess.check_output([torch_python(), script], env=env))


def test_results_and_gradients_are_those_of_plain_attention_and_no_block_is_too_large(found):
    assert len(found["split"]) > 10
    for name, case in found["split"].items():
        assert case["error"] < 1e-5 and case["largest block"] <= 1, name


def test_16_bits_are_rounded_once_however_many_blocks_there_are(found):
    # The errors of the result and of three gradients are added up.
    assert found["halves"]["float16"]["error"] < 4 * 2**-11
    assert found["halves"]["bfloat16"]["error"] < 4 * 2**-8


def test_it_holds_in_inference_mode_under_autocast_and_under_transforms(found):
    assert found["inference mode"] == ["torch.float32", pytest.approx(0, abs=1e-6)]
    assert found["autocast"] == ["torch.bfloat16", pytest.approx(0, abs=2e-2)]
    assert found["transformed"] == pytest.approx([0, 0, 0, 0], abs=1e-12)


def test_the_backward_pass_drops_what_the_forward_pass_dropped(found):
    dropout = found["dropout"]
    assert dropout["error"] < 1e-12 and dropout["the seed repeats it"]
    assert dropout["kept"] == pytest.approx(0.75, abs=0.03) and dropout["distinct rows"] == 240


def test_only_the_inputs_are_kept_for_the_backward_pass(found):
    assert found["kept for backward"] <= 1


def test_training_takes_a_mask_that_was_made_in_inference_mode(found):
    assert found["a mask from inference mode"] < 1e-5


def test_a_query_whose_scores_all_overflow_downwards_gets_zeros_as_in_torch(found):
    assert found["overflow"] == pytest.approx([0, 0], abs=1e-4)


def test_torch_compile_does_not_compile_the_reroutes_themselves(found):
    assert found["graphs"] == 0


def test_invalid_calls_still_raise(found):
    assert all(found["refusals"])


def test_small_calls_keep_the_stock_kernel(found):
    assert found["at the limit"] == {"fused": True, "blocks": []}
    assert found["above the limit"] == {"fused": False, "blocks": [4096 * 4097] * 2}


def test_the_verdict_does_not_count_blocks_among_the_mended_faults():
    verdict = Verdict.of(make_release()[0].model_copy(update={"reroutes": REROUTES}))
    assert verdict.by_other_kernels.first == (f"`{ATTENTION}` with heads wider than 256",)
