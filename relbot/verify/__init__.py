"""Installs built wheels in a clean environment, and tests them with and without a GPU."""
