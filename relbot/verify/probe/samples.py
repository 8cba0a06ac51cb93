"""torch's own samples of its operators, from the wheel under test, forward and backward.

They are private to torch, and may move. The gate then says that they did not run.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import islice
from typing import Any

import torch

from .calls import tensors_in
from .inputs import FLOATS, INTEGERS, Case, Inputs

_MAX_SAMPLES = 8  # of one operator in one type, evenly spread over the first _MAX_DRAWN
_MAX_DRAWN = 64
_LARGE = (67, 1031)  # torch's median sample has 16 elements, which is less than a wavefront
_WITH_MIOPEN = ("conv", "batch_norm", "instance_norm", "ctc_loss")
# These read memory that nobody wrote, compile their own test kernels, or take sparse tensors.
_LEFT_OUT = ("empty", "new_empty", "jiterator", "sparse", "to_sparse", "resize", "as_strided", "torch.ops")


def cases(device: str) -> Iterator[tuple[str, Case]]:
    entries = import_module("torch.testing._internal.common_methods_invocations").op_db
    for entry in entries:
        if entry.name.startswith(_LEFT_OUT):
            continue
        name = ".".join(filter(None, (entry.name, entry.variant_test_name)))
        supported = entry.supported_dtypes(torch.device(device).type)
        for dtype in (*FLOATS, *INTEGERS):
            if getattr(torch, dtype) in supported:
                uses_miopen = any(word in name for word in _WITH_MIOPEN)
                yield f"samples/{name}/{dtype}", Case(partial(_run, entry), dtype, uses_miopen)


def _run(entry: Any, make: Inputs) -> None:
    backward = entry.supported_backward_dtypes(torch.device(make.device).type)
    gradients = entry.supports_autograd and make.dtype.is_floating_point and make.dtype in backward
    drawn = list(islice(entry.sample_inputs(make.device, make.dtype, requires_grad=gradients), _MAX_DRAWN))
    chosen = [
        (one.input, one.args, one.kwargs) for one in drawn[:: (len(drawn) - 1) // _MAX_SAMPLES + 1 or 1]
    ]
    chosen += _large_samples(entry, make, gradients)
    problems = []
    for first, args, kwargs in chosen:
        try:
            result = entry(first, *args, **kwargs)
            _backward(make, result)
        except Exception as problem:  # the comparer has noted it, if the CPU does better
            problems.append(problem)
    if chosen and len(problems) == len(chosen):
        raise problems[0]
    for first, args, kwargs in (*chosen[:1], *chosen[-1:]):
        _other_forms(entry, first, args, kwargs)


def _backward(make: Inputs, result: Any) -> None:
    real = [torch.view_as_real(one.resolve_conj()) if one.is_complex() else one for one in tensors_in(result)]
    make.backward([one for one in real if one.layout == torch.strided])


def _other_forms(entry: Any, first: Any, args: Any, kwargs: Any) -> None:
    """Calls the operator in place and with `out`, which are kernels of their own to the dispatcher."""
    if not isinstance(first, torch.Tensor):
        return
    # Not every sample suits these forms. An error that the CPU does not share has been noted all the same.
    with torch.no_grad(), suppress(Exception):
        result = entry(first, *args, **kwargs)
        if isinstance(result, torch.Tensor) and entry.supports_out:
            entry(first, *args, **kwargs, out=torch.zeros_like(result))
        if entry.inplace_variant and (result.shape, result.dtype) == (first.shape, first.dtype):
            entry.inplace_variant(first.clone(), *args, **kwargs)


def _large_samples(entry: Any, make: Inputs, gradients: bool) -> list[tuple[Any, Any, Any]]:
    """More samples for the kinds of operator whose arguments are all alike."""
    kind = type(entry).__name__
    make = Inputs(make.device, make.dtype, gradients)
    if kind == "ReductionOpInfo" and "prod" not in entry.name:
        values = make.normal(*_LARGE)
        args, kwargs = next(entry.generate_args_kwargs(values, dim=1))
        return [(values, args, {**kwargs, "dim": dim}) for dim in (0, 1)]
    if kind == "BinaryUfuncInfo":
        return [(make.positive(*_LARGE), (make.positive(*_LARGE),), {})]
    if kind == "UnaryUfuncInfo":
        low, high = entry.domain
        low, high = (-4 if low is None else low + 0.1), (4 if high is None else high - 0.1)
        if low < high and (make.dtype.is_floating_point or high - low > 2):
            values = torch.testing.make_tensor(
                _LARGE, dtype=make.dtype, device=make.device, low=low, high=high, requires_grad=gradients
            )
            return [(values, (), entry.sample_kwargs(make.device, make.dtype, values)[0])]
    return []
