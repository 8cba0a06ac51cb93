"""A real package index on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.downloads import wheel
from tests.support.tools import ROOT

# The public package index's own metadata for torch, torchvision and torchaudio, read on 2026-12-25.
RELEASES = json.loads((ROOT / "tests/data/pypi-metadata.json").read_text())


class Index:
    """A package index on loopback. Like many mirrors, it serves ranges but no metadata sidecars."""

    def __init__(self, *, sidecars=False, ranges=True):
        self.files, self.links, self.requests, self.down = {}, {}, [], False
        self.sidecars, self.ranges = sidecars, ranges
        self.missing = 404  # a bucket answers 403

    def add(self, project, version, *requires, tag="py3-none-any", yanked=False):
        name, content, metadata = wheel(project, version, *requires, tag=tag)
        if self.sidecars:
            self.files[f"/files/{name}.metadata"] = metadata
        self.add_file(project, name, content, yanked=yanked)

    def address_of(self, name):
        return self.url.replace("/simple/", f"/files/{name}")

    def add_file(self, project, name, content, *, yanked=False):
        self.links.setdefault("/simple/", []).append(f'<a href="{project}/">{project}</a>')
        self.files[f"/files/{name}"] = content
        mark = " data-yanked" if yanked else ""
        link = f'<a href="/files/{name}"{mark}>{name}</a>'
        self.links.setdefault(f"/simple/{project}/", []).append(link)

    def page(self, project):
        return "".join(self.links.get(f"/simple/{project}/", ()))

    def add_real_releases(self):
        for project, releases in RELEASES.items():
            for version, about in releases.items():
                for tag in about["linux_tags"]:
                    self.add(project, version, *about.get("requires_dist", ()), tag=f"{tag}-linux_x86_64")

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _IndexHandler)
        self._server.index = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/simple/"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _IndexHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server.index
        index.requests.append(self.path)
        content = (
            "".join(index.links[self.path]).encode()
            if self.path in index.links
            else index.files.get(self.path)
        )
        if index.down or content is None:
            self.send_error(403 if index.down else index.missing)
            return
        if index.ranges and (wanted := self.headers["Range"]):
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(content)}")
            content = content[first : last + 1]
        else:
            self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
