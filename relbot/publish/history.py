"""What the published releases mean for a new one, and what it means for them."""

from packaging.version import Version

from relbot import console
from relbot.errors import CheckError
from relbot.model import release_markers
from relbot.model.manifest import Manifest
from relbot.model.names import YANKED_SUFFIX, BuildKey, Ledger, ReleaseTag
from relbot.net import NotFoundError
from relbot.planning.releases import Releases
from relbot.presentation.notes import additions
from relbot.presentation.ranking import has_best_torch, newness, predecessor
from relbot.publish.assets import published_hashes
from relbot.stores.base import Store


def is_latest(tag: ReleaseTag, ledger: Ledger) -> bool:
    return has_best_torch(tag, set(ledger.published) - ledger.yanked)


def check_file_names(store: Store, manifest: Manifest, ledger: Ledger, cleared: Ledger | None = None) -> None:
    """Refuses a file name that its index has with other bytes: lock files and caches rely on names.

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
        for wheel in manifest.own_files:
            if hashes.get(wheel.name, wheel.sha256) != wheel.sha256:
                raise CheckError(
                    f"{wheel.name} is already published with other bytes, in {tag}.",
                    "Nothing was published. Build again with --rebuild, which gives the wheels new versions.",
                )


def _can_share_names(one: ReleaseTag, other: ReleaseTag) -> bool:
    """Whether two releases have the same index, Python and system. A wheel's name holds the last two."""
    return all(getattr(one.key, part) == getattr(other.key, part) for part in ("python", "os", "index_path"))


def last_revision(tag: ReleaseTag, ledger: Ledger) -> ReleaseTag | None:
    earlier = [other for other in ledger.revisions(tag.key) if other.revision < tag.revision]
    return earlier[-1] if earlier else None


def previous_release(tag: ReleaseTag, ledger: Ledger) -> ReleaseTag | None:
    """The newest standing final release for the same GPUs that is older than `tag`, for any Python."""
    alike = (one for one in ledger.published if (one.key.archs, one.key.os) == (tag.key.archs, tag.key.os))
    return predecessor(tag, (one for one in alike if one not in ledger.yanked))


def manifest_of(tag: ReleaseTag | None, store: Store) -> Manifest | None:
    """None also for a release that was deleted or damaged, which must not hold back a new one."""
    return Releases(store).manifest(tag) if tag else None


def point_to_successor(tag: ReleaseTag, ledger: Ledger, store: Store) -> None:
    """Makes the notes of every earlier revision point to `tag`, unless a still later one is out."""
    revisions = [other for other in ledger.revisions(tag.key) if other.revision != tag.revision]
    if any(other.revision > tag.revision for other in revisions):
        return
    for release in filter(None, (store.release(str(other)) for other in revisions)):
        body = additions.with_successor(release.body, tag.revision, store.release_url(str(tag)))
        if body != release.body:
            store.edit_notes(release.tag, release.title, body)


def prune_previews(key: BuildKey, keep: int, store: Store) -> None:
    """Deletes all but the newest `keep` previews for the GPUs, Python and ROCm of `key`. Never a final."""
    tags = store.tags()
    ledger, same = Ledger.from_tags(tags), ("archs", "python", "rocm", "os")
    previews = [
        tag
        for tag in ledger.published
        if tag.key.preview and all(getattr(tag.key, part) == getattr(key, part) for part in same)
    ]
    previews.sort(key=lambda tag: newness(tag.key, tag.revision), reverse=True)
    for tag in previews[keep:]:
        # The last preview of a torch that is not out yet is still wanted, and would be built again.
        if not _is_superseded(tag, ledger):
            continue
        store.delete_release(str(tag))
        for marker in sorted(
            tags & {f"{tag}{YANKED_SUFFIX}", *release_markers.notes_tags(tags).get(str(tag), ())}
        ):
            store.remove_tag(marker)
        console.log(f"Deleted the superseded preview {tag}.")


def _is_superseded(tag: ReleaseTag, ledger: Ledger) -> bool:
    """Whether a later standing build of the same torch release serves the same machines."""
    return any(
        other.key.model_copy(update={"torch": tag.key.torch}) == tag.key
        and Version(other.key.torch).release == Version(tag.key.torch).release
        and (other.key.undated == tag.key.undated or not tag.key.branch_date or not other.key.preview)
        and newness(other.key, other.revision) > newness(tag.key, tag.revision)
        and other not in ledger.yanked
        for other in ledger.published
    )
