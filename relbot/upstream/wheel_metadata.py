"""Reads a remote wheel's METADATA without downloading the wheel."""

import io
import re
import zipfile
import zlib
from typing import TYPE_CHECKING

import requests
from packaging.requirements import Requirement

from relbot import net, wheelfile
from relbot.errors import RemoteError
from relbot.model.names import TORCH
from relbot.upstream import cache
from relbot.zips import open_zip

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_METADATA_LIMIT = 4 << 20
_WHOLE_WHEEL_LIMIT = 64 << 20


def requirements(wheel_url: str) -> tuple[str | None, str]:
    """Returns the wheel's specifiers for torch (None if it declares none) and for Python."""
    torch, python = cache.remember(("requirements", wheel_url), lambda: _requirements(wheel_url))
    return torch, python


def _requirements(wheel_url: str) -> tuple[str | None, str]:
    try:
        fields = wheelfile.parse_metadata(_metadata(wheel_url).decode(errors="replace"))
        needs = [Requirement(line) for line in fields.get("requires_dist", [])]
    except (zipfile.BadZipFile, zlib.error, StopIteration, ValueError) as problem:
        raise RemoteError(f"{wheel_url} has no readable METADATA.", "Check the package index.") from problem
    except OSError as problem:
        raise net.unreachable(wheel_url, problem) from problem
    torch = next((need for need in needs if need.name == TORCH and "extra" not in str(need.marker)), None)
    return str(torch.specifier) if torch and torch.specifier else None, fields.get("requires_python", "")


def _metadata(wheel_url: str) -> bytes:
    try:
        sidecar = net.read(f"{wheel_url}.metadata", _METADATA_LIMIT)
        if sidecar.startswith(b"Metadata-Version"):
            return sidecar
    except RemoteError:
        pass  # many mirrors serve no sidecars
    with net.session() as client, open_zip(_open(client, wheel_url)) as wheel:
        name = next(name for name in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
        with wheel.open(name) as file:
            return file.read(_METADATA_LIMIT)


def _open(client: requests.Session, url: str) -> "io.BufferedReader[_RemoteFile] | io.BytesIO":
    if not url.startswith("file:"):
        with client.get(url, headers={"Range": "bytes=0-0"}, stream=True, timeout=net.TIMEOUT) as reply:
            reply.raise_for_status()
            if reply.status_code == 206:
                size = int(reply.headers.get("Content-Range", "").rpartition("/")[2])
                return io.BufferedReader(_RemoteFile(client, url, size), 1 << 16)
    return io.BytesIO(net.read(url, _WHOLE_WHEEL_LIMIT))


class _RemoteFile(io.RawIOBase):
    def __init__(self, client: requests.Session, url: str, size: int) -> None:
        self._client, self._url, self._size, self._position = client, url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        end = min(self._position + len(view), self._size)
        if end <= self._position:
            return 0
        wanted = {"Range": f"bytes={self._position}-{end - 1}"}
        reply = self._client.get(self._url, headers=wanted, timeout=net.TIMEOUT)
        reply.raise_for_status()
        view[: len(reply.content)] = reply.content
        self._position += len(reply.content)
        return len(reply.content)
