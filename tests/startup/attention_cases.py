"""Runs in a Python with a real torch and the reroutes, and prints how attention in blocks compares.

The reference is torch's own plain attention, in double precision. Blocks are made tiny, so that small inputs
are split in every way.
"""

import json
import math
import sys

import torch
from relbot_settings import calls
from torch.nn.functional import scaled_dot_product_attention as attend
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
REAL_LIMIT = calls.MAX_SCORES


class Softmaxes(TorchDispatchMode):
    """Notes the size of each softmax, and whether the CPU's fused kernel ran."""

    def __init__(self):
        super().__init__()
        self.sizes, self.fused = [], False

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.fused |= "flash" in operator.name()
        if "softmax" in operator.name():
            self.sizes.append(args[0].numel())
        return operator(*args, **(kwargs or {}))


def stock(query, key, value, attn_mask=None, **options):
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, 0, -math.inf).to(query.dtype)
    return torch.ops.aten._scaled_dot_product_attention_math(query, key, value, attn_mask, **options)[0]


def with_gradients(function, inputs, options):
    inputs = [one.detach().requires_grad_(one.is_floating_point()) for one in inputs]
    result = function(*inputs, **options)
    weights = torch.arange(result.numel()).remainder(7).view(result.shape) - 3
    leaves = [one for one in inputs if one.requires_grad]
    return [result, *torch.autograd.grad(result, leaves, weights.to(result))]


def error(found, expected):
    assert found.shape == expected.shape
    return float(((found.double() - expected).abs().max() / expected.abs().max()).detach())


def compare(*inputs, limit=300, through=attend, **options):
    calls.MAX_SCORES = limit
    with Softmaxes() as seen:
        found = with_gradients(through, inputs, options)
    wide = [one.double() if one.is_floating_point() else one for one in inputs]
    expected = with_gradients(stock, wide, options)
    assert found[0].dtype == inputs[0].dtype and found[0].is_contiguous()
    errors = [error(one, expected[at]) for at, one in enumerate(found)]
    return {"error": sum(errors), "largest block": max(seen.sizes) / limit}


def qkv(rows=37, keys=29, heads=(4, 4, 4), batches=(2, 2, 2), dtype=torch.float32):
    lengths, widths = (rows, keys, keys), (8, 8, 5)
    shapes = [(batches[at], lengths[at], heads[at], widths[at]) for at in range(3)]
    return [torch.randn(shape).to(dtype).transpose(1, 2) for shape in shapes]


def in_a_checkpoint(*inputs):
    return checkpoint(attend, *inputs, use_reentrant=False)


hiding_rows = (torch.rand(2, 1, 37, 29) > 0.5) & (torch.arange(37) % 5 > 0)[:, None]
as_numbers = torch.randn(37, 29).masked_fill(~hiding_rows[0, 0], -math.inf)
split = {
    "by queries": compare(*qkv()),
    "by heads": compare(*qkv(heads=(5, 5, 5)), limit=2500, is_causal=True),
    "by batch": compare(*qkv(batches=(3, 3, 3)), limit=9000),
    "causal, with more queries": compare(*qkv(), is_causal=True),
    "causal, with more keys": compare(*qkv(rows=23), is_causal=True, scale=-0.7),
    "a mask that hides whole rows": compare(*qkv(), hiding_rows),
    "a mask of numbers": compare(*qkv(), as_numbers),
    "a mask of keys": compare(*qkv(), torch.rand(2, 1, 1, 29) > 0.3),
    "a bias for each head": compare(*qkv(), torch.randn(4, 37, 1) + torch.randn(4, 1, 29)),
    "grouped heads": compare(*qkv(heads=(6, 2, 3)), enable_gqa=True, is_causal=True),
    "shared keys": compare(*qkv(heads=(4, 1, 1), batches=(2, 1, 1))),
    "shared queries": compare(*qkv(batches=(1, 2, 2))),
    "no heads": compare(*(one[0, 0] for one in qkv()), is_causal=True),
    "five dimensions": compare(*(one.unflatten(1, (2, 2)) for one in qkv())),
    "in a checkpoint": compare(*qkv(), through=in_a_checkpoint),
    "in place of a wrong fused kernel": compare(*(torch.randn(1, 2, 37, 264) for _ in range(3))),
}
halves = {
    name: compare(*qkv(rows=150, heads=(1, 1, 1), batches=(1, 1, 1), dtype=getattr(torch, name)), limit=29)
    for name in ("float16", "bfloat16")
}
calls.MAX_SCORES = 300


def in_context(context):
    inputs = qkv()
    with context:
        found = attend(*inputs, hiding_rows)
    return [str(found.dtype), error(found, stock(*(one.double() for one in inputs), hiding_rows))]


