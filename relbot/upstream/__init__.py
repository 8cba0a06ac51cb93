"""Reads what PyTorch and ROCm have released."""
