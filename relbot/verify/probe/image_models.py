"""The workloads of image and video generation, with the layers of Stable Diffusion 1.5, Flux and Wan.

A model repeats its blocks, and only distinct calls are compared. So each size of block is here once.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from .inputs import Case, Inputs
from .layers import Attention, Module, TransformerBlock, rotated, sinusoids


class _Residual(Module):
    def __init__(self, before: int, after: int, convolution: Any = nn.Conv2d) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Sequential(nn.GroupNorm(32, width), nn.SiLU(), convolution(width, after, 3, padding=1))
            for width in (before, after)
        )
        self.shortcut = convolution(before, after, 1) if before != after else nn.Identity()

    def forward(self, image: Any, shift: Any = 0) -> Any:
        return (self.shortcut(image) + self.second(self.first(image) + shift)) / 1.5


def _as_tokens(layer: Any, image: Any, *others: Any) -> Any:
    return layer(image.flatten(2).mT, *others).mT.reshape(image.shape).contiguous()


def _convolve(make: Inputs, image: Any, channels: int, stride: int = 1) -> Any:
    return make.model(lambda: nn.Conv2d(image.shape[1], channels, 3, stride, padding=1))(image)


def _text_encoder(make: Inputs) -> None:
    words = make.indices(49_408, 2, 77)
    tokens = make.model(lambda: nn.Embedding(49_408, 768))(words) + make.normal(77, 768)
    mask = torch.full((77, 77), torch.finfo(make.dtype).min, dtype=make.dtype, device=make.device).triu(1)
    tokens = make.model(lambda: TransformerBlock(768, 12))(tokens, attn_mask=mask)
    tokens = tokens * torch.sigmoid(1.702 * tokens)
    tokens[torch.arange(2, device=make.device), words.int().argmax(-1)]


def _unet(side: int, make: Inputs) -> None:
    text, latents = make.normal(1, 77, 768), make.normal(1, 4, side, side)
    time = sinusoids(torch.full((1,), 981, device=make.device), 320).to(make.dtype)

    def block(image: Any, width: int) -> Any:
        shift = make.model(lambda: nn.Linear(320, width))(F.silu(time))[:, :, None, None]
        image = make.model(lambda: _Residual(image.shape[1], width))(image, shift)
        return _as_tokens(make.model(lambda: TransformerBlock(width, 8, 768)), image, text)

    image, skips = _convolve(make, latents, 320), []
    for width in (320, 640, 1280):
        skips.append(block(image, width))
        image = _convolve(make, skips[-1], width, stride=2)
    for skip in reversed(skips):
        image = F.interpolate(image, scale_factor=2.0)
        image = make.model(partial(_Residual, image.shape[1] + skip.shape[1], skip.shape[1]))(
            torch.cat([image, skip], 1)
        )
    noise = _convolve(make, image, 4).float()
    levels = torch.linspace(0.03, 0.11, 1000, device=make.device).pow(2).neg().add(1).cumprod(0)
    latents = (latents - (1 - levels[981]).sqrt() * noise) / levels[981] ** 0.5
    latents.to(make.dtype) + torch.randn_like(noise) * 0.1


def _vae(side: int, make: Inputs) -> None:
    image = make.model(lambda: _Residual(512, 512))(_convolve(make, make.normal(1, 4, side, side), 512))
    image = image + _as_tokens(make.model(lambda: Attention(512, 1)), image)
    for width in (512, 256, 128):
        image = F.interpolate(image, scale_factor=2.0)
        image = make.model(partial(_Residual, image.shape[1], width))(image)
    pixels = (_convolve(make, image, 3) / 2 + 0.5).clamp(0, 1)
    (pixels.permute(0, 2, 3, 1).float() * 255).round().to(torch.uint8)
    _convolve(make, F.pad(_convolve(make, pixels, 128), [0, 1, 0, 1]), 128, stride=2)


def _modulated_block(make: Inputs, tokens: Any, heads: int) -> Any:
    """A block of a diffusion transformer."""
    width = tokens.shape[-1]
    shift, scale, gate = make.model(lambda: nn.Linear(256, 3 * width))(make.normal(1, 1, 256)).chunk(3, -1)
    normalised = F.layer_norm(tokens, [width], eps=1e-6) * (1 + scale) + shift
    parts = make.model(lambda: nn.Linear(width, 3 * width))(normalised).unflatten(-1, (3, heads, -1))
    query, key, value = parts.permute(2, 0, 3, 1, 4)
    positions = torch.arange(tokens.shape[1], device=make.device)
    query, key = (F.rms_norm(part, [128], make.positive(128)) for part in (query, key))
    query, key = (rotated(part, positions, torch.float64) for part in (query, key))
    attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
    return tokens + gate * make.model(lambda: nn.Linear(width, width))(F.gelu(attended, approximate="tanh"))


def _image_transformer(make: Inputs) -> None:
    _modulated_block(make, make.normal(1, 1024 + 77, 3072), heads=24)


def _video_transformer(make: Inputs) -> None:
    patches = make.model(lambda: nn.Conv3d(16, 1536, (1, 2, 2), (1, 2, 2)))(make.normal(1, 16, 3, 30, 52))
    _modulated_block(make, patches.flatten(2).mT, heads=12)


def _video_vae(make: Inputs) -> None:
    """One tile of a few frames, as a small card decodes them."""
    frames = F.pad(make.normal(1, 16, 2, 16, 26), [1, 1, 1, 1, 2, 0], "replicate")
    frames = make.model(lambda: nn.Conv3d(16, 384, 3))(frames)
    for width, growth in ((384, (1, 2, 2)), (192, (2, 1, 1)), (96, (1, 2, 2))):
        frames = make.model(partial(_Residual, frames.shape[1], width, nn.Conv3d))(frames)
        frames = F.interpolate(F.normalize(frames, dim=1) * width**0.5, scale_factor=growth)
    make.model(lambda: nn.Conv3d(96, 3, 3))(F.pad(frames, [1, 1, 1, 1, 2, 0])).clamp_(-1, 1)


def cases(device: str) -> Iterator[tuple[str, Case]]:
    # In FP32 the images are 256 pixels wide and not 512, so that plain attention and convolution fit 4 GB.
    side = 32 if device == "cpu" else 64
    table = (
        ("diffusion/text-encoder", _text_encoder, "float16", False),
        ("diffusion/text-encoder", _text_encoder, "float32", False),
        ("diffusion/unet", partial(_unet, 64), "float16", True),
        ("diffusion/unet", partial(_unet, 32), "float32", True),
        ("diffusion/vae", partial(_vae, side), "float16", True),
        ("diffusion/vae", partial(_vae, 32), "float32", True),
        ("diffusion/transformer", _image_transformer, "bfloat16", False),
        ("video/transformer", _video_transformer, "float16", True),
        ("video/vae", _video_vae, "bfloat16", True),
        ("video/vae", _video_vae, "float32", True),
    )
    for name, run, dtype, uses_miopen in table:
        yield f"{name}/{dtype}", Case(torch.no_grad()(run), dtype, uses_miopen)
