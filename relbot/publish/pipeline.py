"""From a verified build folder to a release."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from relbot import console, disk, failure_file
from relbot.config.schema import Config
from relbot.errors import CheckError, RelbotError
from relbot.model import proofs
from relbot.model.manifest import Failure, Manifest
from relbot.model.names import FAILURE_FILE, MANIFEST_FILE, YANKED_SUFFIX, Ledger
from relbot.model.plan import Plan
from relbot.planning.branch import other_branch
from relbot.planning.releases import Releases
from relbot.presentation.notes import additions
from relbot.presentation.notes.commands import public_relbot, reachable_relbot
from relbot.presentation.notes.release import ReleaseContext, render_notes
from relbot.publish import assets, history, intake, labels, private_index, runtime_release, wheels
from relbot.publish.file_names import NameCheck
from relbot.stores.base import NewRelease, Release, Store
from relbot.stores.builds import as_build, served_address

_STEP = "publish"


def publish(
    dist: Path,
    store: Store,
    config: Config,
    *,
    root: Path | None = None,
    expected: Plan | None = None,
    demand_gpu_test: bool = False,
    save_links: Path | None = None,
    dry_run: bool = False,
) -> Release | None:
    """Checks a build folder and releases it. None is returned for a dry run.

    `root` is the maintainer's checkout, and `expected` the plan as a trusted job made it.
    With `demand_gpu_test`, a build that skipped the GPU test of its plan is refused.
    The folder `save_links` gets the one wheel that is made here, if the release has it.
    From another branch than the default one, the release is unlisted.
    """
    if not dry_run:
        _forget_failure(dist)
    try:
        manifest = intake.receive(dist, expected, demand_gpu_test)
        history.check_yanks(manifest, Ledger.from_tags(store.tags()), store)
        with tempfile.TemporaryDirectory(prefix="relbot-publish-") as scratch:
            release = _publish(dist, manifest, store, config, root, Path(scratch), dry_run)
            if release and save_links:
                _copy_wheels(Path(scratch), save_links)
            return release
    except (RelbotError, KeyboardInterrupt) as problem:
        if not dry_run:
            _record_failure(dist, problem, expected)
        raise


def _publish(
    dist: Path,
    manifest: Manifest,
    store: Store,
    config: Config,
    root: Path | None,
    scratch: Path,
    dry_run: bool,
) -> Release | None:
    plan = manifest.plan
    _check_kind(plan, store, dry_run)
    metadata = wheels.check_wheels(dist, manifest)
    ledger = Ledger.from_tags(store.tags())
    context = _release_context(plan, ledger, store, config, root)
    files = [dist / file.name for file in manifest.own_files]
    build = as_build(manifest, store, served_address(store, context.site_url))
    notes = render_notes(manifest, build, context)
    readme = render_notes(manifest, build, context, in_full=True)
    files += assets.write_assets(scratch, dist, manifest, build, readme, metadata)
    draft = NewRelease(build.tag, _title(plan), notes, plan.key.preview, False, tuple(files))
    if branch := other_branch(root, store):
        draft = replace(draft, body=additions.with_unlisted(notes, branch), prerelease=True)
    if plan.rehearsal == store.rehearsal:
        draft = _among_published(draft, manifest, store)
    runtime = runtime_release.draft(dist, manifest, store, scratch / "runtime")
    if dry_run:
        _try_out([*filter(None, [runtime]), draft], plan, store, config)
        return None
    if runtime and manifest.runtime:
        store.check_publishing(draft)  # so that a refused build leaves no runtime behind
        runtime_release.publish(replace(runtime, last_check=draft.last_check), manifest.runtime, store)
    if plan.tag not in ledger.published:
        # Marks may be left of an attempt that failed. The new one comes first, so it is never on offer.
        history.forget_marks(plan.tag, ledger.names - {f"{plan.tag}{YANKED_SUFFIX}"}, store)
        if branch:
            store.add_tag(plan.tag.marked("unlisted"))
    release = store.publish(draft)
    console.log(f"{release.tag} is published{f', unlisted, from {branch}' if branch else ''}: {release.url}")
    if not branch:
        _tidy(plan, ledger, store, config)
    index = None if plan.rehearsal or branch else config.publish.private_index
    _follow_up([dist, scratch], manifest, store, index)
    return release


def _copy_wheels(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for wheel in source.glob("*.whl"):
        shutil.copy(wheel, folder)


def _check_kind(plan: Plan, store: Store, dry_run: bool) -> None:
    if plan.rehearsal and not store.rehearsal and not dry_run:
        raise CheckError(
            f"{plan.tag} is a rehearsal, and never goes into a real store.", "Publish a real build."
        )
    if store.rehearsal and not plan.rehearsal:
        raise CheckError(f"{store.url} takes only rehearsals.", "Give --store another folder.")


def _title(plan: Plan) -> str:
    return plan.key.title + (f" (revision {plan.revision})" if plan.revision > 1 else "")


def _release_context(
    plan: Plan, ledger: Ledger, store: Store, config: Config, root: Path | None
) -> ReleaseContext:
    manifest_of = cache(lambda tag: history.manifest_of(tag, store))
    site = config.publish.site_address(store.site_url) if config.publish.pages else None
    private, source = not store.is_public(), public_relbot(config.relbot_source, root, store.url)
    return ReleaseContext(
        repository_url=store.url,
        asset_url=lambda name: served_address(store, site)(store.asset_url(str(plan.tag), name)),
        site_url=site,
        private=private,
        relbot_source=reachable_relbot(source, store.url, private=private),
        last_revision=manifest_of(history.last_revision(plan.tag, ledger)),
        previous_release=manifest_of(history.previous_release(plan.tag, ledger)),
    )


def _among_published(draft: NewRelease, manifest: Manifest, store: Store) -> NewRelease:
    """Checks the file names against the other releases, and decides whether this one becomes "Latest"."""
    check_names = NameCheck(manifest, store)
    check_names()

    # An upload takes minutes, in which another build may have taken one of the names, or the lead.
    new = manifest.plan.tag, bool(proofs.shown_by(manifest))
    return replace(
        draft,
        latest=not draft.prerelease,
        last_check=check_names,
        still_latest=lambda: (
            labels.latest(Ledger.from_tags(store.tags()), Releases(store), store.latest(), new) == new[0]
        ),
    )


def _try_out(drafts: list[NewRelease], plan: Plan, store: Store, config: Config) -> None:
    for draft in drafts:
        store.check_publishing(draft)
    if config.publish.private_index:
        if plan.rehearsal:
            console.log("A rehearsal leaves the private index untried.")
        else:
            private_index.check_settings(config.publish.private_index)
    if not plan.rehearsal and store.release(str(plan.tag)):
        console.log(f"{plan.tag} is published already, and would stay as it is.")
        return
    for draft in drafts:
        verb = "A real build could be published" if plan.rehearsal else f"Would publish {draft.tag}"
        console.log(f"{verb} at {store.url}, with:")
        for file in draft.files:
            console.log(f"  {file.name} ({file.stat().st_size:,} bytes)")


def _tidy(plan: Plan, before: Ledger, store: Store, config: Config) -> None:
    """Updates the older releases. The new one stands whether or not that works."""
    steps: list[Callable[[], None]] = []
    if plan.revision > 1 or before.yanked:
        steps.append(lambda: labels.renew(store, Ledger.from_tags(store.tags()), [plan.key]))
    if (keep := config.publish.keep_previews) is not None:
        steps.append(lambda: history.prune_previews(plan.key, keep, store))
    for step in steps:
        try:
            step()
        except RelbotError as problem:
            console.warn(f"{plan.tag} is published, but an older release was not updated. {problem.message}")


def _follow_up(folders: list[Path], manifest: Manifest, store: Store, index: str | None) -> None:
    """Reads the release back, as it may be another publisher's, and copies it to the private index."""
    tag = str(manifest.plan.tag)
    try:
        hashes = assets.published_hashes(store, tag)
        if any(hashes.get(wheel.name) != wheel.sha256 for wheel in manifest.wheels):
            console.warn(f"Another build published {tag} first. Its wheels stay, and these were not used.")
        if index:
            private_index.catch_up(store, tag, index, folders)
    except RelbotError as problem:
        if index:
            problem.message = f"{tag} is published, but the private index is behind. {problem.message}"
            raise
        console.warn(f"{tag} could not be read back yet. {problem.message}")


def _forget_failure(dist: Path) -> None:
    """Removes the failure of an earlier publish, and no other step's."""
    path = dist / FAILURE_FILE
    with suppress(OSError, RelbotError):
        if disk.is_plain_file(path) and Failure.load(path).step == _STEP:
            path.unlink()


def _record_failure(dist: Path, problem: BaseException, expected: Plan | None) -> None:
    # A folder given by mistake is left alone, and an earlier step's failure is the cause worth reporting.
    is_build = dist.is_dir() and (expected or (dist / MANIFEST_FILE).exists())
    if is_build and not (dist / FAILURE_FILE).exists():
        failure_file.record(dist, _STEP, problem, expected.tag if expected else None)
