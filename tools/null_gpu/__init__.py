"""The null GPU: a stand-in for the HIP runtime that runs no kernel, but checks that each one exists.

The real torch and the real ROCm libraries run on it. It shows that their code for a GPU is found, and
says nothing about numbers, so it is never a GPU test. See docs/development/null-gpu.md.
"""
