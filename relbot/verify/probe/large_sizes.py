"""Common operators at sizes that span many wavefronts and tiles, and are no multiple of either."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from .inputs import FLOATS, INTEGERS, Case, Inputs

ROWS, COLUMNS = 521, 2053
MATRIX = (ROWS, COLUMNS)
IMAGES = (2, 96, 67, 83)
VOCABULARY = (3, 151_937)
# With the dimension to work along: kernels differ by the length and the number of rows.
ALONG = ((MATRIX, 1), (MATRIX, 0), ((70_001, 9), 1), (VOCABULARY, 1))
NUMBERS = (*FLOATS, *INTEGERS)
ALL = (*NUMBERS, "bool")

Run = Callable[[Inputs], Any]


def _unary(name: str, make: Inputs, positive: bool = False) -> Any:
    values = make.positive(*MATRIX) if positive else make.normal(*MATRIX)
    in_place = getattr(torch.ops.aten, f"{name}_", None)
    result = getattr(torch.ops.aten, name)(values)
    if in_place and result.dtype == values.dtype:
        in_place(values.detach().clone())
    return result


def _binary(name: str, make: Inputs) -> Any:
    """With a tensor, a broadcast and transposed one, and a number."""
    function, values = getattr(torch, name), make.positive(*MATRIX)
    result = function(values, make.positive(*MATRIX))
    with torch.no_grad():
        function(values.t(), make.positive(ROWS))
        if name not in ("maximum", "minimum", "atan2") and not name.startswith("logical"):
            function(values, True if make.dtype == torch.bool else 2)
        if result.dtype == values.dtype and hasattr(values, f"{name}_"):
            getattr(values.clone(), f"{name}_")(make.positive(COLUMNS))
    return result


def _along(name: str, make: Inputs, **options: Any) -> Any:
    return [getattr(torch, name)(make.normal(*shape), dim=dim, **options) for shape, dim in ALONG]


def _reduction(name: str, make: Inputs) -> Any:
    return [*_along(name, make), getattr(torch, name)(make.normal(*MATRIX, mean=0.01))]


def _products(make: Inputs) -> Any:
    left, right = make.normal(1031, 517, scale=0.2), make.normal(517, 1283, scale=0.2)
    batches = make.normal(9, 261, 130), make.normal(9, 130, 259)
    plain = make.of(make.dtype)  # the largest have no gradients, which a CPU would take long over
    return [
        left @ right,
        F.linear(plain.normal(1031, 1033), plain.normal(1029, 1033)),
        torch.bmm(plain.normal(2, 1031, 521), plain.normal(2, 521, 67)),
        F.linear(left, make.normal(1283, 517), make.normal(1283)),
        F.linear(make.normal(1, 4099), make.normal(1031, 4099)),
        torch.bmm(*batches),
        torch.baddbmm(make.normal(9, 261, 259), *batches, alpha=0.125),
        make.normal(*MATRIX).mv(make.normal(COLUMNS)),
        torch.addmv(make.normal(ROWS), make.normal(*MATRIX), make.normal(COLUMNS)),
        make.positive(20_011).dot(make.positive(20_011)),
    ]


def _convolutions(make: Inputs) -> Any:
    images, plain = make.normal(2, 48, 67, 83), make.of(make.dtype)
    return [
        F.conv2d(plain.normal(1, 16, 259, 263), plain.normal(16, 16, 3, 3, scale=0.1), padding=1),
        F.conv2d(images, make.normal(80, 48, 3, 3, scale=0.05), make.normal(80), padding=1),
        F.conv2d(images, make.normal(48, 1, 7, 7, scale=0.1), padding=3, groups=48),
        F.conv2d(images, make.normal(32, 12, 3, 3, scale=0.1), stride=2, dilation=2, groups=4),
        F.conv2d(images.contiguous(memory_format=torch.channels_last), make.normal(64, 48, 1, 1, scale=0.1)),
        F.conv_transpose2d(make.normal(2, 48, 33, 41), make.normal(48, 24, 4, 4, scale=0.1), stride=2),
    ]


def _layer_norms(make: Inputs) -> Any:
    shapes = ((1031, 320), (77, 768), MATRIX, (37, 8200))
    return [F.layer_norm(make.normal(r, w, mean=1), [w], make.normal(w), make.normal(w)) for r, w in shapes]


def _batch_norms(make: Inputs) -> Any:
    """With weights of the input's type, and in FP32 as under autocast."""
    results = []
    for weights in (make, replace(make, dtype=torch.float32)):
        for training in (True, False):
            statistics = (make.of(weights.dtype).normal(96), make.of(weights.dtype).positive(96))
            affine = (weights.normal(96), weights.normal(96))
            results.append(F.batch_norm(make.normal(*IMAGES, mean=1), *statistics, *affine, training))
    return results


