"""Mirrors and checkouts, with real git."""

import os
import shutil
import signal
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from relbot.building import environment
from relbot.building.sources import mirrors
from relbot.building.sources.checkout import check_out, resolve_url
from relbot.errors import BuildError, RemoteError
from relbot.model.plan import GitSource
from relbot.rehearsal import history
from tests.building.bench import write


@pytest.fixture
def store(bench):
    return mirrors.Mirrors(bench.root / "mirrors", environment.inherited())


def repository(bench, name, files, *submodules):
    folder = bench.root / name
    history.start(folder)
    write(folder, files)
    for submodule in submodules:
        history.add_submodule(folder, f"third party/{submodule.name}", submodule)
    history.commit(folder, "Work")
    return folder


def head(folder):
    return history.git(folder, "rev-parse", "HEAD")


@pytest.fixture
def served(bench):
    """The bench's folder, by git's oldest protocol, which can fetch neither one commit nor shallowly."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            server.tokens.add(token := self.headers["Authorization"])
            if refusal := server.refuse(token):
                self.send_error(refusal)
            elif server.outages:
                server.outages -= 1
                self.send_error(503)
            else:
                super().do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=bench.root)) as server:
        server.outages, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        server.tokens, server.refuse = set(), lambda token: None
        threading.Thread(target=partial(server.serve_forever, 0.05), daemon=True).start()
        yield server
        server.shutdown()


def test_nested_submodules_are_pinned_and_then_need_no_upstream(bench, store):
    leaf = repository(bench, "leaf", {"leaf.h": "pinned"})
    top = repository(bench, "top", {"top.c": ""}, repository(bench, "middle", {}, leaf))
    repository(bench, "leaf", {"leaf.h": "later"})
    commit = head(top)
    assert len(check_out(store, str(top), commit, bench.root / "first")) == 3

    for name in ("leaf", "middle", "top"):
        shutil.rmtree(bench.root / name)
    tree = bench.root / "second"
    check_out(store, str(top), commit, tree)
    assert (tree / "third party/middle/third party/leaf/leaf.h").read_text() == "pinned"
    assert head(tree) == commit and history.git(tree, "status", "--porcelain") == ""


def test_a_second_commit_fetches_only_what_is_new(bench, store):
    top = repository(bench, "top", {"big": os.urandom(200_000).hex()})
    mirror = store.fetch(str(top), head(top))
    before = set(mirror.glob("objects/pack/*.pack"))
    write(mirror, {"shallow.lock": "left by a killed git"})
    store.fetch(str(top), head(repository(bench, "top", {"small": "new"})))
    (pack,) = set(mirror.glob("objects/pack/*.pack")) - before
    assert pack.stat().st_size < 2_000


def test_an_outage_is_sat_out_for_a_while(bench, store, served, monkeypatch):
    monkeypatch.setattr(mirrors, "PAUSES", (0, 0))
    top = repository(bench, "top", {"file": "there"})
    history.git(top, "update-server-info")
    url = served.url.replace("://", "://me:hunter2@") + "/top/.git"
    served.outages = 100
    with pytest.raises(RemoteError, match="503"):
        store.fetch(url, head(top))
    served.outages = 2
    check_out(store, url, head(top), bench.root / "tree")
    assert (bench.root / "tree/file").read_text() == "there"
    assert not any(
        b"hunter2" in path.read_bytes() for path in bench.root.glob("mirrors/*/*") if path.is_file()
    )


@pytest.mark.parametrize("refusal", [401, 429])
def test_a_throttle_is_named_and_the_jobs_token_gets_past_it(bench, store, served, monkeypatch, refusal):
    monkeypatch.setattr(mirrors, "PAUSES", ())
    top = repository(bench, "top", {})
    history.git(top, "update-server-info")
    served.refuse = lambda token: None if token else refusal
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    monkeypatch.setenv("GITHUB_SERVER_URL", "http://127.0.0.1:9")
    with pytest.raises(RemoteError, match="throttles anonymous fetches"):
        store.fetch(f"{served.url}/top/.git", head(top))
    assert served.tokens == {None}

    monkeypatch.setenv("GITHUB_SERVER_URL", served.url)
    mirror = store.fetch(f"{served.url}/top/.git", head(top))
    assert "extraheader" not in (mirror / "config").read_text().lower()

    shutil.rmtree(mirror)
    served.refuse = lambda token: 401 if token else None  # the token has expired
    store.fetch(f"{served.url}/top/.git", head(top))


@pytest.mark.parametrize("new_commit", [False, True])
@pytest.mark.parametrize("damaged", ["objects/pack/*.pack", "objects/pack/*.idx", "refs/relbot/*", "HEAD"])
def test_a_damaged_mirror_is_fetched_again(bench, store, damaged, new_commit):
    top = repository(bench, "top", {"file": "there"})
    (victim,) = store.fetch(str(top), head(top)).glob(damaged)
    victim.unlink()
    victim.touch()
    if new_commit:
        repository(bench, "top", {"other": ""})
    check_out(store, str(top), head(top), bench.root / "tree")
    assert (bench.root / "tree/file").read_text() == "there"


def test_ctrl_c_during_a_stalled_fetch_ends_git(bench):
    with socket.create_server(("127.0.0.1", 0)) as stalled:
        stalled.settimeout(120)
        top = repository(bench, "top", {}, repository(bench, "leaf", {}))
        url = f"http://127.0.0.1:{stalled.getsockname()[1]}/leaf"
        repository(bench, "top", {".gitmodules": (top / ".gitmodules").read_text().replace("../leaf", url)})
        build = bench.start(
            bench.plan(bench.project("torch", GitSource(url=str(top), ref="main", commit=head(top))))
        )
        with stalled.accept()[0] as connection:
            build.send_signal(signal.SIGTERM)
            build.communicate(timeout=60)
            connection.settimeout(20)
            while connection.recv(4096):  # until git's end closes
                pass
    assert build.returncode == 130


def test_a_commit_that_is_gone_is_named(bench, store):
    with pytest.raises(BuildError, match="has no commit 1111"):
        store.fetch(str(repository(bench, "top", {})), "1" * 40)


def test_a_remote_repository_cannot_take_in_a_local_one(bench, store, served):
    private = repository(bench, "private", {})
    top = repository(bench, "top", {}, private)
    declared = (top / ".gitmodules").read_text().replace("../private", str(private))
    history.git(repository(bench, "top", {".gitmodules": declared}), "update-server-info")
    with pytest.raises(BuildError, match="names a path on this machine"):
        check_out(store, f"{served.url}/top/.git", head(top), bench.root / "tree")


@pytest.mark.parametrize(
    ("parent", "url", "expected"),
    [
        ("https://example.org/a/b.git/", "../c.git", "https://example.org/a/c.git"),
        ("https://example.org/a/b", "../../d/c", "https://example.org/d/c"),
        ("git@example.org:a/b", "../../d/c", "git@example.org:d/c"),
        ("/srv/git/b", "./c", "/srv/git/b/c"),
        ("/srv/git/b", "https://example.org/c", "https://example.org/c"),
    ],
)
def test_relative_addresses(parent, url, expected):
    assert resolve_url(parent, url) == expected
