"""The measurements of the benchmark."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable

import torch

from .comparison import use_full_precision

_ROUNDS = 5
_ROUND_SECONDS = 0.1


def matmul(device: str, dtype: str, size: int) -> dict[str, float]:
    """In GFLOPS."""
    use_full_precision()
    left, right = (torch.randn(size, size).to(device, getattr(torch, dtype)) for _ in range(2))
    return {"value": 2 * size**3 / _seconds(device, lambda: left @ right) / 1e9}


def attention(device: str) -> dict[str, float]:
    """In milliseconds, for a layer of the size that image models have."""
    inputs = [torch.randn(2, 8, 2048, 64).to(device, torch.float16) for _ in range(3)]
    return {
        "value": _seconds(device, lambda: torch.nn.functional.scaled_dot_product_attention(*inputs)) * 1e3
    }


def memory(device: str) -> dict[str, float]:
    """In GiB: what is free once torch has started."""
    return {"value": torch.cuda.mem_get_info(device)[0] / 2**30}


def _seconds(device: str, work: Callable[[], object]) -> float:
    def timed(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        torch.cuda.synchronize(device)
        return (time.perf_counter() - start) / repeats

    timed(2)  # the first calls load and choose kernels
    repeats = max(1, int(_ROUND_SECONDS / timed(2)))
    return statistics.median(timed(repeats) for _ in range(_ROUNDS))
