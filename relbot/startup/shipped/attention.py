"""Plain attention in blocks, so that the scores of all queries never exist at once.

Each query's softmax is whole within its block, so the results are those of torch's plain attention.
"""

from __future__ import annotations

import math
from functools import partial, reduce
from typing import Any, NamedTuple

import torch

from . import calls

_HALVES = (torch.float16, torch.bfloat16)


class _Options(NamedTuple):
    scale: float
    dropout: float
    is_causal: bool
    working_type: Any
    result_type: Any


def can_split(call: calls.Call) -> bool:
    """Whether this call is large and valid. torch words the errors of the others."""
    if not calls.is_large_attention(call):
        return False
    given = call.named
    query, key, value, mask = given["query"], given["key"], given["value"], given.get("attn_mask")
    if not query.is_floating_point() or not query.dtype == key.dtype == value.dtype:
        return False
    if mask is not None and mask.dtype not in (torch.bool, torch.float32, query.dtype):
        return False
    if given.get("enable_gqa") and any(query.size(-3) % one.size(-3) for one in (key, value)):
        return False
    return mask is None or not given.get("is_causal")


def in_blocks(call: calls.Call) -> Any:
    given = call.named
    query, key, value, mask = (_savable(given.get(name)) for name in ("query", "key", "value", "attn_mask"))
    if given.get("enable_gqa"):
        key, value = (one.repeat_interleave(query.size(-3) // one.size(-3), -3) for one in (key, value))
    batch = reduce(torch._C._infer_size, (one.shape[:-2] for one in (query, key, value)))
    query = query.expand(*batch, -1, -1)
    if mask is not None:
        mask.expand(*query.shape[:-1], key.size(-2))  # raises unless it fits
    widens = query.dtype in _HALVES and not torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed()
    options = _Options(
        scale=query.size(-1) ** -0.5 if given.get("scale") is None else given["scale"],
        dropout=given.get("dropout_p", 0.0),
        is_causal=given.get("is_causal", False),
        working_type=torch.float32 if widens else query.dtype,
        result_type=query.dtype,
    )
    return _split(options, 0, query, key, value, mask)


def _savable(tensor: Any) -> Any:
    """The backward pass needs the inputs, and cannot keep a mask that was made in inference mode."""
    is_barred = tensor is not None and torch.is_grad_enabled() and tensor.is_inference()
    return tensor.clone() if is_barred else tensor


def _split(options: _Options, first_row: int, query: Any, key: Any, value: Any, mask: Any) -> Any:
    """Splits the batch, then the heads, then the queries, until each part is one block."""
    scores = query.shape[:-1].numel() * key.size(-2)
    dimension = next((one for one in range(-query.dim(), -1) if query.size(one) > 1), None)
    if scores <= calls.MAX_SCORES or dimension is None:
        return _recomputed(options, first_row, query, key, value, mask)
    length, by_rows = query.size(dimension), dimension == -2
    count = math.ceil(length / max(1, calls.MAX_SCORES * length // scores))
    step = math.ceil(length / count)

    def parts(tensor: Any, is_shared: bool = False) -> Any:
        if tensor is None:
            return [None] * count
        if not is_shared and tensor.dim() >= -dimension and tensor.size(dimension) > 1:
            return tensor.split(step, dimension)
        # Its gradient is a sum over the blocks, which 16 bits would round at each step.
        is_summed = tensor.requires_grad and tensor.dtype in _HALVES
        return [tensor.to(options.working_type) if is_summed else tensor] * count

    blocks = zip(parts(query), parts(key, by_rows), parts(value, by_rows), parts(mask))  # noqa: B905
    results = [_split(options, at * step if by_rows else 0, *block) for at, block in enumerate(blocks)]
    return torch.cat(results, dimension)


def _recomputed(options: _Options, first_row: int, *tensors: Any) -> Any:
    """The backward pass works a block's scores out again, with the same dropout, in place of keeping them."""
    block = partial(_block, options, first_row)
    is_recorded = torch.is_grad_enabled() and any(one is not None and one.requires_grad for one in tensors)
    if not is_recorded or not torch._C._autograd._saved_tensors_hooks_is_enabled():
        return block(*tensors)
    from torch.utils.checkpoint import checkpoint

    return checkpoint(block, *tensors, use_reentrant=False, preserve_rng_state=options.dropout > 0)


def _block(options: _Options, first_row: int, query: Any, key: Any, value: Any, mask: Any) -> Any:
    query, key, value = (one.to(options.working_type) for one in (query, key, value))
    scores = (query * options.scale) @ key.mT
    if options.is_causal:
        rows = torch.arange(first_row, first_row + query.size(-2), device=query.device)
        scores.masked_fill_(rows[:, None] < torch.arange(key.size(-2), device=query.device), -math.inf)
    if mask is not None and mask.dtype == torch.bool:
        scores.masked_fill_(~mask, -math.inf)
    elif mask is not None:
        scores.add_(mask)
    # A query whose scores are all -inf gets zeros. One finite score keeps NaN out of its weights and of the
    # gradients, and that takes one pass over the scores, where torch's `_safe_softmax` takes three more.
    sees_nothing = scores.detach().amax(-1, keepdim=True) == -math.inf
    scores.detach()[..., :1].masked_fill_(sees_nothing, 0)
    weights = scores.softmax(-1)
    del scores
    if options.dropout > 0:
        weights = torch.dropout(weights, options.dropout, True)
    return (weights @ value).masked_fill(sees_nothing, 0).to(options.result_type)
