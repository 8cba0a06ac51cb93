"""The downloader's environment and project, as `install`, `uninstall` and `doctor` find and change them."""