def _resizings(make: Inputs) -> Any:
    images = make.normal(2, 16, 67, 83)
    modes = ("nearest", "nearest-exact", "bilinear", "bicubic")
    return [
        *(F.interpolate(images, scale_factor=2, mode=mode) for mode in modes),
        F.interpolate(make.normal(2, 96, 1031), scale_factor=2, mode="linear"),
        F.interpolate(make.normal(2, 96, 1031), scale_factor=2),
        F.interpolate(make.normal(1, 16, 5, 33, 41), scale_factor=2),
    ]


def _pools(make: Inputs) -> Any:
    images = make.normal(*IMAGES)
    return [
        F.max_pool2d(images, 3, 2, 1),
        F.avg_pool2d(images, 3, 2, 1),
        F.adaptive_avg_pool2d(images, 7),
        F.adaptive_max_pool2d(images, 7),
        F.max_pool3d(make.normal(2, 16, 9, 33, 41), 2),
    ]


def _rearrangements(make: Inputs) -> Any:
    values = make.normal(*MATRIX)
    return [
        torch.cat([values, make.normal(ROWS, 131)], 1),
        torch.cat([values, make.normal(3, COLUMNS)]),
        torch.stack([values, values], -1),
        values.t().contiguous(),
        values[:, 5:2000:3],
        values[7],
        values.flip(1),
        values.roll(67, 1),
        values[:33].repeat(3, 5),
        values.tril(),
        values.triu(1),
        F.pad(values, [3, 5, 1, 0]),
        torch.where(make.mask(*MATRIX), values, make.normal(*MATRIX)),
        values.masked_fill(make.mask(COLUMNS), 1),
        values.clone().masked_fill_(make.mask(*MATRIX), 0),
    ]


def _lookups(make: Inputs) -> Any:
    values, rows = make.normal(*MATRIX), make.indices(ROWS, 1031)
    places = make.permutation(COLUMNS)[:1031].expand(ROWS, -1)
    return [
        F.embedding(make.indices(5003, 3, 1031), make.normal(5003, 320)),
        F.embedding(make.indices(ROWS, 2, 77), values),
        values[rows],
        values[make.mask(*MATRIX)],
        values.masked_select(make.mask(*MATRIX)),
        values.index_select(0, rows),
        values.gather(1, places),
        values.scatter(1, places, make.normal(ROWS, 1031)),
        values.detach().clone().scatter_(1, places, 1),
        values.scatter_add(1, places, make.normal(ROWS, 1031)),
        values.index_add(0, rows, make.normal(1031, COLUMNS)),
        values.index_copy(0, make.permutation(ROWS)[:67], make.normal(67, COLUMNS)),
        values.index_put([rows], make.normal(1031, COLUMNS), accumulate=True),
        values.masked_scatter(make.mask(*MATRIX), make.normal(*MATRIX)),
        values.nonzero(),
    ]


def _searches(make: Inputs) -> Any:
    values = make.of(make.dtype).normal(100_003)
    return [
        values.unique(return_inverse=True, return_counts=True),
        torch.searchsorted(values.sort().values, values),
        torch.isin(values, values[:3]),
        torch.isin(values, values[:5003]),
    ]


def _fills(make: Inputs) -> Any:
    place, values = {"device": make.device, "dtype": make.dtype}, make.of(make.dtype).normal(*MATRIX)
    results = [torch.zeros(MATRIX, **place), torch.ones(MATRIX, **place), torch.full(MATRIX, 3, **place)]
    results += [torch.zeros_like(values), torch.ones_like(values), torch.full_like(values, 3)]
    results += [values.new_zeros(MATRIX), values.new_ones(MATRIX), values.new_full(MATRIX, 3)]
    results += [values.clone().zero_(), values.clone().fill_(1), torch.scalar_tensor(1, **place)]
    for dtype in (torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.uint8, torch.bool):
        results += [values.to(dtype), torch.zeros_like(values, dtype=dtype).copy_(values)]
    if make.dtype not in (torch.bool, torch.uint8):
        results.append(torch.arange(60_001, **place))
    return results


