"""Chooses a version of ROCm's pip SDK that has packages for a target's GPUs."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from packaging.version import Version

from relbot.config.schema import Upstream
from relbot.config.targets import BuildTarget
from relbot.errors import RemoteError
from relbot.model.runtime import Runtime
from relbot.model.spelling import LATEST, fits_rocm, is_nightly
from relbot.rocm.route import Sources
from relbot.rocm.sdk import sdk_index
from relbot.upstream.unbuildable import NotYetError, UnservedError


def choose(target: BuildTarget, sources: Sources, copy: Runtime | None) -> tuple[str, str]:
    """Chooses the version and its index. A nightly is taken only by name; `copy` is our copy of it."""
    asked = target.rocm or LATEST
    if is_nightly(asked):
        return asked, _nightly_index(target, asked, sources, copy)
    for version, index in offers(target, sources, nightly=False):
        if fits_rocm(version, asked):
            return str(version), index
    what = "ROCm" if asked == LATEST else f"ROCm {asked}"
    if not any(fits_rocm(version, asked) for version, _ in _listed(target, sources, nightly=False)):
        raise NotYetError(
            f"There is no {what} in AMD's pip indexes.",
            "Check the target's `rocm`, and `upstream.rocm-index`.",
        )
    raise UnservedError(
        f"AMD's stable pip SDK of {what} has no packages for {' or '.join(target.archs)}. "
        + _way_out(target, sources)
    )


def offers(target: BuildTarget, sources: Sources, *, nightly: bool) -> Iterator[tuple[Version, str]]:
    """The versions that serve the target's GPUs, newest first, each with its index."""
    for version, index in _listed(target, sources, nightly=nightly):
        if _serves(target, sources, version, index):
            yield version, index


def index_of_nightly(target: BuildTarget, sources: Sources) -> str | None:
    """The index that still has the whole of the nightly that the target names."""
    offered = offers(target, sources, nightly=True)
    return next((index for version, index in offered if str(version) == target.rocm), None)


def name_a_nightly(target: BuildTarget, sources: Sources) -> str:
    """A sentence that says which nightly to take instead."""
    for version, _ in offers(target, sources, nightly=True):
        return (
            f"Write {keys_for(target, version)} in the target: it is the newest nightly with {target.arch}."
        )
    return (
        f"No nightly in {' or '.join(_indexes(sources, nightly=True))} has {target.arch}. Check "
        "`upstream.rocm-index`, or build with `toolchain: system` and `runtime: wheel` on a ROCm that has "
        "it, such as Debian's."
    )


def keys_for(target: BuildTarget, version: Version) -> str:
    """What moves the target to this version. In a target with no `toolchain`, `rocm` alone would not."""
    rocm = f'`rocm: "{version}"`'
    return f"`toolchain: pip` and {rocm}" if target.by_default else rocm


def _nightly_index(target: BuildTarget, asked: str, sources: Sources, copy: Runtime | None) -> str:
    index = None
    if copy is None:
        index = index_of_nightly(target, sources)
        if index is None:
            raise UnservedError(
                f"AMD's index has no nightly {asked} for {' and '.join(target.archs)}, and no copy of it is "
                f"published here. AMD deletes each after {sdk_index.NIGHTLY_DAYS} days. "
                + name_a_nightly(target, sources)
            )
    elif not copy.devel:  # the headers are still AMD's to serve, or in the runner's cache
        with suppress(RemoteError):
            index = index_of_nightly(target, sources)
    return index or _indexes(sources, nightly=True)[-1]


def _indexes(sources: Sources, *, nightly: bool) -> Sequence[str]:
    """The indexes to read. A config that names its own is held to them, for nightlies too."""
    configured = sources.config.rocm_index
    if nightly and configured == Upstream().rocm_index:
        return (sdk_index.NIGHTLY_INDEX,)
    return configured


def _versions(target: BuildTarget, sources: Sources, index: str, project: str) -> Collection[Version]:
    return sources.upstream.read_once(sdk_index.list_files, index, project, target.settings.os)


def _listed(target: BuildTarget, sources: Sources, *, nightly: bool) -> list[tuple[Version, str]]:
    """The indexes' versions, newest first, and for one version in the config's order of indexes."""
    found = [
        (version, index)
        for index in _indexes(sources, nightly=nightly)
        for version in _versions(target, sources, index, sdk_index.SELECTOR)
        if (is_nightly(str(version)) if nightly else not version.is_prerelease)
    ]
    return sorted(found, key=lambda offer: offer[0], reverse=True)


def _serves(target: BuildTarget, sources: Sources, version: Version, index: str) -> bool:
    def has(project: str) -> bool:
        return version in _versions(target, sources, index, project)

    has_devices = all(has(sdk_index.device_project(gpu)) for gpu in target.archs)
    if version.is_prerelease:  # a night's build may have failed halfway, and its files expire one by one
        return has_devices and all(map(has, (sdk_index.CORE, sdk_index.LIBRARIES, sdk_index.DEVEL)))
    # An index for one GPU family has neither: its libraries carry the family's name.
    return has_devices or not has(sdk_index.LIBRARIES)


def _way_out(target: BuildTarget, sources: Sources) -> str:
    for version, _ in offers(target, sources, nightly=False):
        return f"Write {keys_for(target, version)} in the target, which has them."
    recommended = sources.recipes.recommended(target.archs)
    if recommended and (recommended.toolchain != "pip" or is_nightly(recommended.rocm)):
        return f"Write {recommended.keys} in the target. {recommended.advice}".strip()
    return "Name one of AMD's nightlies, or build with `toolchain: system` and `runtime: wheel`."
