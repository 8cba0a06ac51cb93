"""A miniature stand-in for PyTorch."""

import ctypes
from importlib import import_module, util
from pathlib import Path

from torch import version

if util.find_spec("torch._rocm_init"):
    import_module("torch._rocm_init").initialize()
if version.hip:
    ctypes.CDLL(str(Path(__file__).parent / "lib" / "libtorch_hip.so"))

from torch import _C, cuda
from torch._tensor import Tensor, tensor

__version__ = version.__version__
__all__ = ["_C", "Tensor", "cuda", "tensor", "version"]
