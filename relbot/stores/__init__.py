"""Keeps releases, issues and runs on GitHub or in a folder."""
