"""Finds the commits of vision, audio and the extras that go with a torch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from relbot.errors import RemoteError
from relbot.model.names import AUDIO, TORCH, VISION
from relbot.model.plan import GitSource
from relbot.planning.torch_choice import TorchChoice
from relbot.recipes.registry import Recipes
from relbot.upstream.fork import related_commits
from relbot.upstream.project import declared_version
from relbot.upstream.unbuildable import NotYetError
from relbot.upstream.view import UpstreamView


@dataclass(frozen=True)
class ProjectSource:
    """The version and commit at which a companion or an extra is built."""

    version: Version
    source: GitSource
    serves_one_torch: bool = False
    python: SpecifierSet = field(default_factory=SpecifierSet)


def pick_companions(
    choice: TorchChoice, upstream: UpstreamView, fork: bool, mirrors: Mapping[str, str]
) -> dict[str, ProjectSource | None]:
    """Picks vision and audio; None for one that has not shipped. `mirrors` replace a fork's origins."""
    if fork and choice.source and (pins := related_commits(choice.source)):
        return {name: _pinned(pins[name], mirrors.get(name)) for name in (VISION, AUDIO)}
    return {name: _paired(name, choice, upstream) for name in (VISION, AUDIO)}


def pick_extra(
    name: str, torch: Version, recipes: Recipes, upstream: UpstreamView, mirror: str | None
) -> ProjectSource:
    extra = recipes.extra(name)
    url = upstream.locate(mirror or extra.repository)
    if extra.pin_file:
        source = GitSource(url=url, ref=extra.pin_file, pin_file=extra.pin_file)
        return ProjectSource(Version(extra.version(torch.base_version)), source)
    found = {}
    for tag, commit in upstream.tags(url).items():
        if (version := _version_of(tag, extra.tags)) and extra.versions.contains(version, prereleases=False):
            found[version] = GitSource(url=url, ref=tag, commit=commit)
    if not found:
        raise NotYetError(
            f"{url} has no tag that fits the recipe of {name}.", "Drop it from the target's `extras`."
        )
    return ProjectSource(max(found), found[max(found)])


def _version_of(tag: str, pattern: str | re.Pattern[str] | None) -> Version | None:
    match = re.fullmatch(pattern or "", tag)
    try:
        return Version(match[1]) if match else None
    except InvalidVersion:
        return None


def _pinned(source: GitSource, mirror: str | None) -> ProjectSource:
    source = source.model_copy(update={"url": mirror or source.url})
    if version := declared_version(source):
        return ProjectSource(version, source)
    raise RemoteError(
        f"{source.url} has no version.txt at {source.commit}.", "Build another branch of the fork."
    )


def _paired(name: str, choice: TorchChoice, upstream: UpstreamView) -> ProjectSource | None:
    refs = upstream.project(name)
    torch = Version(choice.version.base_version)
    if choice.kind != "release" and choice.source:
        torch_refs = upstream.project(TORCH)
        # Only the newest torch goes with what a companion has not released yet.
        if choice.kind == "branch" and torch >= torch_refs.newest_release and refs.new_branch:
            return ProjectSource(refs.new_branch, refs.branches[refs.new_branch])
        if choice.kind == "candidate" and torch > torch_refs.newest_release and refs.new_candidate:
            return ProjectSource(refs.new_candidate, refs.candidates[refs.new_candidate])
        if torch not in torch_refs.releases:
            torch = torch_refs.newest_in_series(torch) or torch
    companion = upstream.pairing.companion(name, torch, refs.releases)
    if companion is None:
        return None
    return ProjectSource(
        companion.version, refs.releases[companion.version], companion.serves_one_torch, companion.python
    )
