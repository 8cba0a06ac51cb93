"""The maintainer's `.github/relbot.yml`."""
