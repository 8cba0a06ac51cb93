"""The layers that several of the gate's workloads share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch import nn
from torch.nn import functional as F

if TYPE_CHECKING:

    class Module:  # torch is not installed where the types are checked
        def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

else:
    Module = nn.Module


class Attention(Module):
    def __init__(self, width: int, heads: int, context: int = 0) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.out = nn.Linear(width, width), nn.Linear(width, width)
        self.key, self.value = (nn.Linear(context or width, width, bias=False) for _ in range(2))

    def forward(self, tokens: Any, context: Any = None, **options: Any) -> Any:
        context = tokens if context is None else context
        parts = (self.query(tokens), self.key(context), self.value(context))
        heads = [part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts]
        return self.out(F.scaled_dot_product_attention(*heads, **options).transpose(1, 2).flatten(2))


class TransformerBlock(Module):
    """Self-attention, attention to a context if it has one, and a feed-forward network."""

    def __init__(self, width: int, heads: int, context: int = 0) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.own = Attention(width, heads)
        self.cross = Attention(width, heads, context) if context else None
        self.feed = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, tokens: Any, context: Any = None, **options: Any) -> Any:
        tokens = tokens + self.own(self.norm(tokens), **options)
        if self.cross:
            tokens = tokens + self.cross(self.norm(tokens), context)
        return tokens + self.feed(self.norm(tokens))


def sinusoids(positions: Any, width: int, dtype: Any = torch.float32) -> Any:
    """The cosines and sines of positions or time steps."""
    exponents = torch.arange(width // 2, dtype=dtype, device=positions.device) / (width // 2)
    angles = positions.to(dtype)[:, None] * (1 / 10_000**exponents)[None]
    return torch.cat([angles.cos(), angles.sin()], -1)


def rotated(heads: Any, positions: Any, dtype: Any = torch.float32) -> Any:
    """Rotary position embedding, whose angles are of `dtype`."""
    cosines, sines = sinusoids(positions, heads.shape[-1], dtype).to(heads.dtype).chunk(2, -1)
    first, second = heads.chunk(2, -1)
    return heads * cosines.repeat(1, 2) + torch.cat([-second, first], -1) * sines.repeat(1, 2)
