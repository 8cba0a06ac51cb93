"""The checks that need no GPU. Each raises if it fails."""

from __future__ import annotations

import base64
from importlib import import_module
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

import torch

from . import CannotTest, CheckFailed

Answer = dict[str, Any]

# Made by another encoder, so that a fault cannot cancel itself out: 8 by 8 pixels of _COLOUR.
_COLOUR = [200, 100, 50]
_IMAGES = {
    "png": (
        "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAFUlEQVR42mM8kWLEgA0wMeAAg1MCABZhAW7v5xmSAAAAAElF"
        "TkSuQmCC"
    ),
    "jpeg": (
        "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAIBAQEBAQIBAQECAgICAgQDAgICAgUEBAMEBgUGBgYFBgYGBwkIBgcJBwYGCAsI"
        "CQoKCgoKBggLDAsKDAkKCgr/2wBDAQICAgICAgUDAwUKBwYHCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoK"
        "CgoKCgoKCgoKCgoKCgr/wAARCAAIAAgDASIAAhEBAxEB/8QAFQABAQAAAAAAAAAAAAAAAAAAAAX/xAAUEAEAAAAAAAAAAAAA"
        "AAAAAAAA/8QAFAEBAAAAAAAAAAAAAAAAAAAACP/EABQRAQAAAAAAAAAAAAAAAAAAAAD/2gAMAwEAAhEDEQA/AJ4Armw//9k="
    ),
}


def _expect(what: str, found: list[float], expected: list[float], within: float = 1e-4) -> None:
    # Written so that NaN fails.
    if len(found) != len(expected) or not all(abs(found[at] - e) <= within for at, e in enumerate(expected)):
        raise CheckFailed(f"{what} gave {found}, not {expected}")


def imports(projects: list[str]) -> Answer:
    detail = ", ".join(f"{name} {import_module(name).__version__}" for name in projects)
    return {"detail": detail, "lacks_bytecode": not Path(cache_from_source(torch.__file__)).exists()}


def hip_build() -> Answer:
    if not torch.version.hip:
        raise CheckFailed("torch.version.hip is not set, so this is not a ROCm build")
    return {"detail": f"HIP {torch.version.hip}"}


def architectures(targets: dict[str, list[str]]) -> Answer:
    """`targets` maps each GPU to the compiler targets that serve it."""
    # torch.cuda.get_arch_list() is empty without a GPU before torch 2.13.
    flags = getattr(torch._C, "_cuda_getArchFlags", lambda: " ".join(torch.cuda.get_arch_list()))() or ""
    compiled = sorted({flag.partition(":")[0] for flag in flags.replace(";", " ").split()})
    lacking = [gpu for gpu, usable in targets.items() if not set(usable).intersection(compiled)]
    if lacking:
        raise CheckFailed(
            f"torch is compiled for {', '.join(compiled) or 'no GPU'}, not {', '.join(lacking)}"
        )
    return {"detail": ", ".join(compiled)}


def lapack() -> None:
    matrix = torch.tensor([[4.0, 1.0], [1.0, 4.0]])
    _expect("solve", torch.linalg.solve(matrix, torch.tensor([6.0, 9.0])).tolist(), [1, 2])
    _expect("eigvalsh", torch.linalg.eigvalsh(matrix).tolist(), [3, 5])
    _expect("svdvals", torch.linalg.svdvals(matrix).tolist(), [5, 3])


def numpy() -> Answer:
    library = import_module("numpy")
    if int(library.__version__.partition(".")[0]) < 2:
        raise CannotTest(f"NumPy {library.__version__} is installed, not NumPy 2")
    doubled = torch.from_numpy(library.array([1.0, 2.0, 3.0])) * 2
    _expect("a round trip through NumPy", doubled.numpy().tolist(), [2, 4, 6])
    return {"detail": f"NumPy {library.__version__}"}


def cpu_training() -> None:
    """One step of least squares, small enough to work out on paper."""
    model = torch.nn.Linear(2, 1)
    for parameter in model.parameters():
        torch.nn.init.zeros_(parameter)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    inputs, targets = torch.tensor([[1.0, 2.0], [3.0, 4.0]]), torch.tensor([[5.0], [11.0]])
    torch.nn.functional.mse_loss(model(inputs), targets).backward()
    optimizer.step()
    _expect("a training step", model.weight[0].tolist() + model.bias.tolist(), [0.38, 0.54, 0.16])
    _expect("the trained model", model(inputs).flatten().tolist(), [1.62, 3.46])


def vision_ops() -> None:
    boxes = torch.tensor([[0.0, 0.0, 10.0, 10.0], [1.0, 1.0, 11.0, 11.0], [20.0, 20.0, 30.0, 30.0]])
    kept = import_module("torchvision").ops.nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.5)
    _expect("nms", kept.tolist(), [1, 2])


def audio_ops() -> None:
    audio = import_module("torchaudio")
    # Without its library, lfilter falls back to Python and still gives the right numbers.
    if not getattr(getattr(audio, "_extension", None), "_IS_TORCHAUDIO_EXT_AVAILABLE", True):
        raise CheckFailed("torchaudio has no native library")
    impulse, a, b = torch.tensor([1.0, 0.0, 0.0, 0.0]), torch.tensor([1.0, -0.5]), torch.tensor([0.5, 0.0])
    _expect("lfilter", audio.functional.lfilter(impulse, a, b).tolist(), [0.5, 0.25, 0.125, 0.0625])


def image_decoding() -> Answer:
    images = import_module("torchvision.io")
    if not hasattr(images, "decode_image"):
        raise CannotTest("this torchvision has no image decoders")
    for kind, encoded in _IMAGES.items():
        pixels = images.decode_image(torch.tensor(list(base64.b64decode(encoded)), dtype=torch.uint8))
        _expect(f"the {kind} image's shape", list(pixels.shape), [3, 8, 8])
        _expect(f"the {kind} image's colour", pixels[:, 5, 2].tolist(), list(_COLOUR), within=3)
    return {"detail": "PNG and JPEG"}
