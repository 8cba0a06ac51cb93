"""Makes `relbot-settings`, the wheel that sets a recipe's run-time variables whenever Python starts."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from relbot import wheelfile
from relbot.model.names import TORCH
from relbot.model.packages import SETTINGS_PROJECT, Package
from relbot.model.plan import Plan

_MODULE = "relbot_settings"
# pip never removes a package that a newer release no longer lists, so a leftover must switch itself off.
_SOURCE = '''\
"""Sets variables for one build of torch when Python starts. A value that you set yourself wins."""

import os

_HERE = os.path.dirname(os.path.abspath(__file__))
_TORCHES = [name for name in os.listdir(_HERE) if name.startswith("torch-") and name.endswith(".dist-info")]

if not _TORCHES or {dist_info!a} in _TORCHES:
{statements}
'''


def create(plan: Plan, folder: Path) -> Package | None:
    """Writes the plan's settings wheel into `folder`. None if the recipe sets no variables."""
    return write(plan, folder) if plan.advice.runtime_env else None


def write(plan: Plan, folder: Path) -> Package:
    """Writes the wheel even without variables, in which case it takes an earlier revision's away."""
    variables = {name: ascii(value) for name, value in plan.advice.runtime_env.items()}
    files = startup_files(_MODULE, plan, variables)
    digest = hashlib.sha256(b"".join([str(plan.key).encode(), *files.values()])).hexdigest()
    version = f"1+h{digest[:12]}"
    summary = f"The run-time variables of {plan.key.title}"
    return Package.of(wheelfile.create(folder, SETTINGS_PROJECT, version, summary, files), "settings")


def startup_files(module: str, plan: Plan, expressions: Mapping[str, str]) -> dict[str, bytes]:
    """A module and its .pth file, which set variables unless another torch has replaced the plan's.

    Each value of `expressions` is Python source, in which `_HERE` is the site-packages folder.
    """
    lines = [f"    os.environ.setdefault({name!a}, {expressions[name]})" for name in sorted(expressions)]
    dist_info = f"{wheelfile.stem_of(TORCH, plan.project(TORCH).version)}.dist-info"
    source = _SOURCE.format(dist_info=dist_info, statements="\n".join(lines) or "    pass")
    return {f"{module}.py": source.encode(), f"{module}.pth": f"import {module}\n".encode()}