def dropout():
    """With the identity for values, the result is the weights, and shows what each pass dropped."""
    query, key = (torch.randn(2, 3, 40, 8, dtype=torch.float64, requires_grad=True) for _ in range(2))
    value = torch.eye(40, dtype=torch.float64).repeat(2, 3, 1, 1).requires_grad_()
    torch.manual_seed(1)
    found = with_gradients(attend, [query, key, value], {"dropout_p": 0.25})
    after = torch.rand(())
    kept = found[0] != 0
    torch.manual_seed(1)
    with torch.no_grad():
        repeats = torch.equal(attend(query, key, value, dropout_p=0.25), found[0])
    expected = with_gradients(
        lambda q, k, v: ((q @ k.mT / 8**0.5).softmax(-1) * kept / 0.75) @ v, [query, key, value], {}
    )
    return {
        "error": sum(error(one, expected[at]) for at, one in enumerate(found)),
        "kept": kept.double().mean().item(),
        "distinct rows": len(kept.view(-1, 40).unique(dim=0)),
        "the seed repeats it": repeats and bool(after == torch.rand(())),
    }


def kept_for_backward():
    sizes = []
    inputs = [one.requires_grad_() for one in qkv(rows=200, keys=200)]
    calls.MAX_SCORES = 40_000
    with torch.autograd.graph.saved_tensors_hooks(lambda one: sizes.append(one.numel()), lambda _: None):
        attend(*inputs)
    calls.MAX_SCORES = 300
    return sum(sizes) / sum(one.numel() for one in inputs)


def transformed():
    query, key, value = qkv(dtype=torch.float64)

    def second_gradient(function):
        leaf = query.clone().requires_grad_()
        [first] = torch.autograd.grad(function(leaf, key, value).square().sum(), leaf, create_graph=True)
        return torch.autograd.grad(first.square().sum(), leaf)[0]

    transforms = [
        second_gradient,
        lambda function: torch.func.grad(lambda one: function(one, key, value).square().sum())(query),
        lambda function: torch.vmap(function)(query, key, value),
        lambda function: torch.vmap(lambda mask: function(query, key, value, mask))(hiding_rows),
    ]
    return [error(transform(attend), transform(stock)) for transform in transforms]


def with_a_mask_from_inference_mode(query, key, value):
    with torch.inference_mode():
        mask = hiding_rows.clone()
    found = with_gradients(attend, [query, key, value], {"attn_mask": mask})
    expected = with_gradients(stock, [query, key, value], {"attn_mask": mask})
    return sum(error(one, expected[at]) for at, one in enumerate(found))


def with_scores_that_overflow(query, key, value, **options):
    """Every third query's scores are all below the lowest number. It gets zeros, as if it saw no key."""
    query, key = query.clone(), key.clone()
    query[..., 0], key[..., 0] = torch.where(torch.arange(37) % 3 == 0, -3e38, 0), 100
    found = with_gradients(attend, [query, key, value], options)
    expected = with_gradients(stock, [query, key, value], options)
    assert not expected[0][..., ::3, :].any()
    return sum(error(one, expected[at]) for at, one in enumerate(found))


def graphs_of_a_function_that_stays_eager(*inputs):
    def function():
        for _ in range(2):
            torch._dynamo.graph_break()  # in a loop, it makes torch.compile give the function up
            attend(*inputs)

    graphs = []
    torch.compile(function, backend=lambda graph, _: graphs.append(graph) or graph)()
    return len(graphs)


def refusal(*inputs, **options):
    try:
        attend(*inputs, **options)
    except RuntimeError:
        return True
    return False


def at_the_real_limit(keys):
    calls.MAX_SCORES = REAL_LIMIT
    with Softmaxes() as seen:
        attend(*(torch.ones(1, 2, length, 1) for length in (4096, keys, keys)))
    return {"fused": seen.fused, "blocks": seen.sizes}


query, key, value = qkv()
results = {
    "split": split,
    "halves": halves,
    "inference mode": in_context(torch.inference_mode()),
    "autocast": in_context(torch.autocast("cpu", torch.bfloat16)),
    "dropout": dropout(),
    "kept for backward": kept_for_backward(),
    "transformed": transformed(),
    "a mask from inference mode": with_a_mask_from_inference_mode(query, key, value),
    "overflow": [with_scores_that_overflow(query, key, value, is_causal=one) for one in (False, True)],
    "graphs": graphs_of_a_function_that_stays_eager(query, key, value),
    "refusals": [
        refusal(query, key.half(), value),
        refusal(query, key, value, hiding_rows.long()),
        refusal(query, key, value, hiding_rows, is_causal=True),
        refusal(query, key, value, hiding_rows[..., :30, :]),
        refusal(query, key[:, :2], value[:, :2]),
        refusal(query, key[:, :3], value[:, :3], enable_gqa=True),
        refusal(query, key, value[:, :, 1:]),
    ],
    "at the limit": at_the_real_limit(4096),
    "above the limit": at_the_real_limit(4097),
}
json.dump(results, sys.stdout)
