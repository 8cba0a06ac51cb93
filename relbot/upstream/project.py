"""Reads the releases, candidates and release branches of torch, vision or audio."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from packaging.version import Version

from relbot.model.plan import GitSource
from relbot.upstream import git

_TAG = re.compile(r"refs/tags/(v(\d+\.\d+\.\d+)(-rc\d+)?)", re.ASCII)
_BRANCH = re.compile(r"refs/heads/(release/(\d+\.\d+))", re.ASCII)


@dataclass(frozen=True)
class ProjectRefs:
    url: str
    releases: Mapping[Version, GitSource]
    candidates: Mapping[Version, GitSource]
    branches: Mapping[Version, GitSource]  # by X.Y.0

    @property
    def newest_release(self) -> Version:
        return max(self.releases, default=Version("0"))

    @property
    def new_branch(self) -> Version | None:
        """The newest release branch, if it has no final tag yet."""
        return max((version for version in self.branches if version > self.newest_release), default=None)

    @property
    def new_candidate(self) -> Version | None:
        return max((version for version in self.candidates if version > self.newest_release), default=None)

    def newest_in_series(self, version: Version) -> Version | None:
        return max(
            (found for found in self.releases if found.release[:2] == version.release[:2]), default=None
        )


def read_project(url: str) -> ProjectRefs:
    releases: dict[Version, GitSource] = {}
    candidates: dict[Version, GitSource] = {}
    branches: dict[Version, GitSource] = {}
    for ref, commit in git.list_refs(url, ("refs/tags/v", "refs/heads/release/")).items():
        if tag := _TAG.fullmatch(ref):
            found = candidates if tag[3] else releases
            found[Version(tag[1])] = GitSource(url=url, ref=tag[1], commit=commit)
        elif branch := _BRANCH.fullmatch(ref):
            branches[Version(f"{branch[2]}.0")] = GitSource(url=url, ref=branch[1], commit=commit)
    return ProjectRefs(url, releases, candidates, branches)


def find_ref(url: str, name: str) -> GitSource | None:
    """Finds any branch or tag, by its whole name."""
    spellings = (f"refs/heads/{name}", f"refs/tags/{name}")
    refs = git.list_refs(url, spellings)
    return next((GitSource(url=url, ref=name, commit=refs[ref]) for ref in spellings if ref in refs), None)


def declared_version(source: GitSource) -> Version | None:
    """Returns what version.txt says, less the `a0` that it carries even on release tags."""
    content = git.read_file(source.url, source.commit or source.ref, "version.txt") or ""
    match = re.match(r"\s*(\d+(?:\.\d+){2,3})", content, re.ASCII)
    return Version(match[1]) if match else None