def _draws(make: Inputs) -> Any:
    place, values = {"device": make.device, "dtype": make.dtype}, make.of(make.dtype).positive(*MATRIX)
    return [
        torch.rand(MATRIX, **place),
        torch.randn(MATRIX, **place),
        torch.rand_like(values),
        torch.randn_like(values),
        torch.randint(1000, MATRIX, device=make.device),
        torch.randperm(100_003, device=make.device),
        torch.bernoulli(values / 8),
        torch.multinomial(values[:, :67].cumsum(1).repeat(200, 1), 1),
        torch.multinomial(values[0, :67].cumsum(0), 100_003, replacement=True),
        *(draw(values.clone()) for draw in (torch.Tensor.uniform_, torch.Tensor.normal_)),
        *(draw(values.clone(), 0.3) for draw in (torch.Tensor.exponential_, torch.Tensor.bernoulli_)),
        values.clone().random_(100),
        torch.native_dropout(make.normal(*MATRIX), 0.1, True),
    ]


def _losses(make: Inputs) -> Any:
    scores, targets = make.normal(*MATRIX), make.of(make.dtype).normal(*MATRIX)
    return [
        F.cross_entropy(scores, make.indices(COLUMNS, ROWS)),
        F.cross_entropy(make.normal(2, 21, 33, 41), make.indices(21, 2, 33, 41)),
        F.mse_loss(scores, targets, reduction="none"),
        F.smooth_l1_loss(scores, targets, reduction="none"),
        F.binary_cross_entropy_with_logits(scores, targets.sigmoid(), reduction="none"),
    ]


def _optimisers(make: Inputs) -> None:
    for options in ({"foreach": True}, {"foreach": False}, {"fused": True}):
        weights = [make.normal(*shape) for shape in ((131, COLUMNS), (70_001,), (33,))]
        adam = torch.optim.AdamW(weights, 0.5, eps=1e-3, **options)
        descent = torch.optim.SGD(
            weights, 0.5, momentum=0.9, weight_decay=0.1, foreach=options.get("foreach")
        )
        for _ in range(2):
            make.backward(weights)
            nn.utils.clip_grad_norm_(weights, 100.0, foreach=options.get("foreach"))
            adam.step()
            descent.step()


def _recurrences(make: Inputs) -> Any:
    networks = [make.model(partial(kind, 80, 130, 2, bidirectional=True)) for kind in (nn.LSTM, nn.GRU)]
    return [network(make.normal(9, 35, 80))[0] for network in networks]


def _attentions(make: Inputs) -> Any:
    attend = F.scaled_dot_product_attention
    results = [
        attend(*(make.normal(2, 3, 521, width) for _ in range(3)), is_causal=causal)
        for width, causal in ((40, False), (64, True), (128, True))
    ]
    for kernel in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH):
        with sdpa_kernel([kernel, SDPBackend.MATH]):
            results.append(attend(*(make.normal(1, 3, 521, 80) for _ in range(3))))
    return results


