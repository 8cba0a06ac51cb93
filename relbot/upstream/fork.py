"""Reads the vision and audio that AMD's fork of PyTorch pins in its `related_commits` file."""

import re

from relbot.errors import RemoteError
from relbot.git import is_local
from relbot.model.names import AUDIO, VISION
from relbot.model.plan import GitSource
from relbot.upstream import git

# os|source|project|branch|commit|origin
_LINE = re.compile(
    r"[^|]*\|[^|]*\|(?P<project>[^|]+)\|(?P<ref>[\w./-]+)\|(?P<commit>[0-9a-f]{40})\|(?P<url>\S+)"
)


def related_commits(torch: GitSource) -> dict[str, GitSource]:
    """Returns the pinned sources by project. Empty if this commit has no such file."""
    content = git.read_file(torch.url, torch.commit or torch.ref, "related_commits")
    if content is None:
        return {}
    pins: dict[str, GitSource] = {}
    for line in content.splitlines():
        pin = _LINE.fullmatch(line.strip())
        if pin and pin["project"] in (VISION, AUDIO) and _may_point_at(torch.url, pin["url"]):
            pins.setdefault(pin["project"], GitSource(url=pin["url"], ref=pin["ref"], commit=pin["commit"]))
    if missing := [name for name in (VISION, AUDIO) if name not in pins]:
        raise RemoteError(
            f"related_commits on {torch.ref} of {torch.url} has no usable line for {missing[0]}.",
            "Build another branch, or set `upstream.fork: false` to pair by requirements.",
        )
    return pins


def _may_point_at(fork: str, origin: str) -> bool:
    """Whether the fork may pin `origin`. Only a repository on this machine may name another one on it."""
    return origin.startswith(("https://", "http://")) or (is_local(fork) and is_local(origin))
