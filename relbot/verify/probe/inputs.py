"""Makes the gate's inputs and models. They are drawn on the CPU, unseen by the comparer, and then moved."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from .calls import tensors_in

FLOATS = ("float32", "float16", "bfloat16")
INTEGERS = ("int32", "int64")
_POOL = 2_000_003  # a prime, so that no row of a large tensor repeats another


@dataclass(frozen=True)
class Case:
    """The unit that a crash or a hang can cost."""

    run: Callable[[Inputs], object]
    dtype: str = "float32"
    uses_miopen: bool = False  # it runs a second time, with MIOpen off
    every_call: bool = False  # repeated calls are compared too, to give a race its chance


@dataclass(frozen=True)
class Inputs:
    device: str
    dtype: Any
    gradients: bool = False  # whether floating-point inputs require them

    def of(self, dtype: Any) -> Inputs:
        return replace(self, dtype=dtype, gradients=False)

    def normal(self, *shape: int, scale: float = 1.0, mean: float = 0.0) -> Any:
        """Normal numbers. As integers they spread over about a hundred values."""
        with _disable_current_modes():
            values = _draw(shape) * scale + mean
            if self.dtype == torch.bool:
                values = values > 0
            elif not self.dtype.is_floating_point:
                values = values * 20 if self.dtype.is_signed else values.abs() * 20
            return self._placed(values, shape)

    def positive(self, *shape: int) -> Any:
        with _disable_current_modes():
            values = _draw(shape).abs()
            return self._placed(values + 0.25 if self.dtype.is_floating_point else values * 3 + 1, shape)

    def indices(self, limit: int, *shape: int) -> Any:
        with _disable_current_modes():
            return torch.randint(limit, shape).to(self.device)

    def permutation(self, length: int) -> Any:
        with _disable_current_modes():
            return torch.randperm(length).to(self.device)

    def mask(self, *shape: int) -> Any:
        return self.of(torch.bool).normal(*shape)

    def model(self, build: Callable[[], Any]) -> Any:
        """A module with random weights that keep its activations near 1."""
        with _disable_current_modes():
            with torch.device("meta"):
                module = build().to(self.dtype)
            module.to_empty(device=self.device)
            for name, value in module.state_dict().items():
                value.copy_(_spread(_initial(name, value.shape).to(value.dtype), value.shape))
            return module

    def backward(self, results: Any) -> None:
        """Sends uneven gradients back: that of a normalised result's plain sum is zero."""
        outputs = [result for result in tensors_in(results) if result.requires_grad]
        if outputs:
            torch.autograd.backward(outputs, [self.of(one.dtype).normal(*one.shape) for one in outputs])

    def _placed(self, values: Any, shape: Any) -> Any:
        placed = _spread(values.to(self.dtype), shape).to(self.device)
        return placed.requires_grad_(self.gradients and self.dtype.is_floating_point)


def _initial(name: str, shape: Any) -> Any:
    if len(shape) > 1:
        return _draw(shape) * math.prod(shape[1:]) ** -0.5
    if name.endswith(("weight", "running_var")):
        return _draw(shape) * 0.1 + 1
    return _draw(shape) * 0.1


def _draw(shape: Any) -> Any:
    """Normal numbers from a random place in a pool, which is many times faster than drawing each.

    They are doubles, so that no kernel under test works on them.
    """
    start = int(torch.rand((), dtype=torch.float64).item() * _POOL)
    return _pool()[start : start + min(math.prod(shape), _POOL)]


def _spread(values: Any, shape: Any) -> Any:
    """Fills a shape with the values, over and over."""
    result = values.new_empty(math.prod(shape))
    for start in range(0, len(result), _POOL):
        result[start : start + _POOL] = values[: len(result) - start]
    return result.view(shape)


@cache
def _pool() -> Any:
    generator = torch.Generator().manual_seed(1)
    return torch.randn(_POOL, dtype=torch.float64, generator=generator).repeat(2)
