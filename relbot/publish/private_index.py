"""Copies a release's wheels to a private index. twine's --skip-existing works only on PyPI itself."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from relbot import console, disk, net, text
from relbot.errors import CheckError, RemoteError, UsageError
from relbot.model.packages import Package
from relbot.publish.wheels import twine
from relbot.stores.base import Store
from relbot.stores.builds import read_build

_LOGIN = ("TWINE_USERNAME", "TWINE_PASSWORD")
_UPLOAD_SECONDS = 3600  # twine itself would wait for ever
# Where servers list a project's files, below their upload address; the second is devpi's.
_LISTINGS = ("simple", "+simple")
_DUPLICATE = re.compile(r"HTTPError: 409\b|already exists?\b|already been taken", re.IGNORECASE)


def check_settings(url: str) -> tuple[str, str]:
    """Returns the user's name and password for a usable address."""
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or "@" in address.netloc:
        raise UsageError(
            "publish.private-index must be an http or https address with no login in it.",
            f"Give the index's upload address, and the login in {' and '.join(_LOGIN)}.",
        )
    username, password = (os.environ.get(name, "") for name in _LOGIN)
    if not (username and password):
        raise UsageError(
            f"There is no login for the private index {url}.",
            f"Set {' and '.join(_LOGIN)}; on GitHub, as the repository's secrets.",
        )
    return username, password


def catch_up(store: Store, tag: str, url: str, folders: Sequence[Path] = ()) -> None:
    """Uploads those wheels of a published release that the index lacks.

    Each is taken from `folders` if it is there with the published bytes, and else from the release.
    """
    login, build = check_settings(url), read_build(store, tag)
    # What torch requires goes first. AMD's own packages stay with AMD's index.
    own = [package for package in build.with_role("rocm", "settings", "kernels") if package.is_own]
    for wheel in [*own, *build.with_role("main", "extra")]:
        if not _is_there(url, wheel, login):
            with tempfile.TemporaryDirectory(prefix="relbot-index-") as scratch:
                _send(
                    url,
                    _at_hand(wheel, folders)
                    or _fetched(wheel, store, wheel.release if wheel.is_rocm else tag, Path(scratch)),
                )


def _at_hand(wheel: Package, folders: Sequence[Path]) -> Path | None:
    paths = (folder / wheel.name for folder in folders)
    return next((path for path in paths if path.is_file() and disk.sha256(path) == wheel.sha256), None)


def _fetched(wheel: Package, store: Store, tag: str, folder: Path) -> Path:
    store.save_asset(tag, wheel.name, folder / wheel.name)
    if path := _at_hand(wheel, [folder]):
        return path
    raise CheckError(f"{wheel.name} of {tag} is not the file in its manifest.", "Restore the release's file.")


def _is_there(url: str, wheel: Package, login: tuple[str, str]) -> bool:
    """Whether the index lists the wheel.

    Looking first saves sending gigabytes again, and some servers would overwrite the file.
    """
    import requests
    from pypi_simple import ProjectPage, UnsupportedContentTypeError

    project = canonicalize_name(wheel.project)
    for listing in _LISTINGS:
        address = f"{url.rstrip('/')}/{listing}/{project}/"
        try:
            with net.session() as session:
                # Servers redirect to the public index for a name that they do not hold.
                auth = requests.auth.HTTPBasicAuth(login[0].encode(), login[1].encode())
                reply = session.get(address, auth=auth, allow_redirects=False, timeout=net.TIMEOUT)
            files = ProjectPage.from_response(reply, project).packages if reply.status_code == 200 else []
        except requests.RequestException as problem:
            raise net.unreachable(address, problem) from problem
        except (UnsupportedContentTypeError, ValueError):
            continue
        if held := next((file for file in files if file.filename == wheel.name), None):
            if held.digests.get("sha256", wheel.sha256) != wheel.sha256:
                raise CheckError(
                    f"{url} holds {wheel.name} with other bytes, and keeps it.",
                    "Delete it there, or build again with --rebuild, which gives the wheels new versions.",
                )
            console.log(f"{url} has {wheel.name} already.")
            return True
    return False


def _send(url: str, path: Path) -> None:
    console.log(f"Uploading {path.name} to {url}")
    options = ["--non-interactive", "--disable-progress-bar", "--verbose", "--repository-url", url]
    result = twine(["upload", *options, path.absolute()], os.environ, _UPLOAD_SECONDS)
    said = text.plain(result.stdout + result.stderr).strip()
    if result.ok:
        return
    if _DUPLICATE.search(said):  # --verbose adds the server's own words
        console.warn(f"{url} has a file named {path.name}, but does not list it, so its bytes are unchecked.")
        return
    reason = "it took too long" if result.timed_out else text.one_line(" ".join(said.splitlines()[-2:]))
    raise RemoteError(
        f"Cannot upload {path.name} to {url}: {text.shorten(reason, 400)}",
        f"Check publish.private-index, {' and '.join(_LOGIN)} and the server's size limit. Publish again.",
    )
