"""Tells the maintainer, through issues."""
