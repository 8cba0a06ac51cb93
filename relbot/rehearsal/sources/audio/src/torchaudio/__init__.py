"""A miniature stand-in for torchaudio."""

from torchaudio import functional
from torchaudio.version import __version__

__all__ = ["__version__", "functional"]
