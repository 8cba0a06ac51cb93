"""The operations that are compared with the CPU.

Sizes that are no multiple of 32 or 64 reach the code that assumes a wavefront's width.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import nn, rand, randn
from torch.nn import functional

from .comparison import Comparison


def devices() -> dict[str, Any]:
    found = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    return {"devices": [_describe(device) for device in found]}


def _describe(device: Any) -> dict[str, str]:
    arch = device.gcnArchName.partition(":")[0] if torch.version.hip else f"sm_{device.major}{device.minor}"
    return {"name": device.name, "arch": arch}


def responds(device: str) -> None:
    torch.ones(8).to(device).cpu()


def compare(operation: str, device: str, seed: int = 0) -> dict[str, Any]:
    comparison = Comparison(device, seed)
    _OPERATIONS[operation](comparison)
    return comparison.answer()


def _matmul(check: Comparison, half: bool) -> None:
    run = partial(check.forward, half=half)
    run("a square product", torch.matmul, randn(512, 512), randn(512, 512))
    run("an uneven product", torch.matmul, randn(257, 1023), randn(1023, 129))
    run("a transposed product", lambda a, b: a.t() @ b, randn(300, 130), randn(300, 70))
    run("a batched product", torch.bmm, randn(6, 65, 96), randn(6, 96, 33))
    run("a product with a vector", torch.mv, randn(300, 777), randn(777))
    run("a linear layer", functional.linear, randn(77, 768), randn(320, 768), randn(320))


def _reductions(check: Comparison) -> None:
    # Positive values: a sum near zero would magnify rounding.
    check.forward("a total", torch.sum, rand(1_000_003))
    for dim in (0, 1):
        for name in ("sum", "mean", "var", "amax", "argmax", "cumsum", "softmax", "logsumexp"):
            distinct = torch.randperm(333 * 1025).reshape(333, 1025) / 65536
            check.forward(f"{name} along {dim}", partial(getattr(torch, name), dim=dim), distinct)


def _convolution(check: Comparison) -> None:
    layers = {
        "a 3x3": nn.Conv2d(32, 48, 3, padding=1),
        "a 1x1": nn.Conv2d(32, 64, 1),
        "a strided 7x7": nn.Conv2d(32, 16, 7, stride=2, padding=3),
        "a depthwise": nn.Conv2d(32, 32, 3, groups=32),
    }
    for name, layer in layers.items():
        check.backward(f"{name} convolution", _apply, layer, randn(2, 32, 33, 40))
    check.forward("a 3x3 convolution", _apply, layers["a 3x3"], randn(2, 32, 33, 40), half=True)


def _layernorm(check: Comparison) -> None:
    def normalised(values: Any, weight: Any, bias: Any) -> Any:
        return functional.layer_norm(values, weight.shape, weight, bias)

    for rows, width in ((77, 768), (1100, 320), (5, 1001), (64, 33)):
        check.backward(f"a width of {width}", normalised, randn(rows, width) + 1, randn(width), randn(width))


def _batchnorm_backward(check: Comparison) -> None:
    def normalised(values: Any, weight: Any, bias: Any) -> Any:
        means, variances = torch.zeros_like(bias), torch.ones_like(bias)
        return functional.batch_norm(values, means, variances, weight, bias, training=True)

    for shape in ((8, 24, 28, 28), (3, 24, 7, 9), (50, 24)):
        check.backward(f"the shape {shape}", normalised, randn(shape) + 1, randn(24), randn(24))


def _attention(check: Comparison) -> None:
    for causal in (False, True):
        attend = partial(functional.scaled_dot_product_attention, is_causal=causal)
        what = "causal attention" if causal else "attention"
        inputs = [randn(2, 4, 130, 64) for _ in range(3)]
        check.backward(what, attend, *inputs)
        check.forward(what, attend, *inputs, half=True)


def _nonzero(check: Comparison) -> None:
    check.forward("nonzero of a matrix", torch.nonzero, rand(301, 257) > 0.7)
    check.forward("nonzero of a vector", torch.nonzero, torch.randint(3, (100_003,)))
    check.forward("a masked selection", lambda values: values[values > 50], torch.randint(100, (70_001,)))


def _unique(check: Comparison) -> None:
    with_counts = partial(torch.unique, return_inverse=True, return_counts=True)
    for size in (97, 100_003):
        check.forward(f"unique of {size} values", with_counts, torch.randint(1000, (size,)))


def _rnn(check: Comparison) -> None:
    for kind in (nn.LSTM, nn.GRU):
        network = kind(24, 48, num_layers=2)
        check.backward(kind.__name__, lambda net, steps: net(steps)[0], network, randn(17, 5, 24))


def _training(check: Comparison) -> None:
    def changes(model: Any, inputs: Any, labels: Any) -> list[Any]:
        before = [parameter.detach().clone() for parameter in model.parameters()]
        optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.9)
        for _ in range(3):
            optimizer.zero_grad()
            loss = functional.cross_entropy(model(inputs), labels)
            loss.backward()
            optimizer.step()
        return [loss, *(parameter - before[index] for index, parameter in enumerate(model.parameters()))]

    # Smooth activations: a ReLU at its corner would turn rounding into a different gradient.
    model = nn.Sequential(nn.Linear(50, 96), nn.GELU(), nn.Linear(96, 96), nn.Tanh(), nn.Linear(96, 10))
    check.forward("three training steps", changes, model, randn(64, 50), torch.randint(10, (64,)))


def _nms(check: Comparison) -> None:
    # Whole coordinates and an odd threshold, so that rounding cannot decide which box stays.
    suppress = partial(import_module("torchvision").ops.nms, iou_threshold=0.43713)
    corners = torch.randint(200, (1000, 2))
    boxes = torch.cat([corners, corners + torch.randint(10, 60, (1000, 2))], dim=1).float()
    check.forward("nms of 1,000 boxes", suppress, boxes, torch.randperm(1000).float())


def _apply(layer: Any, values: Any) -> Any:
    return layer(values)


_OPERATIONS: dict[str, Callable[[Comparison], None]] = {
    "matmul-fp32": partial(_matmul, half=False),
    "matmul-fp16": partial(_matmul, half=True),
    "reductions": _reductions,
    "convolution": _convolution,
    "layernorm": _layernorm,
    "batchnorm-backward": _batchnorm_backward,
    "attention": _attention,
    "nonzero": _nonzero,
    "unique": _unique,
    "rnn": _rnn,
    "training": _training,
    "nms": _nms,
}
