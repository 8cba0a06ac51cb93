"""Runs in the environment under examination, on any Python from 3.8, and prints what it learns.

Each answer is printed at once, since the next step may abort or hang the interpreter.
"""

import sys

if __name__ == "__main__":  # the current folder may be a checkout of torch, or hide the modules below
    sys.path[:] = [entry for entry in sys.path if entry]

import faulthandler
import importlib.metadata
import importlib.util
import json
import os
import traceback
from pathlib import Path
from typing import Any

MARK = "relbot-doctor:"
COMPANIONS = ("torchvision", "torchaudio")
COMPUTING = "a small computation"


def tell(**answers: object) -> None:
    print("\n" + MARK + json.dumps(answers), flush=True)


def main(compute_seconds: float) -> None:
    """Reports on torch, and lets it compute unless `compute_seconds` is zero."""
    spec = importlib.util.find_spec("torch")
    folder = str(Path(spec.origin).parent) if spec and spec.origin else None
    # Start-up files may have set variables, as a release's settings wheel does.
    requires = {name: _requires(name) for name in ("torch", *COMPANIONS)}
    tell(variables=dict(os.environ), folder=folder, requires=requires)
    if folder is None:
        tell(finished=True)
        return
    tell(reroutes=_reroutes(folder), doing="import torch")
    torch = __import__("torch")  # unlike import_module, it leaves no frames of its own in a traceback
    # torch.cuda.get_arch_list() is empty without a GPU before torch 2.13.
    flags = getattr(getattr(torch, "_C", None), "_cuda_getArchFlags", str)() or ""
    tell(imported=True, targets=flags.replace(";", " ").split(), hip_library=_loaded("libamdhip64"))
    for name in COMPANIONS:
        if importlib.util.find_spec(name):
            tell(doing="import " + name)
            try:
                __import__(name)
            except Exception:
                tell(broken_companion=[name, traceback.format_exc()])
    device = "cpu"
    if getattr(getattr(torch, "version", None), "hip", None):
        tell(doing="torch.cuda.is_available()")
        indexes = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
        tell(devices=[torch.cuda.get_device_name(index) for index in indexes])
        tell(device_archs=[_arch(torch, index) for index in indexes])
        device = "cuda" if indexes else ""
    if device and compute_seconds:
        tell(doing=COMPUTING, computed_on=device)
        faulthandler.dump_traceback_later(compute_seconds, exit=True)  # works while the GPU holds the thread
        tell(wrong=_wrong_result(torch, device))
        faulthandler.cancel_dump_traceback_later()
    tell(finished=True, doing="leaving Python after `import torch`")


def _wrong_result(torch: Any, device: str) -> str:
    """Names the first result that differs from Python's. The numbers are small and whole, and so exact."""
    size = range(67)  # more than one wavefront, and no multiple of one
    rows = [[float((7 * row + 3 * column) % 11 - 5) for column in size] for row in size]
    matrix = torch.tensor(rows, device=device)
    if (matrix * matrix + matrix).cpu().tolist() != [
        [value * value + value for value in row] for row in rows
    ]:
        return "an elementwise product"  # torch's own code
    product = [[sum(row[k] * rows[k][column] for k in size) for column in size] for row in rows]
    return "" if (matrix @ matrix).cpu().tolist() == product else "a matrix product"  # rocBLAS's


def _reroutes(torch_folder: str) -> "list[dict[str, object]]":
    """Lists the reroutes in the release's settings wheel, unless another torch has replaced its own."""
    try:
        settings = importlib.import_module("relbot_settings")
        reroutes = importlib.import_module("relbot_settings.reroutes")
    except ImportError:
        return []
    if settings.holds_another_torch(str(Path(torch_folder).parent)):
        return []
    in_force = reroutes.in_force()
    names = ("operator", "remedy", "dtypes", "calls", "description", "reason")
    return [
        {**{name: getattr(one, name) for name in names}, "switched_off": one not in in_force}
        for one in reroutes.of_release()
    ]


def _arch(torch: Any, index: int) -> str:
    try:
        return str(torch.cuda.get_device_properties(index).gcnArchName).partition(":")[0]
    except AttributeError:
        return ""


def _requires(name: str) -> "list[str]":
    try:
        return importlib.metadata.requires(name) or []
    except importlib.metadata.PackageNotFoundError:
        return []


def _loaded(library: str) -> "str | None":
    maps = Path("/proc/self/maps")
    lines = maps.read_text(errors="replace").splitlines() if maps.exists() else []
    return next((line.split(None, 5)[5] for line in lines if library in line), None)


if __name__ == "__main__":
    main(float(sys.argv[1]))
