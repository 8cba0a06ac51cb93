"""Writes the GitHub Actions workflows, and the first config."""
