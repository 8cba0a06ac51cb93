"""ROCm for the torch wheels that require this package. torch calls `load` before it loads its own code."""

# relbot copies this file into each runtime wheel as __init__.py, so it imports nothing of relbot's.
import ctypes
import os
from pathlib import Path

ROOT = Path(__file__).parent


def load(*libraries: str) -> None:
    """Loads them by path, so that neither LD_LIBRARY_PATH nor the place of torch decides which are used."""
    if (ROOT / "share/libdrm/amdgpu.ids").is_file():
        os.environ.setdefault("AMDGPU_ASIC_ID_TABLE_PATHS", str(ROOT / "share/libdrm"))
    for name in libraries:
        try:
            ctypes.CDLL(name, mode=os.RTLD_NOLOAD)  # a second HIP in one process would not work
        except OSError:
            _load_own(name)


def _load_own(name: str) -> None:
    try:
        ctypes.CDLL(str(ROOT / "lib" / name))
    except OSError as problem:
        raise ImportError(
            f"torch cannot load its ROCm runtime: {problem}\n"
            "If that names a version of GLIBC or GLIBCXX, this system is older than the release's notes "
            "allow. Otherwise install the release again."
        ) from problem
