"""Tokens, retries, rate limits and the cost of reading."""

import subprocess
import sys
import time

import pytest

from relbot import net
from relbot.errors import RemoteError, UsageError
from relbot.model.names import BUILD_WORKFLOW
from relbot.stores.github import faults
from relbot.stores.github.location import Location
from relbot.stores.opening import open_store
from tests.support.github_standin import FAULTS, TOKEN, GitHubStandIn, openapi
from tests.support.github_standin.messages import Reply, Request
from tests.support.stores import FILES, TAG, WHEEL, new_release


def test_an_idle_watch_reads_seven_times_and_never_imports_pygithub(hub):
    script = (
        "import sys; from pathlib import Path; from relbot.stores.opening import open_store\n"
        "store = open_store(None, None, Path())\n"
        "store.tags(), store.issues('a'), store.issues('b'), store.actions.runs(), store.actions.schedule()\n"
        "assert 'github' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(hub.requests) == 7
    assert {request.headers["x-github-api-version"] for request in hub.requests} == {"2022-11-28"}


def test_a_public_repository_is_read_without_a_token_and_assets_cost_no_quota(hub, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    hub.add_release(TAG, FILES)
    assert hub.store().read_asset(TAG, WHEEL) == FILES[WHEEL]
    assert hub.api_requests == []
    assert hub.store().tags() == {TAG}


def test_the_token_goes_to_the_api_and_not_along_redirects(hub):
    hub.private = True
    hub.add_release(TAG, FILES)
    job = hub.add_run(TAG).add_job("build", "failure", log=b"the log")
    assert hub.store().read_asset(TAG, WHEEL) == FILES[WHEEL]
    assert hub.store().actions.job_log(job.id) == b"the log"
    assert {(request.host, request.token) for request in hub.requests} == {
        ("api", TOKEN),
        ("web", ""),
        ("blobs", ""),
    }
    with pytest.raises(net.NotFoundError):
        hub.store().read_asset(TAG, "other")


def test_nothing_is_uploaded_to_another_host(hub, tmp_path):
    with GitHubStandIn() as other:
        hub.uploads_url = other.url
        with pytest.raises(UsageError, match="uploads host"):
            hub.store().publish(new_release(tmp_path))
        assert other.requests == []
    assert hub.releases == []


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        ("https://api.github.com:443/repos/a/b", True),
        ("https://uploads.github.com/repos/a/b", True),
        ("http://api.github.com/", False),
        ("https://api.github.com:8443/", False),
        ("https://github.com/", False),
        ("https://objects.githubusercontent.com/", False),
        ("https://api.github.com.example.invalid/", False),
        ("https://api.github.com@example.invalid/", False),
        ("https://[", False),
    ],
)
def test_which_addresses_may_have_the_token(url, trusted):
    assert Location("https://api.github.com", "https://github.com", "a", "b").may_have_token(url) == trusted


def test_a_netrc_does_not_replace_the_token(hub, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password else\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    hub.store().tags()
    assert hub.requests[0].token == TOKEN


def test_a_renamed_repository_still_works(hub, tmp_path):
    hub.former_names.add("acme/old")
    store = open_store(None, "acme/old", tmp_path)
    store.publish(new_release(tmp_path))
    assert store.tags() == {TAG}
    assert hub.published(TAG).files == FILES


READS = {
    "tags": lambda store: store.tags(),
    "release": lambda store: store.release(TAG),
    "asset": lambda store: store.read_asset(TAG, WHEEL),
    "issues": lambda store: store.issues("relbot"),
    "runs": lambda store: store.actions.runs(),
    "schedule": lambda store: store.actions.schedule(),
}


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("fault", ["401", "404", "drop"])
def test_a_failed_read_is_never_taken_for_nothing(hub, read, fault):
    hub.fail(fault, times=99)
    with pytest.raises(RemoteError) as raised:
        READS[read](hub.store())
    assert raised.value.remedy
    assert not isinstance(raised.value, net.NotFoundError)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_read_gets_over_a_transient_fault(hub, fault):
    hub.add_release(TAG)
    hub.fail(fault, times=2)
    assert hub.store().tags() == {TAG}


def test_an_empty_repository_has_no_tags(hub):
    hub.last_commit = None
    assert hub.store().tags() == frozenset()


@pytest.mark.parametrize(
    ("status", "headers", "message", "waits"),
    [
        (403, {"Retry-After": "17"}, "", [17, 17]),
        (429, {"retry-after": "17", "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1900"}, "", [17, 17]),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1900"}, "", [901, 901]),
        (403, {}, "You have exceeded a secondary rate limit", [60, 120]),
        (429, {}, "", [60, 120]),
        (403, {"X-RateLimit-Remaining": "5", "X-RateLimit-Reset": "1900"}, "Resource not accessible", []),
        (429, {"Retry-After": "99999"}, "", []),
    ],
)
def test_a_rate_limit_is_waited_out_as_github_asks(pauses, monkeypatch, status, headers, message, waits):
    def limited():
        raise faults.refusal("read", status, headers, {"message": message})

    monkeypatch.setattr(time, "time", lambda: 1000)
    with pytest.raises(RemoteError):
        faults.RetryPolicy((1, 1), longest_wait=3700).retry(limited)
    assert pauses == waits


def test_writes_to_hosted_github_are_a_second_apart(hub, pauses, monkeypatch):
    monkeypatch.setattr(Location, "hosted", True)
    store = hub.store()
    for _ in range(2):
        store.open_issue("relbot", "Title", "Body")
    assert pauses[0] == 0
    assert 0 < pauses[1] <= 1


@pytest.mark.parametrize(
    ("method", "path", "query", "body", "reply"),
    [
        ("GET", "/nothing", {}, b"", None),
        ("GET", "/issues", {"label": "x"}, b"", None),
        ("GET", "/issues", {"state": "any"}, b"", None),
        ("POST", "/releases", {}, b'{"tag_name": "a", "make_latest": true}', None),
        ("POST", "/releases", {}, b'{"tag_name": "a", "drafted": true}', None),
        ("POST", f"/actions/workflows/{BUILD_WORKFLOW}/dispatches", {}, b"{}", None),
        ("GET", "/releases/latest", {}, b"", Reply(200, {"id": 1})),
        ("DELETE", "/releases/1", {}, b"", Reply(200)),
    ],
)
def test_the_description_catches_wrong_traffic(method, path, query, body, reply):
    assert openapi.violations(Request(method, "api", f"/repos/a/b{path}", query, {}, body, reply=reply))
