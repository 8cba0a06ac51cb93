"""Rehearses the whole job on a miniature upstream."""
