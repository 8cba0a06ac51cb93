"""The kernels that a healthy torch runs less exactly than their type allows, on every make of device."""

from __future__ import annotations

import math
from typing import Any

import torch

from . import CannotTest
from .calls import Call, is_inexact

# In 16 bits, these round a coordinate or overflow on the way to a result that would fit.
_TOO_COARSE = ("grid_sampler_2d_backward", "grid_sampler_3d_backward", "linalg_matrix_exp")
_TOO_COARSE_ON_CPU = (
    *("grid_sampler_2d", "grid_sampler_3d", "histc", "segment_reduce", "_segment_reduce_backward"),
    *("soft_margin_loss", "soft_margin_loss_backward"),
)


def coarseness(call: Call, place: int, on_cpu: bool) -> float:
    """How many times the tolerance this result of a call needs. It raises if no limit would do."""
    name = call.name.removesuffix("_")
    if name in ("linspace", "logspace") and not is_inexact(getattr(torch, call.dtype)):
        raise CannotTest("the last bit of each step decides which integer it gives")
    if name in ("remainder", "fmod") and on_cpu and any(map(_is_ever_tiny, call.tensors)):
        raise CannotTest("the CPU's kernel gives NaN once the quotient overflows")
    if call.dtype not in ("float16", "bfloat16"):
        return 1
    if name in _TOO_COARSE or (on_cpu and name in _TOO_COARSE_ON_CPU):
        raise CannotTest("torch's kernel of this type is too coarse to judge")
    # These keep a running sum in 16 bits.
    if name == "native_layer_norm_backward" and place and on_cpu:
        return _of_sum(call.named["mean"].numel())
    if name == "cumsum" and call.args[0].dim() and not on_cpu:
        return _of_sum(call.args[0].shape[call.named["dim"]])
    return 1


def _is_ever_tiny(tensor: Any) -> bool:
    sizes = tensor.double().abs()
    return bool(((sizes > 0) & (sizes < 1e-30)).any())


def _of_sum(terms: int) -> float:
    return max(1, math.sqrt(terms) / 4)
