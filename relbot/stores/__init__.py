"""Where releases, issues and runs live: GitHub, or a folder."""
