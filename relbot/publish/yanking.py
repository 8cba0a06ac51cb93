"""Withdraws a release, or restores it. No asset changes, so this works on immutable releases too."""

from difflib import get_close_matches

from relbot import console, text
from relbot.errors import UsageError
from relbot.model import yank
from relbot.model.names import YANKED_SUFFIX, Ledger, ReleaseTag
from relbot.stores.base import Release, Store


def withdraw(store: Store, tag: str, reason: str, *, dry_run: bool = False) -> Release:
    reason = text.one_line(reason)
    if not 0 < len(reason) <= yank.MAX_REASON:
        raise UsageError(
            f"A withdrawal needs a reason of 1 to {yank.MAX_REASON} characters.",
            "Give --reason, with what goes wrong and what users should install in its place.",
        )
    release = _find(store, tag)
    if not dry_run:
        # The tag is what withdraws it, so it comes last: whoever sees the tag finds the reason.
        _set_notes(store, release, yank.with_banner(release.body, reason))
        store.add_tag(release.tag + YANKED_SUFFIX)
    console.log(f"{'Would withdraw' if dry_run else 'Withdrew'} {release.tag}: {reason}")
    return release


def restore(store: Store, tag: str, *, dry_run: bool = False) -> Release:
    release = _find(store, tag)
    if not dry_run:
        store.remove_tag(release.tag + YANKED_SUFFIX)
        _set_notes(store, release, yank.without_banner(release.body))
    console.log(f"{'Would restore' if dry_run else 'Restored'} {release.tag}.")
    return release


def _set_notes(store: Store, release: Release, body: str) -> None:
    if body != release.body:
        store.edit_notes(release.tag, release.title, body)


def _find(store: Store, given: str) -> Release:
    tag = given.strip().rstrip("/").rpartition("/")[2].removesuffix(YANKED_SUFFIX)  # or the release's address
    if ReleaseTag.parse(tag) and (release := store.release(tag)):
        return release
    others = [str(one) for one in Ledger.from_tags(store.tags()).published if str(one) != tag]
    nearest = get_close_matches(tag, others, n=1)
    remedy = f"Did you mean '{nearest[0]}'?" if nearest else "`relbot status` lists the releases."
    raise UsageError(f"{store.url} has no release '{text.shorten(tag, 200)}' of relbot's.", remedy)
