"""The ROCm that the wheels run on: what it can do for a card, and how it reaches a downloader."""
