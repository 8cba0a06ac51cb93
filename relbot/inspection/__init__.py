"""Reads wheels without importing them: their GPU code, their metadata and what they need."""
