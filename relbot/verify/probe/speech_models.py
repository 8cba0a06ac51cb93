"""The workload of speech recognition: thirty seconds of sound through the layers of Whisper's small model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from .inputs import Case, Inputs
from .layers import TransformerBlock, sinusoids

WIDTH, HEADS, VOCABULARY, BANDS = 768, 12, 51_865, 80


def _spectrogram(make: Inputs) -> Any:
    window = torch.hann_window(400, device=make.device)
    spectrum = torch.stft(make.normal(1, 480_000), 400, 160, window=window, return_complex=True)
    bands = (make.positive(BANDS, 201) @ spectrum[..., :-1].abs() ** 2).clamp(min=1e-10).log10()
    return (torch.maximum(bands, bands.max() - 8) + 4) / 4


def _transcribe(make: Inputs) -> None:
    sound = _spectrogram(make.of(torch.float32)).to(make.dtype)
    sound = F.gelu(make.model(lambda: nn.Conv1d(BANDS, WIDTH, 3, padding=1))(sound))
    sound = F.gelu(make.model(lambda: nn.Conv1d(WIDTH, WIDTH, 3, stride=2, padding=1))(sound)).mT
    sound = sound + sinusoids(torch.arange(1500, device=make.device), WIDTH).to(make.dtype)
    sound = make.model(lambda: TransformerBlock(WIDTH, HEADS))(sound)
    vocabulary = make.model(lambda: nn.Embedding(VOCABULARY, WIDTH))
    decoder = make.model(lambda: TransformerBlock(WIDTH, HEADS, WIDTH))
    tokens = decoder(vocabulary(make.indices(VOCABULARY, 1, 4)), sound, is_causal=True)
    scores = F.linear(tokens[:, -1], vocabulary.weight).float()
    suppressed = torch.isin(torch.arange(VOCABULARY, device=make.device), make.indices(VOCABULARY, 88))
    torch.where(suppressed, -torch.inf, scores).log_softmax(-1).argmax(-1)


def cases(device: str) -> Iterator[tuple[str, Case]]:
    for dtype in ("float32", "float16"):
        yield f"speech/whisper/{dtype}", Case(torch.no_grad()(_transcribe), dtype, uses_miopen=True)
