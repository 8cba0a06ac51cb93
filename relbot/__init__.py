"""Unattended PyTorch wheels for the AMD GPUs that official wheels serve badly."""

__version__ = "0.3.0"
