"""Finds the Vulkan device that torch will use. torch itself cannot name it."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from relbot import process, text

HOW_TO_GET_ONE = (
    "Install a Vulkan driver, such as with `apt-get install mesa-vulkan-drivers`, and check it with "
    "`vulkaninfo --summary`."
)


@dataclass(frozen=True)
class Device:
    name: str
    software: bool  # the driver computes on the processor, as Mesa's llvmpipe does


def find_device(env: Mapping[str, str]) -> Device | str:
    """Returns the first device that can compute, which is torch's choice; or why there is none."""
    query = Path(__file__).with_name("vulkan_query.py")
    result = process.run([sys.executable, *process.ISOLATED, query], env=env, timeout=60)
    if not result.ok:
        last_words = result.stderr.strip().rpartition("\n")[2] or "it crashed or hung"
        return f"Vulkan does not start: {text.shorten(text.one_line(last_words), 200)}"
    devices = json.loads(result.stdout.strip().rpartition("\n")[2])
    return Device(**devices[0]) if devices else "no Vulkan driver offers a device that can compute"
