"""The GitHub store: the one package that talks to GitHub's API."""
