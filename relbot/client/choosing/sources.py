"""Opens a source of builds: a repository, a folder store, the catalogue of a site, or one release's files."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from relbot import console, net
from relbot.errors import RemoteError, UsageError
from relbot.model import release_markers
from relbot.model.catalogue import CATALOGUE_FILE, NO_REASON, Build, Catalogue
from relbot.model.manifest import Manifest
from relbot.model.names import MANIFEST_FILE, Ledger, ReleaseTag
from relbot.presentation.notes.pip_files import REQUIREMENTS_FILE
from relbot.stores.base import Store
from relbot.stores.builds import (
    UnreadableReleaseError,
    issues_url,
    read_build,
    read_yank_reason,
    with_later_notes,
)
from relbot.stores.github.faults import ApiError
from relbot.stores.opening import open_store
from relbot.stores.private_files import fetch_from_store

REMEDY = "Name the builds' repository (OWNER/NAME), the address of their download page, or a folder."


@dataclass(frozen=True)
class ReleaseSource:
    name: str  # as `relbot install` takes it
    ledger: Ledger
    # A tag already says most of what a build is for, so few releases need reading.
    read: Callable[[ReleaseTag], Build]  # raises UnreadableReleaseError
    yank_reason: Callable[[ReleaseTag], str]
    issues_url: str | None
    repository: Store | None = None  # on GitHub
    folder: Path | None = None  # of one release's files

    def save(
        self,
        url: str,
        target: Path,
        sha256: str | None = None,
        advance: Callable[[int], object] | None = None,
    ) -> None:
        """Downloads one of the source's files. A private repository serves them only through the API."""
        fetch_private = partial(fetch_from_store, self.repository) if self.repository else None
        net.download(url, target, sha256, advance, fetch_private=fetch_private)

    def needs_token(self, build: Build) -> bool:
        """Whether the build's addresses are hidden from pip, uv and Poetry."""
        try:
            if self.repository:
                net.read(self.repository.asset_url(build.tag, MANIFEST_FILE))
        except net.NotFoundError:
            return True
        return False


def open_source(name: str) -> ReleaseSource:
    """Opens whatever kind of source `name` is."""
    if name.startswith("file:"):
        name = url2pathname(urlsplit(name).path)
    if re.match(r"https?://", name) and not _on_github(name):
        return from_site(name)
    if os.path.exists(path := Path(name).expanduser()):  # noqa: PTH110  (Path.exists raises on a long name)
        return from_folder(path)
    if _on_github(name):
        return from_repository("/".join(urlsplit(name).path.split("/")[1:3]))
    if re.fullmatch(r"[A-Za-z0-9][\w-]*/[\w.-]+/?", name):
        return from_repository(name)
    raise UsageError(f"'{name}' is not a repository, an address or a folder.", REMEDY)


def from_repository(repo: str | None) -> ReleaseSource:
    store = open_store(None, repo, Path.cwd())
    name = "/".join(store.url.split("/")[-2:])
    try:
        return _from_store(store, name)
    except ApiError as problem:
        if problem.status == 401:
            with suppress(ApiError):
                source = _from_store(open_store(None, repo, Path.cwd(), anonymous=True), name)
                console.warn(f"GitHub refused your token, which may have expired. {name} needs none.")
                return source
        if problem.status in (401, 404):
            problem.remedy = (
                "Check the name. A private repository needs a valid token that may read its contents: "
                "set GITHUB_TOKEN, or run `gh auth login`."
            )
        raise


def from_folder(path: Path) -> ReleaseSource:
    path = path.resolve()
    if path.name == CATALOGUE_FILE or (path / CATALOGUE_FILE).is_file():
        return from_site(path.as_uri())
    if (path / MANIFEST_FILE).is_file():
        return _from_release_folder(path)
    if not path.is_dir():
        raise UsageError(f"There is no store at {path}.", REMEDY)
    if any(path.glob("*.whl")):
        raise UsageError(
            f"{path} holds wheels, but no {MANIFEST_FILE}.",
            "Download that from the release too, or make the folder with `relbot install --download DIR`.",
        )
    return _from_store(open_store(path, None, path), str(path))


