"""Keeps releases and issues on GitHub. No other package talks to GitHub's API."""
