"""The workload of training on images: a step of a ResNet-50 with one block of each size, at 224 pixels."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from .inputs import Case, Inputs
from .layers import Module

BATCH, CLASSES = 4, 1000


def _normalised(before: int, after: int, size: int, stride: int = 1) -> Any:
    return nn.Sequential(nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after))


class _Bottleneck(Module):
    def __init__(self, before: int, width: int, stride: int) -> None:
        super().__init__()
        self.narrow, self.middle = _normalised(before, width, 1), _normalised(width, width, 3, stride)
        self.widen, self.shortcut = (
            _normalised(width, 4 * width, 1),
            _normalised(before, 4 * width, 1, stride),
        )

    def forward(self, image: Any) -> Any:
        result = self.widen(self.middle(self.narrow(image).relu_()).relu_())
        result += self.shortcut(image)
        return result.relu_()


def _resnet() -> Any:
    stem = [_normalised(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    blocks = [_Bottleneck(*size) for size in ((64, 64, 1), (256, 128, 2), (512, 256, 2), (1024, 512, 2))]
    return nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2048, CLASSES))


def _train(make: Inputs) -> None:
    """FP16 has FP32 weights and autocast."""
    full = make.of(torch.float32)
    model, images = full.model(_resnet), full.normal(BATCH, 3, 224, 224)
    optimiser = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9, weight_decay=1e-4, foreach=True)
    with torch.autocast(torch.device(make.device).type, torch.float16, enabled=make.dtype == torch.float16):
        loss = F.cross_entropy(model(images), make.indices(CLASSES, BATCH))
        (loss * 128).backward()
        optimiser.step()
        optimiser.step()  # the first has no momentum yet
        with torch.no_grad():
            model.eval()(images[:1]).softmax(1).topk(5)


def cases(device: str) -> Iterator[tuple[str, Case]]:
    for dtype in ("float32", "float16"):
        yield f"image-training/resnet/{dtype}", Case(_train, dtype, uses_miopen=True)
