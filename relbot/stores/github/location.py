"""Finds the repository, its server and a token."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from relbot import git, process
from relbot.errors import UsageError

_PUBLIC_API = "https://api.github.com"
_SLUG = r"(?P<owner>[A-Za-z0-9][\w-]*)/(?P<name>(?!\.\.?$)[\w.-]+?)(?:\.git)?/?"
_ADDRESS = re.compile(
    rf"(?:(?:https?|ssh|git)://(?:[^/]*@)?(?P<host>[^/:@]+)(?::\d+)?/|(?:[^/@]+@)?(?P<ssh_host>[^/:@]+):/?){_SLUG}",
    re.ASCII,
)
# ~/.ssh/config aliases, such as github-work or github.com-work, are common with several accounts.
_PUBLIC_HOST = re.compile(r"(?:www\.|ssh\.)?github\.com(?:[-_][\w-]+)?|(?:github|gh)[\w-]*", re.IGNORECASE)


@dataclass(frozen=True)
class Location:
    api_url: str
    server_url: str
    owner: str
    name: str

    @property
    def slug(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def url(self) -> str:
        return f"{self.server_url}/{self.slug}"

    @property
    def hosted(self) -> bool:
        """Whether GitHub runs the server. An Enterprise Server has its API at a path on its one host."""
        return urlsplit(self.api_url).netloc.startswith("api.")

    @property
    def site_url(self) -> str:
        if self.api_url != _PUBLIC_API:
            return f"{self.server_url}/pages/{self.slug}/"
        host = f"{self.owner.lower()}.github.io"
        return f"https://{host}/" if self.name.lower() == host else f"https://{host}/{self.name}/"

    def may_have_token(self, url: str) -> bool:
        """Whether `url` is on the API or its uploads host.

        No other gets the token, whatever address a reply names.
        """
        trusted = [self.api_url, self.api_url.replace("://api.", "://uploads.", 1)]
        return _origin(url) in map(_origin, trusted)


def locate(repo: str | None, root: Path) -> Location:
    api_url = _address_from("GITHUB_API_URL") or _PUBLIC_API
    server_url = _address_from("GITHUB_SERVER_URL") or re.sub(r"(?<=://)api\.|/api/v\d$", "", api_url)
    given = (repo or "").strip() or os.environ.get("GITHUB_REPOSITORY", "").strip()
    if given:
        match = re.fullmatch(_SLUG, given, re.ASCII) or _match_address(given, api_url)
        if not match:
            raise UsageError(f"'{given}' is not a GitHub repository.", "Write it as OWNER/NAME.")
    else:
        match = next(filter(None, (_match_address(url, api_url) for url in _remotes(root))), None)
        if not match:
            raise UsageError(
                f"Cannot tell which GitHub repository to use: {root} is not a clone of one.",
                "Give --repo OWNER/NAME or set GITHUB_REPOSITORY. To work without GitHub, give --store DIR.",
            )
    return Location(api_url, server_url, match["owner"], match["name"])


def find_token(location: Location) -> str | None:
    token = os.environ.get("GITHUB_TOKEN", "").strip() or os.environ.get("GH_TOKEN", "").strip()
    if not token and (gh := shutil.which("gh")):
        # Asked by the API's own host, so that one server's token is never sent to another.
        host = urlsplit(location.api_url).netloc.removeprefix("api.")
        result = process.run([gh, "auth", "token", "--hostname", host], timeout=10)
        token = result.stdout.strip() if result.ok else ""
    if not re.fullmatch(r"[!-~]*", token):
        raise UsageError("The GitHub token holds a space or a stray character.", "Set GITHUB_TOKEN again.")
    return token or None


def _address_from(variable: str) -> str:
    url = os.environ.get(variable, "").strip().rstrip("/")
    if url and not (re.fullmatch(r"https?://[^\s@?#]+", url) and _origin(url)):
        raise UsageError(f"{variable} is not an address.", "Start it with https://, or unset it.")
    return url


def _origin(url: str) -> tuple[str, str, int] | None:
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    return (parts.scheme, parts.hostname, port) if parts.hostname else None


def _match_address(url: str, api_url: str) -> re.Match[str] | None:
    match = _ADDRESS.fullmatch(url)
    # A clone of some other forge's a/b says nothing about github.com's a/b.
    if match and api_url == _PUBLIC_API and not _PUBLIC_HOST.fullmatch(match["host"] or match["ssh_host"]):
        return None
    return match


def _remotes(root: Path) -> list[str]:
    """Returns the addresses of a clone's remotes, origin's first."""
    rows = [line.split() for line in (git.ask(root, "remote", "-v") or "").splitlines()]
    return [row[1] for row in sorted(rows, key=lambda row: row[0] != "origin") if len(row) > 1]
