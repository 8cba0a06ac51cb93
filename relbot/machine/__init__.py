"""Finds what this machine has: GPUs, ROCm, libraries and Pythons. Needs neither ROCm nor torch."""
