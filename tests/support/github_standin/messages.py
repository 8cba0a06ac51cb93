"""Requests, replies and routes."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode

from tests.support.github_standin.state import Asset


@dataclass
class Reply:
    status: int
    body: dict | list | bytes | Path | None = None
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Request:
    method: str
    host: str  # "api", "web" for pages and download links, or "blobs", the other host that both redirect to
    path: str
    query: dict[str, str]
    headers: dict[str, str]  # names in lower case
    body: bytes = b""
    upload: Asset | None = None
    fault: str | None = None
    reply: Reply | None = None

    @property
    def json(self):
        return json.loads(self.body) if self.body else None

    @property
    def token(self):
        return self.headers.get("authorization", "").partition(" ")[2]

    def __repr__(self):
        return f"<{self.method} {self.path} {self.fault or (self.reply and self.reply.status)}>"


class RefusalError(Exception):
    def __init__(self, status, message, /, **error):
        body = {
            "message": message,
            "documentation_url": "https://docs.github.com/rest",
            "status": str(status),
        }
        self.reply = Reply(status, body | ({"errors": [error]} if error else {}))


def invalid(resource, field, code="custom", **more):
    return RefusalError(422, "Validation Failed", resource=resource, code=code, field=field, **more)


def one(candidates):
    for candidate in candidates:
        return candidate
    raise RefusalError(404, "Not Found")


def paged(hub, request, items, show, key=None):
    size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
    shown = [show(item) for item in items[(page - 1) * size : page * size]]
    following = f"{hub.url}{request.path}?{urlencode({**request.query, 'page': page + 1})}"
    headers = {"Link": f'<{following}>; rel="next"'} if page * size < len(items) else {}
    return Reply(200, {"total_count": len(items), key: shown} if key else shown, headers)


class Routes(list):
    """Handlers by method and by the path after /repos/OWNER/NAME."""

    def __call__(self, method, pattern):
        def register(handler):
            self.append((method, re.compile(pattern), handler))
            return handler

        return register
