"""A miniature stand-in for torchvision."""

from torchvision import ops
from torchvision.version import __version__

__all__ = ["__version__", "ops"]
