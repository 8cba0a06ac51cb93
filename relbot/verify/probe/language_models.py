"""The workloads of a language model, with the layers of a Llama of 1.1 billion parameters."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from .inputs import FLOATS, Case, Inputs
from .layers import Module, rotated

WIDTH, HIDDEN, VOCABULARY, HEADS, SHARED_HEADS = 2048, 5632, 32_000, 32, 4
_END_OF_TEXT = 2


class _Llama(Module):
    """One block, between the embedding and the output that shares its weights."""

    def __init__(self) -> None:
        super().__init__()
        linear = partial(nn.Linear, bias=False)
        self.words = nn.Embedding(VOCABULARY, WIDTH)
        self.norm_weight = nn.Parameter(torch.empty(WIDTH))
        self.query, self.out = linear(WIDTH, WIDTH), linear(WIDTH, WIDTH)
        self.key, self.value = (linear(WIDTH, WIDTH // HEADS * SHARED_HEADS) for _ in range(2))
        self.gate, self.up, self.down = linear(WIDTH, HIDDEN), linear(WIDTH, HIDDEN), linear(HIDDEN, WIDTH)
        self.adapter = nn.Sequential(nn.Dropout(0.05), linear(WIDTH, 16), linear(16, WIDTH))

    def forward(self, words: Any, present: Any, cache: list[Any]) -> Any:
        """`present` marks the words that are no padding. `cache` holds the earlier keys and values."""
        tokens = self.words(words)
        tokens = tokens + self._attend(self._norm(tokens), present, cache)
        normalised = self._norm(tokens)
        return self._norm(tokens + self.down(F.silu(self.gate(normalised)) * self.up(normalised)))

    def _norm(self, tokens: Any) -> Any:
        wide = tokens.float()
        return self.norm_weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).to(tokens)

    def _attend(self, tokens: Any, present: Any, cache: list[Any]) -> Any:
        places = torch.arange(present.shape[1], device=tokens.device)
        new = places[-tokens.shape[1] :]
        parts = (self.query(tokens) + self.adapter(tokens), self.key(tokens), self.value(tokens))
        query, key, value = (part.unflatten(-1, (-1, WIDTH // HEADS)).transpose(1, 2) for part in parts)
        query, key = rotated(query, new), rotated(key, new)
        if cache:
            key, value = torch.cat([cache[0], key], 2), torch.cat([cache[1], value], 2)
        cache[:] = key, value
        key, value = (part.repeat_interleave(HEADS // SHARED_HEADS, 1) for part in cache)
        mask = None if tokens.requires_grad else (places <= new[:, None]) & present.bool()[:, None, None]
        attended = F.scaled_dot_product_attention(query, key, value, mask, is_causal=mask is None)
        return self.out(attended.transpose(1, 2).flatten(2))


def _sample(scores: Any, words: Any) -> Any:
    """Chooses the next words, with a penalty for repeats, a temperature, top-k and top-p."""
    used = scores.gather(1, words)
    scores = scores.scatter(1, words, torch.where(used < 0, used * 1.1, used / 1.1)) / 0.7
    scores = scores.masked_fill(scores < scores.topk(50).values[:, -1, None], -torch.inf)
    ordered, order = scores.sort()
    unlikely = ordered.softmax(-1).cumsum(-1) <= 0.1
    scores = scores.masked_fill(unlikely.scatter(1, order, unlikely), -torch.inf)
    scores.log_softmax(-1).argmax(-1)
    return torch.multinomial(scores.softmax(-1), 1)


def _generate(make: Inputs) -> None:
    model = make.model(_Llama).eval()
    words = latest = make.indices(VOCABULARY, 2, 131)
    present, unfinished = torch.ones_like(words), words.new_ones(2)
    present[0, :5] = 0
    (present.cumsum(-1) - 1).masked_fill_(present == 0, 1)
    cache: list[Any] = []
    for _ in range(2):
        scores = F.linear(model(latest, present, cache)[:, -1], model.words.weight)
        latest = _sample(scores.float(), words) * unfinished[:, None] + (1 - unfinished[:, None])
        words, present = torch.cat([words, latest], 1), torch.cat([present, present.new_ones(2, 1)], 1)
        ended = torch.isin(latest[:, 0], words.new_full((1,), _END_OF_TEXT))
        unfinished = unfinished & ~(ended | ended.new_zeros(2))
        unfinished.max(), ended.any(), (present == 1).all()


def _fine_tune(make: Inputs) -> None:
    """Trains the attention and an adapter. FP16 has FP32 weights, autocast and a gradient scaler."""
    mixed, kind = make.dtype == torch.float16, torch.device(make.device).type
    model = (make.of(torch.float32) if mixed else make).model(_Llama)
    for frozen in (model.words, model.gate, model.up, model.down, model.out):
        frozen.requires_grad_(False)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, 1e-3, foreach=True)
    scaler = torch.amp.GradScaler(kind, init_scale=1024, enabled=mixed)
    words = make.indices(VOCABULARY, 1, 256)
    with torch.autocast(kind, torch.float16, enabled=mixed):
        scores = F.linear(model(words, torch.ones_like(words), []), model.words.weight)
        loss = F.cross_entropy(scores.float().flatten(0, 1), F.pad(words, [0, 1], value=-100)[0, 1:])
    scaler.scale(loss).backward()
    scaler.unscale_(optimiser)
    nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
    scaler.step(optimiser)
    scaler.update()


def cases(device: str) -> Iterator[tuple[str, Case]]:
    for dtype in FLOATS:
        yield f"generation/llama/{dtype}", Case(torch.no_grad()(_generate), dtype)
        yield f"fine-tuning/llama/{dtype}", Case(_fine_tune, dtype)
