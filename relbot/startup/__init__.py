"""The code that a release runs in its downloader's Python, and the wheel that carries it."""
