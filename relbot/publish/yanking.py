"""Withdraws a release, or restores it. No asset changes, so this works on immutable releases too."""

from difflib import get_close_matches

from relbot import console, text
from relbot.errors import UsageError
from relbot.model.names import YANKED_SUFFIX, Ledger
from relbot.model.release_markers import MAX_YANK_REASON
from relbot.presentation.notes import additions
from relbot.stores.base import Release, Store
from relbot.stores.builds import full_version_in, read_build, releases_with, tag_in


def withdraw(store: Store, named: str, reason: str, *, dry_run: bool = False) -> list[Release]:
    """Withdraws the release with that tag or address, or every release with that full version of torch."""
    reason = text.one_line(reason)
    if not 0 < len(reason) <= MAX_YANK_REASON:
        raise UsageError(
            f"A withdrawal needs a reason of 1 to {MAX_YANK_REASON} characters.",
            "Give --reason, with what goes wrong and what users should install in its place.",
        )
    releases = _find(store, named)
    for release in releases:
        if not dry_run:
            # The tag is what withdraws it, so it comes last: whoever sees the tag finds the reason.
            _set_notes(store, release, additions.with_banner(release.body, reason))
            store.add_tag(release.tag + YANKED_SUFFIX)
        console.log(f"{'Would withdraw' if dry_run else 'Withdrew'} {release.tag}: {reason}")
    return releases


def restore(store: Store, named: str, *, dry_run: bool = False) -> list[Release]:
    releases = _find(store, named)
    for release in releases:
        if not dry_run:
            store.remove_tag(release.tag + YANKED_SUFFIX)
            _set_notes(store, release, additions.without_banner(release.body))
        console.log(f"{'Would restore' if dry_run else 'Restored'} {release.tag}.")
    return releases


def _set_notes(store: Store, release: Release, body: str) -> None:
    if body != release.body:
        store.edit_notes(release.tag, release.title, body)


def _find(store: Store, named: str) -> list[Release]:
    if (tag := tag_in(named)) and (release := store.release(str(tag))):
        return [release]
    ledger = Ledger.from_tags(store.tags())
    if version := full_version_in(named):
        tags = releases_with(version, ledger, lambda tag: read_build(store, str(tag)))
        if releases := list(filter(None, (store.release(str(tag)) for tag in tags))):
            return releases
    word = str(tag or version or named.strip())
    raise UsageError(
        f"{store.url} has no release '{text.shorten(word, 200)}' of relbot's.", _remedy(word, ledger)
    )


def _remedy(word: str, ledger: Ledger) -> str:
    full_versions = {f"{tag.key.torch}+{tag.key.label}" for tag in ledger.published}
    if labelled := sorted(version for version in full_versions if version.startswith(f"{word}+")):
        return f"Name the GPU too, as `torch.__version__` does: {' or '.join(labelled[:10])}."
    nearest = get_close_matches(word, {*map(str, ledger.published), *full_versions} - {word}, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else "`relbot status --all` lists the releases."
