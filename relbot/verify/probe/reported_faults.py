"""The shape of each fault that has been reported on an AMD card. docs/checks.md gives the reports."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from .inputs import FLOATS, INTEGERS, Case, Inputs
from .large_sizes import with_gradients

_attend = F.scaled_dot_product_attention
_FP32, _FP16, _BOTH = ("float32",), ("float16",), ("float32", "float16")


def _wavefront(make: Inputs) -> Any:
    """Rows just over 32 and 64 lanes, where a kernel that mistakes the wavefront's width loses values."""
    results = []
    for width in (33, 64, 65, 320, 1025):
        rows = make.normal(67, width, mean=1)
        results += [F.layer_norm(rows, [width], make.normal(width), make.normal(width))]
        results += [rows.softmax(1), rows.log_softmax(1), rows.topk(5).values, rows.sort().values]
        results += [F.group_norm(make.normal(2, 64, width), 32, make.normal(64), make.normal(64))]
    return results


def _norm_weight_gradients(make: Inputs) -> Any:
    """Each range of rows has its own kernel, and another takes over above 65,536."""
    results = []
    for rows, width in ((48, 768), (100, 768), (200, 768), (1031, 512), (70_001, 40)):
        results.append(
            F.layer_norm(make.normal(rows, width), [width], make.normal(width), make.normal(width))
        )
        results.append(F.rms_norm(make.normal(rows, width), [width], make.normal(width), 1e-5))
    return results


def _reduction_race(make: Inputs) -> None:
    for shape, dim in (((4_194_304,), 0), ((4, 1_048_576), 1), ((65_536, 64), 0)):
        for _ in range(4):
            values = make.of(make.dtype).normal(*shape, mean=0.01)
            values.sum(dim), values.mean(dim), values.argmax(dim), values.amax(dim)


def _wide_heads(make: Inputs) -> Any:
    return [_attend(*(make.normal(1, 2, 200, width) for _ in range(3))) for width in (256, 264, 320, 512)]


def _masked_attention(make: Inputs) -> Any:
    query, key, value = (make.normal(2, 4, 261, 64) for _ in range(3))
    return [
        _attend(query, key, value, make.mask(2, 1, 261, 261)),
        _attend(query, key, value, make.of(make.dtype).normal(1, 4, 261, 261)),
        _attend(query, key[:, :, :77], value[:, :, :77], make.mask(2, 1, 1, 77)),
    ]


def _strided_values(make: Inputs) -> Any:
    query, key, value = make.normal(2, 261, 3, 4, 64).permute(2, 0, 3, 1, 4)
    narrow = make.normal(2, 4, 261, 192)[..., 64:128]
    return [_attend(query, key, value), _attend(query.contiguous(), key.contiguous(), narrow, is_causal=True)]


def _long_attention(make: Inputs) -> Any:
    return _attend(*(make.normal(1, 2, 2048, 128, scale=2) for _ in range(3)), is_causal=True)


def _lstm(make: Inputs) -> Any:
    return make.model(lambda: nn.LSTM(64, 128, 2, batch_first=True))(make.normal(8, 33, 64))[0]


def _solvers(make: Inputs) -> Any:
    matrix = make.normal(130, 130, scale=0.08) + 4 * torch.eye(130, device=make.device)
    solved = torch.linalg.solve_triangular(matrix.triu(), make.normal(130, 7), upper=True)
    return [solved, torch.linalg.qr(matrix).R, torch.linalg.inv(matrix)]


def _integer_scans(make: Inputs) -> Any:
    values = make.normal(100_003)
    return [values.cumsum(0, dtype=make.dtype), values.unique(return_inverse=True, return_counts=True)]


def _wide_convolutions(make: Inputs) -> Any:
    layers = [(make.model(partial(nn.Conv2d, size, size, 3, padding=1)), size) for size in (320, 640)]
    with torch.no_grad():
        return [layer(make.normal(1, size, 10_240 // size, 10_240 // size)) for layer, size in layers]


def _tiny_products(make: Inputs) -> Any:
    sides = (1, 2, 3, 5, 8)
    return [make.normal(m, k) @ make.normal(k, n) for m in sides for k in sides for n in sides]


def _tall_products(make: Inputs) -> Any:
    return F.linear(make.normal(2**19 + 67, 16), make.normal(8, 16), make.normal(8))


def _conv3d(make: Inputs) -> Any:
    return make.model(lambda: nn.Conv3d(16, 32, 3, padding=1))(make.normal(1, 16, 5, 33, 41))


def _pointwise_weight_gradients(make: Inputs) -> Any:
    shapes = ((64, 256, 28), (256, 64, 28), (512, 128, 7))
    return [
        make.model(partial(nn.Conv2d, before, after, 1))(make.normal(4, before, side, side))
        for before, after, side in shapes
    ]


def _conv1d(make: Inputs) -> Any:
    signal = make.normal(1, 128, 2053)
    return [
        make.model(lambda: nn.Conv1d(128, 128, 7, padding=9, dilation=3))(signal),
        make.model(lambda: nn.Conv1d(128, 256, 1))(signal),
        make.model(lambda: nn.ConvTranspose1d(128, 64, 4, stride=2, padding=1))(signal),
    ]


_FAULTS = {
    "wavefront": (_wavefront, FLOATS),
    "norm-weight-gradients": (_norm_weight_gradients, FLOATS),
    "reduction-race": (_reduction_race, _FP32),
    "wide-heads": (_wide_heads, FLOATS),
    "masked-attention": (_masked_attention, FLOATS),
    "strided-values": (_strided_values, FLOATS),
    "long-attention": (_long_attention, ("bfloat16",)),
    "lstm": (_lstm, _BOTH),
    "solvers": (_solvers, _FP32),
    "integer-scans": (_integer_scans, INTEGERS),
    "wide-convolutions": (_wide_convolutions, _BOTH),
    "tiny-products": (_tiny_products, _FP32),
    "tall-products": (_tall_products, _FP32),
    "conv3d": (_conv3d, FLOATS),
    "pointwise-convolutions": (_pointwise_weight_gradients, _FP16),
    "conv1d": (_conv1d, _FP16),
}


def cases(device: str) -> Iterator[tuple[str, Case]]:
    for name, (run, dtypes) in _FAULTS.items():
        uses_miopen = "conv" in name or name == "lstm"
        for dtype in dtypes:
            case = Case(partial(with_gradients, run), dtype, uses_miopen, every_call=run is _reduction_race)
            yield f"faults/{name}/{dtype}", case
