"""Checks whether the loader would find a shared library."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from relbot.machine import sysroot
from relbot.machine.python import Interpreter
from relbot.model.manifest import Requirements

REMEDY = (
    "Install the packages that hold exactly these names, or add their folder to LD_LIBRARY_PATH. "
    "A library with another number will not do."
)
_OF_THE_SYSTEM = ("lib", "lib64", "lib/*-linux-gnu", "usr/lib", "usr/lib64", "usr/lib/*-linux-gnu")
# Loaded by `import torch`, and so there for whatever follows.
_OF_PACKAGES = ("torch/lib", "_rocm_sdk*/lib", "_rocm_sdk*/lib/*/lib", "_rocm_sdk*/bin")


def missing(requirements: Requirements, interpreter: Interpreter, env: Mapping[str, str]) -> list[str]:
    """Lists the libraries that the wheels link to and the loader would not find, ROCm's own apart."""
    root, cache = sysroot.resolve(), b""
    with suppress(OSError):
        cache = (root / "etc/ld.so.cache").read_bytes()
    variable = "PATH" if interpreter.platform.startswith("win") else "LD_LIBRARY_PATH"
    folders = [
        *_matching(root, _OF_THE_SYSTEM),
        *_matching(interpreter.site_packages, _OF_PACKAGES),
        *_matching(interpreter.prefix, ("lib", "Library/bin")),  # conda's
        *(root / path.lstrip("/") for path in requirements.search_paths),
        *(Path(folder) for folder in env.get(variable, "").split(os.pathsep) if folder),
    ]
    return [
        name
        for name in requirements.other_libraries
        if not name.startswith("libpython") and f"/{name}\0".encode(errors="replace") not in cache
        if not any(os.path.isfile(folder / name) for folder in folders)  # noqa: PTH113  # never raises
    ]


def _matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return [found for pattern in patterns for found in folder.glob(pattern)]
