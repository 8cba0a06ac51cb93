"""Publishes a runtime in a release of its own, once, however many builds share it."""

from pathlib import Path

from relbot import console
from relbot.errors import CheckError
from relbot.inspection.archive import open_archive
from relbot.model.manifest import Manifest
from relbot.model.names import NOTES_FILE
from relbot.model.runtime import Runtime
from relbot.model.runtime_release import RUNTIME_FILE, RuntimeRelease
from relbot.net import NotFoundError
from relbot.presentation.notes.runtime import NOTICES_FILE, runtime_notes, runtime_title
from relbot.publish import assets, intake
from relbot.rocm import sdk_copy
from relbot.stores.base import NewRelease, Store

_MAX_NOTICES = 16 << 20


def draft(dist: Path, manifest: Manifest, store: Store, folder: Path) -> NewRelease | None:
    """Checks where a runtime comes from, and prepares its release in `folder`. None if it needs none."""
    runtime = manifest.runtime
    if runtime is None:
        return None
    if runtime.kind == "sdk":  # AMD serves it
        sdk_copy.check_origin(manifest.plan, runtime)
        return None
    foreign = (
        f"{file.name} is said to be at {file.url}"
        for file in runtime.files
        if file.url not in ("", store.asset_url(runtime.tag, file.name))
    )
    if not store.url.startswith("file:"):  # a folder may have moved; its files are compared below
        intake.refuse(f"The runtime is not in {store.url}", foreign)
    if store.release(runtime.tag):
        _check_published(runtime, store)
        return None
    if any(file.url for file in runtime.files):
        raise CheckError(
            f"This build reuses the runtime {runtime.tag}, and that release is gone.",
            "Nothing was published. Build again with --rebuild, which brings the runtime along.",
        )
    if runtime.kind == "sdk-copy":
        sdk_copy.check_origin(manifest.plan, runtime)
    notices = _licences(runtime, dist) if runtime.kind == "wheel" else sdk_copy.notices(runtime, dist)
    gpus, served = manifest.plan.key.gpus, runtime.served_at(store.asset_url)
    notes = runtime_notes(served, gpus, store.url, rehearsal=manifest.plan.rehearsal)
    small = {
        RUNTIME_FILE: RuntimeRelease(runtime=served, gpus=gpus).to_json().encode(),
        NOTES_FILE: notes.encode(),
        NOTICES_FILE: notices.encode(),
    }
    files = [dist / file.name for file in runtime.files]
    files += assets.write_with_checksums(folder, small, runtime.files)
    title = runtime_title(runtime, gpus)
    return NewRelease(runtime.tag, title, notes, prerelease=False, latest=False, files=tuple(files))


def publish(release: NewRelease, runtime: Runtime, store: Store) -> None:
    url = store.publish(release).url
    _check_published(runtime, store)  # another publisher may have been first
    console.log(f"The runtime is published: {url}")


def _check_published(runtime: Runtime, store: Store) -> None:
    try:
        hashes = assets.published_hashes(store, runtime.tag)
    except NotFoundError:
        hashes = {}
    intake.refuse(
        f"The release {runtime.tag} does not hold this build's runtime",
        (
            f"{file.name} is missing or differs"
            for file in runtime.files
            if hashes.get(file.name) != file.sha256
        ),
        "The build was not published. Restore that release's files, or delete it, and try again.",
    )


def _licences(runtime: Runtime, dist: Path) -> str:
    """The licences in a runtime wheel, as one text that can be read without downloading it."""
    sections = []
    with open_archive(dist / runtime.packages[0].name) as archive:
        licences = {name: entry for name, entry in archive.files.items() if ".dist-info/licenses/" in name}
        if sum(entry.file_size for entry in licences.values()) > _MAX_NOTICES:
            intake.refuse("The runtime is wrong", [f"its licences are larger than {_MAX_NOTICES >> 20} MB"])
        for name in sorted(licences, key=lambda name: (name.count("/"), name)):
            sections.append(f"==> {name.partition('/licenses/')[2]} <==\n{archive.text(name)}\n")
    if not sections:
        intake.refuse("The runtime is wrong", ["it holds no licence and no notice"])
    return "\n".join(sections)
