"""ROCm's routes: where a build gets a ROCm that has the card, and how that reaches a downloader."""
