"""Finds the line of a user's program that called an operator."""

from __future__ import annotations

import linecache
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import torch

_OURS = (Path(__file__).parent.parent, Path(torch.__file__).parent)
_STANDARD = Path(sysconfig.get_path("stdlib"))
_INSTALLED = {"site-packages", "dist-packages"}
_MAX_CODE = 200


def call_site() -> dict[str, Any]:
    """The innermost line of the program's own files, and of the library through which it called torch."""
    frames = list(_outwards(sys._getframe()))
    node = getattr(torch._C, "_current_autograd_node", lambda: None)()
    if node is not None and not any(map(_starts_backward, frames)):
        frames += _frames_of_backward()
    outside = [frame for frame in frames if _is_outside_torch(Path(frame.f_code.co_filename))]
    own = [frame for frame in outside if _INSTALLED.isdisjoint(Path(frame.f_code.co_filename).parts)]
    site: dict[str, Any] = {"backward": node is not None}
    if outside:
        caller = (own or outside)[0]
        file, line = caller.f_code.co_filename, caller.f_lineno
        site.update(file=file, line=line, code=linecache.getline(file, line).strip()[:_MAX_CODE])
        if outside[0] is not caller:
            site["through"] = f"{_within_library(outside[0].f_code.co_filename)}:{outside[0].f_lineno}"
    return site


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _starts_backward(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") == "torch.autograd"


def _frames_of_backward() -> list[FrameType]:
    """A GPU's backward pass runs in a thread of torch's own, while the thread that asked for it waits."""
    stacks = (list(_outwards(frame)) for frame in sys._current_frames().values())
    return next((stack for stack in stacks if any(map(_starts_backward, stack))), [])


def _is_outside_torch(file: Path) -> bool:
    if str(file).startswith("<") or any(file.is_relative_to(folder) for folder in _OURS):
        return False
    return not file.is_relative_to(_STANDARD) or not _INSTALLED.isdisjoint(file.parts)


def _within_library(file: str) -> str:
    parts = Path(file).parts
    return "/".join(parts[max(at for at, part in enumerate(parts) if part in _INSTALLED) + 1 :])
