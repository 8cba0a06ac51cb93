"""Which commits of torch are wanted, by the config or by `--torch`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from packaging.version import Version

from relbot.config.schema import Watch
from relbot.errors import RemoteError, UsageError
from relbot.model.names import AUDIO, TORCH, VISION
from relbot.model.plan import GitSource
from relbot.model.recipe import Download
from relbot.model.spelling import torch_version
from relbot.upstream.project import ProjectRefs, declared_version, find_ref
from relbot.upstream.view import UpstreamView

PREVIEW = "preview"


@dataclass(frozen=True)
class TorchChoice:
    kind: Literal["release", "candidate", "branch"]
    version: Version  # a branch has the version that it leads to
    request: str  # the `--torch` that names it
    source: GitSource | None = None
    prebuilt: Download | None = None


Admits = Callable[[Version], bool]


def wanted(upstream: UpstreamView, watch: Watch, fork: bool, admits: Admits) -> list[TorchChoice]:
    """What `watch:` asks for, of the versions that a target admits."""
    refs = upstream.project(TORCH)
    if not (refs.releases or refs.branches):
        raise _no_releases(refs)
    if fork and refs.branches:
        return newest(upstream, watch.series, fork, admits)
    previews = [_tag(refs, refs.new_candidate)] if watch.candidates and refs.new_candidate else []
    if watch.branches and (preview := _preview(upstream)):
        previews.append(preview)
    releases = newest(upstream, watch.series, fork, admits) if watch.releases else []
    return releases + [choice for choice in previews if admits(choice.version)]


def newest(upstream: UpstreamView, series: int, fork: bool, admits: Admits) -> list[TorchChoice]:
    """The last admitted release of each of the newest `series` series, the newest first."""
    refs = upstream.project(TORCH)
    if fork and refs.branches:  # AMD ships from its branches; any tags there are upstream's
        declared = (_declared(refs.branches[version]) for version in sorted(refs.branches, reverse=True))
        return list(islice((choice for choice in declared if admits(choice.version)), series))
    last_of_each = {version.release[:2]: version for version in sorted(refs.releases) if admits(version)}
    return [_tag(refs, version) for version in sorted(last_of_each.values(), reverse=True)[:series]]


def requested(upstream: UpstreamView, request: str | None, fork: bool) -> TorchChoice:
    """The newest release, unless `request` names a version, a series, a branch, a tag or `preview`."""
    refs = upstream.project(TORCH)
    if not request:
        if fork and refs.branches:
            return _declared(refs.branches[max(refs.branches)])
        if not refs.releases:
            raise _no_releases(refs)
        return _tag(refs, refs.newest_release)
    if request == PREVIEW:
        if preview := _preview(upstream):
            return preview
        raise UsageError("No release branch is new, so there is no preview.", "Name a version or a branch.")
    if re.fullmatch(r"v?\d+\.\d+(\.\d+)?(-?rc\d+)?", request, re.IGNORECASE):
        return _by_version(refs, request, fork)
    for version, source in refs.branches.items():
        if source.ref == request:
            return _declared(source) if fork else _release_branch(refs, version)
    if re.fullmatch(r"\w[\w./+-]*", request) and (other := find_ref(refs.url, request)):
        return _declared(other)
    raise _no_such(refs, f"branch or tag '{request}'")


def _by_version(refs: ProjectRefs, request: str, fork: bool) -> TorchChoice:
    version = Version(torch_version(request))
    if fork and (branch := refs.branches.get(Version(f"{version.major}.{version.minor}.0"))):
        return _declared(branch)
    if len(Version(request).release) == 2 and not version.is_prerelease:
        version = refs.newest_in_series(version) or version
    if version not in refs.releases and version not in refs.candidates:
        raise _no_such(refs, f"tag for torch {version}")
    return _tag(refs, version)


def _tag(refs: ProjectRefs, version: Version) -> TorchChoice:
    if version.is_prerelease:
        return TorchChoice("candidate", version, str(version), refs.candidates[version])
    return TorchChoice("release", version, str(version), refs.releases[version])


def _release_branch(refs: ProjectRefs, version: Version) -> TorchChoice:
    source = refs.branches[version]
    if released := refs.newest_in_series(version):
        version = Version(f"{released.major}.{released.minor}.{released.micro + 1}")
    return TorchChoice("branch", version, source.ref, source)


def _declared(source: GitSource) -> TorchChoice:
    if version := declared_version(source):
        return TorchChoice("branch", version, source.ref, source)
    raise UsageError(f"{source.ref} of {source.url} has no version in version.txt.", "Name another branch.")


def _preview(upstream: UpstreamView) -> TorchChoice | None:
    refs = upstream.project(TORCH)
    if refs.new_branch:
        return _release_branch(refs, refs.new_branch)
    if refs.releases and any(upstream.project(name).new_branch for name in (VISION, AUDIO)):
        return TorchChoice("branch", refs.newest_release, PREVIEW, refs.releases[refs.newest_release])
    return None


def _no_releases(refs: ProjectRefs) -> RemoteError:
    return RemoteError(f"{refs.url} has no tag like v2.10.0.", "Check `upstream.torch` in the config.")


def _no_such(refs: ProjectRefs, what: str) -> UsageError:
    names = [
        *map(str, sorted(refs.releases)[-3:]),
        *(refs.branches[v].ref for v in sorted(refs.branches)[-1:]),
    ]
    return UsageError(f"{refs.url} has no {what}.", f"The newest are: {', '.join(names) or 'none'}.")
