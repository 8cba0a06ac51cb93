"""Turns the YAML in recipes/ into the flags, patches and notes of one build."""
