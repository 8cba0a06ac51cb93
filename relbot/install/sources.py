"""Where builds come from: a repository, a folder store, or the catalogue of a site."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from relbot import net
from relbot.errors import RemoteError, UsageError
from relbot.model.catalogue import CATALOGUE_FILE, NO_REASON, Build, Catalogue
from relbot.model.names import Ledger, ReleaseTag
from relbot.stores.base import Store
from relbot.stores.builds import UnreadableReleaseError, issues_url, read_build, withdrawal
from relbot.stores.opening import open_store

REMEDY = "Name the builds' repository (OWNER/NAME), the address of their download page, or a folder store."


@dataclass(frozen=True)
class Source:
    name: str  # as `relbot install` takes it
    ledger: Ledger
    # A tag already says most of what a build is for, so few releases need reading.
    read: Callable[[ReleaseTag], Build]  # raises UnreadableReleaseError
    withdrawal: Callable[[ReleaseTag], str]
    issues_url: str | None


def open_source(name: str) -> Source:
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


def from_repository(repo: str | None) -> Source:
    store = open_store(None, repo, Path.cwd())
    return _from_store(store, "/".join(store.url.split("/")[-2:]))


def from_folder(path: Path) -> Source:
    path = path.resolve()
    if path.name == CATALOGUE_FILE or (path / CATALOGUE_FILE).is_file():
        return from_site(path.as_uri())
    if not path.is_dir():
        raise UsageError(f"There is no store at {path}.", REMEDY)
    return _from_store(open_store(path, None, path), str(path))


def from_site(address: str) -> Source:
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
    published = Ledger.from_tags([*builds, *unreadable]).published
    yanked = frozenset(tag for tag in published if (b := builds.get(str(tag))) and b.yanked is not None)

    def read(tag: ReleaseTag) -> Build:
        if str(tag) in unreadable:
            raise UnreadableReleaseError(unreadable[str(tag)])
        return builds[str(tag)]

    def reason(tag: ReleaseTag) -> str:
        return builds[str(tag)].yanked or NO_REASON

    return Source(root, Ledger(published, yanked), read, reason, catalogue.issues)


def _from_store(store: Store, name: str) -> Source:
    @cache
    def read(tag: ReleaseTag) -> Build:
        return read_build(store, str(tag))

    def reason(tag: ReleaseTag) -> str:
        return withdrawal(store, str(tag)) or NO_REASON

    return Source(name, Ledger.from_tags(store.tags()), read, reason, issues_url(store))


def _refuse_local_files(root: str, builds: Sequence[Build]) -> None:
    if any(wheel.url.startswith("file:") for build in builds for wheel in build.wheels):
        raise UsageError(
            f"The catalogue at {root} links to files on the machine that made it.",
            "Its maintainer must set `publish.site-url` and run `relbot index` again.",
        )


def _on_github(address: str) -> bool:
    server = os.environ.get("GITHUB_SERVER_URL", "").rstrip("/")
    servers = ["https://github.com", "https://www.github.com", *filter(None, [server])]
    # An Enterprise Server has its Pages sites under /pages/.
    return any(re.match(rf"{re.escape(each)}/(?!pages/)[^/]+/[^/]", address) for each in servers)
