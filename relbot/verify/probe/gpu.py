"""The tasks that use the GPU: finding it, and running one check on it.

The checks' sizes are mostly no multiple of 32 or 64, to reach the code that assumes a wavefront's width.
"""

from __future__ import annotations

import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import torch

from . import WrongNumbers

if TYPE_CHECKING:
    from .inputs import Case, Inputs


def devices() -> dict[str, Any]:
    found = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    return {"devices": [_describe(device) for device in found]}


def _describe(device: Any) -> dict[str, str]:
    arch = device.gcnArchName.partition(":")[0] if torch.version.hip else f"sm_{device.major}{device.minor}"
    return {"name": device.name, "arch": arch}


def responds(device: str) -> None:
    torch.ones(8).to(device).cpu()


def compare(operation: str, device: str, seed: int = 0, reference: bool = True) -> dict[str, Any]:
    """Runs the check with this id. Without `reference`, only the device's half of it runs."""
    from .comparison import Comparison

    comparison = Comparison(device, seed, reference)
    _checks()[operation](comparison)
    return comparison.answer()


def cases(device: str) -> Iterator[tuple[str, Case]]:
    """The checks as cases of the operator gate, which names the operator that makes one fail."""
    from .comparison import Comparison
    from .inputs import Case

    def run(check: Callable[..., None], make: Inputs) -> None:
        check(Comparison(make.device, torch.initial_seed(), reference=False))

    for name, check in _checks().items():
        if name != "nms" or find_spec("torchvision"):
            uses_miopen = name.startswith(("convolution", "batchnorm", "rnn"))
            yield f"checks/{name}", Case(partial(run, check), uses_miopen=uses_miopen)


def _checks() -> dict[str, Callable[..., None]]:
    from . import algebra, arrays, networks

    return {
        name.replace("_", "-"): function
        for module in (algebra, arrays, networks)
        for name, function in vars(module).items()
        if not name.startswith("_") and getattr(function, "__module__", "") == module.__name__
    }


def script(operation: str, path: str, device: str) -> dict[str, Any]:
    """Runs a recipe's own check as a program. A failed assertion or exit status means wrong numbers."""
    sys.argv = [path, device]
    try:
        runpy.run_path(path, run_name="__main__")
    except AssertionError as problem:
        traceback.print_exc()
        line = traceback.extract_tb(problem.__traceback__)[-1].line
        raise WrongNumbers(f"{operation} failed: {str(problem) or line}") from problem
    except SystemExit as ended:
        if ended.code:
            raise WrongNumbers(f"{operation} exited with: {ended.code}") from ended
    if device.startswith("cuda"):
        torch.cuda.synchronize(device)  # a kernel's fault surfaces only now
    return {"detail": "the recipe's script passed"}
