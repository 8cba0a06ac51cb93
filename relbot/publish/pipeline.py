"""From a verified build folder to a release."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from relbot import console, text
from relbot.config.schema import Config
from relbot.errors import CheckError, RelbotError, RemoteError
from relbot.model.manifest import Failure, Manifest
from relbot.model.names import FAILURE_FILE, LOG_FILE, MANIFEST_FILE, Ledger
from relbot.model.plan import Plan
from relbot.notes.release import render_notes
from relbot.publish import assets, intake, neighbours, private_index, wheels
from relbot.stores.base import NewRelease, Release, Store

_STEP = "publish"


def publish(
    dist: Path,
    store: Store,
    config: Config,
    *,
    expected: Plan | None = None,
    demand_gpu_test: bool = False,
    dry_run: bool = False,
) -> Release | None:
    """`expected` is the plan as a trusted job made it. None is returned for a dry run.

    With `demand_gpu_test`, a build that skipped the GPU test of its plan is refused.
    """
    if not dry_run:
        _forget_failure(dist)
    try:
        return _publish(dist, intake.receive(dist, expected, demand_gpu_test), store, config, dry_run)
    except (RelbotError, KeyboardInterrupt) as problem:
        if not dry_run:
            _record_failure(dist, problem, expected)
        raise


def _publish(dist: Path, manifest: Manifest, store: Store, config: Config, dry_run: bool) -> Release | None:
    _check_kind(manifest.plan, store, dry_run)
    metadata = wheels.check_wheels(dist, manifest)
    notes = _notes(manifest, store, config)
    with tempfile.TemporaryDirectory(prefix="relbot-publish-") as folder:
        files = [dist / artifact.name for artifact in manifest.artifacts]
        files += assets.write_assets(Path(folder), manifest, notes, metadata)
        key = manifest.plan.key
        draft = NewRelease(
            str(manifest.plan.tag), _title(manifest.plan), notes, key.preview, False, tuple(files)
        )
        if dry_run:
            _try_out(draft, manifest, store, config)
            return None
        release = store.publish(_among_neighbours(draft, manifest, store))
    console.log(f"{release.tag} is published: {release.url}")
    _follow_up(dist, manifest, store, None if manifest.plan.rehearsal else config.publish.private_index)
    return release


def _check_kind(plan: Plan, store: Store, dry_run: bool) -> None:
    if plan.rehearsal and not store.rehearsal and not dry_run:
        raise CheckError(
            f"{plan.tag} is a rehearsal, and never goes into a real store.", "Publish a real build."
        )
    if store.rehearsal and not plan.rehearsal:
        raise CheckError(f"{store.url} takes only rehearsals.", "Give --store another folder.")


def _title(plan: Plan) -> str:
    return plan.key.title + (f" (revision {plan.revision})" if plan.revision > 1 else "")


def _notes(manifest: Manifest, store: Store, config: Config) -> str:
    tag, site = str(manifest.plan.tag), config.publish.site_url or store.site_url
    return render_notes(
        manifest,
        asset_url=lambda name: store.asset_url(tag, name),
        repository_url=store.url,
        index_url=f"{site.rstrip('/')}/{manifest.plan.key.index_path}" if config.publish.pages else None,
    )


def _among_neighbours(draft: NewRelease, manifest: Manifest, store: Store) -> NewRelease:
    ledger = Ledger.from_tags(store.tags())
    if manifest.plan.tag not in ledger.published:
        neighbours.check_file_names(store, manifest, ledger)

    # An upload takes minutes, in which another build may have taken one of the names, or the lead.
    after_upload = cache(lambda: Ledger.from_tags(store.tags()))
    return replace(
        draft,
        latest=neighbours.is_latest(manifest.plan.key, ledger),
        last_check=lambda: neighbours.check_file_names(store, manifest, after_upload(), cleared=ledger),
        still_latest=lambda: neighbours.is_latest(manifest.plan.key, after_upload()),
    )


def _try_out(draft: NewRelease, manifest: Manifest, store: Store, config: Config) -> None:
    store.check_publishing(draft)
    if config.publish.private_index:
        if manifest.plan.rehearsal:
            console.log("A rehearsal leaves the private index untried.")
        else:
            private_index.check_settings(config.publish.private_index)
    if not manifest.plan.rehearsal:
        _among_neighbours(draft, manifest, store)
        if store.release(draft.tag):
            console.log(f"{draft.tag} is published already, and would stay as it is.")
            return
    verb = "A real build could be published" if manifest.plan.rehearsal else f"Would publish {draft.tag}"
    console.log(f"{verb} at {store.url}, with:")
    for file in draft.files:
        console.log(f"  {file.name} ({file.stat().st_size:,} bytes)")


def _follow_up(dist: Path, manifest: Manifest, store: Store, index: str | None) -> None:
    """The release may be another publisher's, and the private index gets no bytes but the release's."""
    tag = str(manifest.plan.tag)
    try:
        hashes = assets.published_hashes(store, tag)
        same = [wheel for wheel in manifest.wheels if hashes.get(wheel.name) == wheel.sha256]
        if len(same) < len(manifest.wheels):
            console.warn(f"Another build published {tag} first. Its wheels stay, and these were not used.")
        if index:
            private_index.upload(index, dist, same)
    except RelbotError as problem:
        if index:
            problem.message = f"{tag} is published, but the private index is behind. {problem.message}"
            raise
        console.warn(f"{tag} could not be read back yet. {problem.message}")


def _forget_failure(dist: Path) -> None:
    """Only an earlier publish's."""
    path = dist / FAILURE_FILE
    with suppress(OSError, RelbotError):
        if intake.is_plain_file(path) and Failure.load(path).step == _STEP:
            path.unlink()


def _record_failure(dist: Path, problem: BaseException, expected: Plan | None) -> None:
    log, message = dist / LOG_FILE, text.plain(str(problem)) or "Interrupted."
    # A folder given by mistake is left alone, and an earlier step's failure is the cause worth reporting.
    if (
        not (expected or (dist / MANIFEST_FILE).exists())
        or not dist.is_dir()
        or (dist / FAILURE_FILE).exists()
    ):
        return
    with suppress(OSError):
        transient = isinstance(problem, RemoteError | KeyboardInterrupt)
        tag = str(expected.tag) if expected else ""
        Failure(step=_STEP, message=message, tag=tag, transient=transient).save(dist / FAILURE_FILE)
        if not log.is_symlink() and (not log.exists() or intake.is_plain_file(log)):
            with log.open("a", encoding="utf-8", errors="replace", newline="\n") as file:
                file.write(f"==> Publishing\nerror: {message}\n")
