"""Finds the root cause in a build log or a traceback."""
