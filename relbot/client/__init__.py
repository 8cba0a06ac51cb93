"""What runs on a downloader's machine: `install`, `doctor` and `explain`."""