def _from_release_folder(path: Path) -> ReleaseSource:
    """Opens one release's files. A missing one is looked for in the store around, then at its address."""
    manifest = Manifest.load(path / MANIFEST_FILE)
    requirements = path / REQUIREMENTS_FILE
    listed = requirements.read_text(encoding="utf-8", errors="replace") if requirements.is_file() else ""
    addresses = {unquote(url.rpartition("/")[2]): url for url in re.findall(r" @ ([^\s#]+)", listed)}

    def address(tag: str, name: str) -> str:
        present = (file.as_uri() for file in (path / name, path.parent / tag / name) if file.is_file())
        return next(present, addresses.get(name, (path / name).as_uri()))

    build = Build.from_manifest(manifest, path.as_uri(), address)
    # `--download` saves AMD's files and a prebuilt torch too, which belong to no release.
    packages = tuple(
        package.model_copy(update={"url": (path / package.name).as_uri()})
        if (path / package.name).is_file()
        else package
        for package in build.packages
    )
    build = build.model_copy(update={"packages": packages})
    return ReleaseSource(
        str(path), Ledger((manifest.plan.tag,)), lambda _: build, lambda _: NO_REASON, None, folder=path
    )


def from_site(address: str) -> ReleaseSource:
    # What a browser's address bar holds after picking a card is fine too.
    root = re.sub(rf"(/index\.html|/{CATALOGUE_FILE}|/*)([?#].*)?$", "", address, count=1) + "/"
    try:
        content = net.read(root + CATALOGUE_FILE, Catalogue.size_limit())
    except net.NotFoundError:
        raise RemoteError(f"There is no {CATALOGUE_FILE} at {root}.", REMEDY) from None
    catalogue = Catalogue.from_json(content, root + CATALOGUE_FILE)
    builds = {build.tag: build for build in catalogue.builds}
    if not root.startswith("file:"):
        _refuse_local_files(root, catalogue.builds)
    unreadable = {release.tag: release.reason for release in catalogue.unreadable}

    def read(tag: ReleaseTag) -> Build:
        if str(tag) in unreadable:
            raise UnreadableReleaseError(unreadable[str(tag)])
        return builds[str(tag)]

    def reason(tag: ReleaseTag) -> str:
        return builds[str(tag)].yanked or NO_REASON

    return ReleaseSource(root, catalogue.ledger, read, reason, catalogue.issues)


def _from_store(store: Store, name: str) -> ReleaseSource:
    tags = store.tags()
    marks = release_markers.notes_tags(tags)

    @cache
    def read(tag: ReleaseTag) -> Build:
        return with_later_notes(store, read_build(store, str(tag)), marks.get(str(tag), ()))

    def reason(tag: ReleaseTag) -> str:
        return read_yank_reason(store, str(tag)) or NO_REASON

    return ReleaseSource(
        name, Ledger.from_tags(tags), read, reason, issues_url(store), store if store.actions else None
    )


def _refuse_local_files(root: str, builds: Sequence[Build]) -> None:
    if any(one.url.startswith("file:") for build in builds for one in build.with_role("main", "extra")):
        raise UsageError(
            f"The catalogue at {root} links to files on the machine that made it.",
            "Its maintainer must set `publish.site-url` and run `relbot index` again.",
        )


def _on_github(address: str) -> bool:
    server = os.environ.get("GITHUB_SERVER_URL", "").rstrip("/")
    servers = ["https://github.com", "https://www.github.com", *filter(None, [server])]
    # An Enterprise Server has its Pages sites under /pages/.
    return any(re.match(rf"{re.escape(each)}/(?!pages/)[^/]+/[^/]", address) for each in servers)