def _table() -> Iterator[tuple[str, Run, tuple[str, ...]]]:
    for name in ("silu", "gelu", "sigmoid", "tanh", "exp", "sin", "cos", "erf", "mish", "softplus", "elu"):
        yield name, partial(_unary, name), FLOATS
    for name in ("leaky_relu", "hardswish", "hardsigmoid", "hardtanh", "floor", "ceil", "round", "isnan"):
        yield name, partial(_unary, name), FLOATS
    for name in ("sqrt", "rsqrt", "log", "log2", "log10", "log1p", "reciprocal"):
        yield name, partial(_unary, name, positive=True), FLOATS
    for name in ("abs", "neg", "relu", "sign"):
        yield name, partial(_unary, name), NUMBERS
    for name in ("add", "sub", "rsub", "mul", "div", "pow", "maximum", "minimum", "remainder"):
        yield name, partial(_binary, name), NUMBERS
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        yield name, partial(_binary, name), NUMBERS
    for name in ("bitwise_and", "bitwise_or", "bitwise_xor", "logical_and", "logical_or"):
        yield name, partial(_bits, name), (*INTEGERS, "bool")
    for name in ("bitwise_not", "logical_not"):
        yield name, partial(_unary, name), (*INTEGERS, "bool")
    for name in ("sum", "max", "any", "all"):
        yield name, partial(_reduction, name), ALL
    for name in ("min", "amax", "amin", "argmax", "argmin"):
        yield name, partial(_reduction, name), NUMBERS
    for name in ("mean", "var", "norm"):
        yield name, partial(_reduction, name), FLOATS
    for name in ("softmax", "log_softmax", "logsumexp", "std"):
        yield name, partial(_along, name), FLOATS
    yield "cumsum", partial(_along, "cumsum"), ("float32", *INTEGERS, "bool")
    yield "cumsum", lambda make: make.normal(*MATRIX).cumsum(1), ("float16", "bfloat16")
    # With no gradient, which takes quadratic time while its calls are watched.
    yield "cumprod", lambda m: m.of(m.dtype).normal(*MATRIX, scale=0.01, mean=1).cumprod(1), ("float32",)
    yield "logcumsumexp", lambda make: make.normal(67, COLUMNS).logcumsumexp(1), ("float32",)
    yield "sort", partial(_along, "sort", descending=True), NUMBERS
    yield "topk", partial(_along, "topk", k=7), NUMBERS
    yield "median", lambda make: make.normal(*MATRIX).median(1), NUMBERS
    yield "clamp", lambda m: [m.normal(*MATRIX).clamp(-1, 1), m.normal(*MATRIX).clamp_min(0)], NUMBERS
    yield "products", _products, FLOATS
    yield "int8-product", _int8_product, ("int8",)
    yield "convolutions", _convolutions, FLOATS
    yield "layer_norm", _layer_norms, FLOATS
    yield "rms_norm", lambda m: F.rms_norm(m.normal(*MATRIX), [COLUMNS], m.normal(COLUMNS), 1e-5), FLOATS
    yield "group_norm", lambda m: F.group_norm(m.normal(*IMAGES), 32, m.normal(96), m.normal(96)), FLOATS
    yield "batch_norm", _batch_norms, FLOATS
    yield "attention", _attentions, FLOATS
    yield "recurrences", _recurrences, ("float32", "float16")
    yield "resizings", _resizings, FLOATS
    yield "pools", _pools, FLOATS
    yield "paddings", _paddings, FLOATS
    yield "losses", _losses, FLOATS
    yield "optimisers", _optimisers, FLOATS
    yield "draws", _draws, FLOATS
    yield "rearrangements", _rearrangements, (*ALL, "float64")
    yield "lookups", _lookups, ALL
    yield "searches", _searches, ("float32", *INTEGERS)
    yield "fills", _fills, (*ALL, "uint8")


def _bits(name: str, make: Inputs) -> Any:
    values = make.normal(*MATRIX)
    getattr(values.clone(), f"{name}_")(make.normal(COLUMNS))
    return getattr(torch, name)(values, make.normal(*MATRIX))


def _int8_product(make: Inputs) -> Any:
    return torch._int_mm(make.normal(264, 2056), make.normal(520, 2056).t())


def _paddings(make: Inputs) -> Any:
    images, signals = make.normal(2, 16, 67, 83), make.normal(2, 3, 70_001)
    return [
        *(F.pad(images, [2, 1, 3, 1], mode) for mode in ("reflect", "replicate")),
        *(F.pad(signals, [200, 200], mode) for mode in ("reflect", "replicate")),
        F.pixel_shuffle(images, 2),
        F.unfold(images, 3),
    ]


def with_gradients(run: Run, make: Inputs) -> None:
    """Runs a function of some inputs, and then its backward pass."""
    make.backward(run(replace(make, gradients=True)))


def cases(device: str) -> Iterator[tuple[str, Case]]:
    for name, run, dtypes in _table():
        uses_miopen = name in ("convolutions", "batch_norm", "recurrences")
        for dtype in dtypes:
            yield f"sizes/{name}/{dtype}", Case(partial(with_gradients, run), dtype, uses_miopen)
