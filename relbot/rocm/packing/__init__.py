"""Packs an installed ROCm into a wheel for chosen GPUs."""
