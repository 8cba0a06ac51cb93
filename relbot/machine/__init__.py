"""What this machine has: GPUs, ROCm, rocBLAS kernels and Pythons. Needs neither ROCm nor torch."""
