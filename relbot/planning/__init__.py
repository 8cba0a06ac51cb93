"""Decides what to build, by comparing what is wanted with what exists."""
