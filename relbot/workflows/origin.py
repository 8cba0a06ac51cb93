"""Where this copy of relbot came from, as its installer recorded it (PEP 610)."""

import json
import re
import shutil
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from relbot import process
from relbot.workflows import source

_SCP_FORM = re.compile(r"(?:[\w.-]+@)?(?P<host>[\w.-]{2,}):(?!//)(?P<path>.+)")


@dataclass(frozen=True)
class Origin:
    """One of the two is set, or neither if the workflows could not get this relbot again."""

    git: str | None = None
    wheel: Path | None = None


def find_origin() -> Origin:
    try:
        record = json.loads(metadata.distribution("relbot").read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        return Origin()
    url = record.get("url", "")
    if record.get("subdirectory"):
        return Origin()
    if commit := record.get("vcs_info", {}).get("commit_id"):
        return _pinned(url, commit)
    if not url.startswith("file:"):
        return Origin()
    path = Path(url2pathname(urlsplit(url).path))
    return Origin(wheel=path) if path.suffix == ".whl" and path.is_file() else from_clone(path)


def from_clone(clone: Path) -> Origin:
    """The clone's commit, if its remote has it: runners cannot fetch one that was never pushed."""
    if not (clone / ".git").exists() or not shutil.which("git"):
        return Origin()

    def git(*arguments: str) -> str:
        result = process.run(["git", *arguments], cwd=clone, timeout=20)
        return result.stdout.strip() if result.ok else ""

    if not git("for-each-ref", "--count=1", "--contains=HEAD", "refs/remotes/origin"):
        return Origin()
    return _pinned(git("remote", "get-url", "origin"), git("rev-parse", "HEAD"))


def _pinned(url: str, commit: str) -> Origin:
    # Runners have neither the user's SSH key nor a right to the user's password.
    if scp := _SCP_FORM.fullmatch(url):
        url = f"https://{scp['host']}/{scp['path'].lstrip('/')}"
    elif Path(url).is_absolute():
        url = Path(url).as_uri()
    url = re.sub(r"^ssh://(?:[^/@]+@)?([^/:]+)(?::\d+)?", r"https://\1", url)
    url = re.sub(r"(?<=://)[^/]*@", "", url, count=1)
    try:
        return Origin(git=source.requirement(f"{url}@{commit}", Path()))
    except ValueError:
        return Origin()
