"""HTTP for the stand-in. Uploads and downloads stream through the disk."""

import hashlib
import json
import mimetypes
import re
import shutil
import threading
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.github_standin.messages import Request
from tests.support.github_standin.state import Asset

_UPLOAD = re.compile(r"/releases/\d+/assets$")


class Server(ThreadingHTTPServer):
    def __init__(self, hub, serves_blobs):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.hub, self.serves_blobs = hub, serves_blobs
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        self.hub.crashes.append(traceback.format_exc())
        super().handle_error(request, client_address)

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def _serve(self):
        hub, address = self.server.hub, urlsplit(self.path)
        host = "blobs" if self.server.serves_blobs else "api" if address.path.startswith("/repos/") else "web"
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, host, unquote(address.path), dict(parse_qsl(address.query)), headers)
        hub.admit(request)
        size = int(headers.get("content-length", 0))
        if request.fault == "stall":
            hub.closing.wait()
            raise ConnectionAbortedError
        if self.command == "POST" and _UPLOAD.search(request.path):
            request.upload = self._receive(hub.new_blob(), size, size <= hub.largest_kept)
        else:
            request.body = self.rfile.read(size)
        reply = hub.answer(request)
        if reply is None:
            raise ConnectionAbortedError
        self._send(reply)

    do_GET = do_HEAD = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def _receive(self, path, size, keep):
        digest, left = hashlib.sha256(), size
        with path.open("wb") as file:
            while left and (chunk := self.rfile.read(min(left, 1 << 20))):
                digest.update(chunk)
                file.write(chunk if keep else b"")
                left -= len(chunk)
        return Asset("", path, 0, None, "starter") if left else Asset("", path, size, digest.hexdigest())

    def _send(self, reply):
        body, kind = reply.body, "application/octet-stream"
        if isinstance(body, dict | list):
            body, kind = json.dumps(body).encode(), "application/json; charset=utf-8"
        elif isinstance(body, Path):
            kind = mimetypes.guess_type(body.name)[0] or kind
        size = body.stat().st_size if isinstance(body, Path) else len(body or b"")
        self.send_response(reply.status)
        for name, value in {"Content-Type": kind, "Content-Length": size, **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD":
            return
        if isinstance(body, Path):
            with body.open("rb") as file:
                shutil.copyfileobj(file, self.wfile)
        else:
            self.wfile.write(body or b"")
