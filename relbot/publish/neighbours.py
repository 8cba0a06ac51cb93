"""What the published releases mean for a new one."""

from packaging.version import Version

from relbot.errors import CheckError
from relbot.model.manifest import Manifest
from relbot.model.names import BuildKey, Ledger, ReleaseTag
from relbot.net import NotFoundError
from relbot.publish.assets import published_hashes
from relbot.stores.base import Store


def is_latest(key: BuildKey, ledger: Ledger) -> bool:
    standing = (tag.key for tag in ledger.published if tag not in ledger.yanked and not tag.key.preview)
    return not key.preview and all(Version(other.torch) <= Version(key.torch) for other in standing)


def check_file_names(store: Store, manifest: Manifest, ledger: Ledger, cleared: Ledger | None = None) -> None:
    """Within an index one file name means one set of bytes: lock files and caches rely on it.

    Withdrawn releases count, since their files are still served. `cleared` has been looked at already.
    """
    own = manifest.plan.tag
    seen = {own, *(cleared.published if cleared else ())}
    for tag in ledger.published:
        if tag in seen or not _can_share_names(tag, own):
            continue
        try:
            hashes = published_hashes(store, str(tag))
        except NotFoundError:  # only its tag is left
            continue
        for wheel in manifest.wheels:
            if hashes.get(wheel.name, wheel.sha256) != wheel.sha256:
                raise CheckError(
                    f"{wheel.name} is already published with other bytes, in {tag}.",
                    "Nothing was published. Build again with --rebuild, which gives the wheels new versions.",
                )


def _can_share_names(one: ReleaseTag, other: ReleaseTag) -> bool:
    """A wheel's name holds its Python and its system, so those must agree as well as the index."""
    return all(getattr(one.key, part) == getattr(other.key, part) for part in ("python", "os", "index_path"))
