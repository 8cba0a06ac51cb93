"""Reads over HTTP, and downloads files checked by hash. `file:` addresses work too, for folder stores."""

from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests
from requests.adapters import HTTPAdapter, Retry

from relbot import __version__, disk
from relbot.errors import CheckError, RemoteError

TIMEOUT = (10, 60)  # seconds to connect, and between bytes
_CHUNK = 1 << 20

FetchPrivate = Callable[[str, Path], bool]  # saves the file at an address with a token; False if it cannot


class NotFoundError(RemoteError):
    """The server answered, and has no such thing."""


def session() -> requests.Session:
    """Returns a session that retries reads, and never a write."""
    retry = Retry(
        total=2,
        backoff_factor=0.3,
        status_forcelist=(429, 500, 502, 503, 504),
        allowed_methods=("GET", "HEAD"),
        respect_retry_after_header=False,
        raise_on_status=False,
    )
    client = requests.Session()
    client.headers["User-Agent"] = f"relbot/{__version__}"
    for scheme in ("http://", "https://"):
        client.mount(scheme, HTTPAdapter(max_retries=retry))
    return client


def read(url: str, limit: int = 64 << 20) -> bytes:
    content = bytearray()
    for chunk in _chunks(url):
        content += chunk
        if len(content) > limit:
            raise RemoteError(f"{url} is larger than {limit >> 20} MB.", "Check the address.")
    return bytes(content)


def download(
    url: str,
    target: Path,
    sha256: str | None,
    advance: Callable[[int], object] | None = None,
    *,
    fetch_private: FetchPrivate | None = None,
) -> Path:
    """Leaves `target` with exactly the expected bytes, or untouched. `advance` gets each chunk's size.

    Without `sha256` the file is always fetched, and whatever arrives whole is kept.
    A private repository answers its files' addresses with 404, and `fetch_private` is asked then.
    """
    if sha256 and target.is_file() and disk.sha256(target) == sha256:
        return target
    with disk.replacing(target) as partial:
        try:
            _save(url, partial, advance)
        except NotFoundError:
            if not (fetch_private and fetch_private(url, partial)):
                raise
        if sha256 and (found := disk.sha256(partial)) != sha256:
            raise CheckError(
                f"{url} has SHA-256 {found}, not {sha256}.",
                "The download was discarded. If it happens again, the file or its recorded hash is wrong.",
            )
    return target


def _save(url: str, target: Path, advance: Callable[[int], object] | None) -> None:
    with target.open("wb") as file:
        for chunk in _chunks(url):
            file.write(chunk)
            if advance:
                advance(len(chunk))


def _chunks(url: str) -> Iterator[bytes]:
    try:
        if url.startswith("file:"):
            with Path(url2pathname(urlsplit(url).path)).open("rb") as file:
                yield from iter(lambda: file.read(_CHUNK), b"")
            return
        with session() as client, client.get(url, stream=True, timeout=TIMEOUT) as response:
            if response.status_code == 404:
                raise FileNotFoundError(url)
            response.raise_for_status()
            yield from response.iter_content(_CHUNK)
    except FileNotFoundError as problem:
        raise NotFoundError(f"There is nothing at {url}.", "Check the address.") from problem
    except OSError as problem:  # requests' errors are OSErrors
        raise unreachable(url, problem) from problem


def unreachable(url: str, problem: OSError) -> RemoteError:
    if isinstance(problem, requests.HTTPError) and problem.response is not None:
        reason = f"the server answered {problem.response.status_code}"
    elif isinstance(problem, requests.Timeout):
        reason = "no answer in time"
    elif isinstance(problem, requests.exceptions.SSLError):
        reason = "its certificate was not accepted"
    elif isinstance(problem, requests.exceptions.ChunkedEncodingError):
        reason = "the transfer was interrupted"
    elif isinstance(problem, requests.ConnectionError):
        reason = "no connection"
    else:
        reason = str(problem)
    return RemoteError(f"Cannot read {url}: {reason}.", "Check the address and the network, then try again.")
