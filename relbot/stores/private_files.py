"""Fetches a release's file with a token, as `net.download` needs for a private repository."""

from pathlib import Path
from urllib.parse import unquote

from relbot.errors import UsageError
from relbot.stores.base import Store
from relbot.stores.opening import open_store


def fetch_from_store(store: Store, url: str, target: Path) -> bool:
    """Saves a file of one of the store's releases. False if `url` is served elsewhere."""
    releases = f"{store.url}/releases/download/"
    if not url.startswith(releases):  # the token is for this repository alone
        return False
    tag, _, name = url.removeprefix(releases).partition("/")
    store.save_asset(unquote(tag), unquote(name), target)
    return True


def fetch_with_token(root: Path, url: str, target: Path) -> bool:
    """Saves a file from the releases of the repository that `root` is a clone of. False if it cannot."""
    try:
        store = open_store(None, None, root)
    except UsageError:  # this is no clone of a GitHub repository
        return False
    return fetch_from_store(store, url, target)
