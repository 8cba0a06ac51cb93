"""Checks what a build sent, releases it, and withdraws it."""
