"""Finding the repository and the token. Nothing here makes a request."""

import os
import subprocess

import pytest

from relbot.errors import UsageError
from relbot.stores.github.location import find_token, locate
from relbot.stores.opening import open_store


@pytest.fixture(autouse=True)
def default_server(monkeypatch):
    monkeypatch.delenv("GITHUB_API_URL")


def clone(folder, **remotes):
    subprocess.run(["git", "init", "-q", folder], check=True)
    for name, url in remotes.items():
        subprocess.run(["git", "-C", folder, "remote", "add", name, url], check=True)
    return folder


@pytest.mark.parametrize(
    "remote",
    [
        "https://github.com/Acme/my.wheels",
        "https://x-access-token:secret@github.com/Acme/my.wheels.git/",
        "git@github.com:Acme/my.wheels.git",
        "git@github.com-work:Acme/my.wheels.git",
        "ssh://git@ssh.github.com:443/Acme/my.wheels.git",
    ],
)
def test_the_remote_names_the_repository(tmp_path, remote):
    store = open_store(None, "", clone(tmp_path, fork="https://github.com/other/fork", origin=remote))
    assert (store.url, store.site_url) == (
        "https://github.com/Acme/my.wheels",
        "https://acme.github.io/my.wheels/",
    )


@pytest.mark.parametrize(
    "remote", ["https://example.invalid/a/b", "git@github.example.invalid:a/b", "/srv/a/b", "a/b"]
)
def test_another_forges_remote_is_not_taken_for_github(tmp_path, remote):
    with pytest.raises(UsageError, match="--repo OWNER/NAME"):
        open_store(None, None, clone(tmp_path, origin=remote))


def test_the_option_wins_over_the_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/acme.github.io")
    assert locate(None, tmp_path).site_url == "https://acme.github.io/"
    assert locate("https://github.com/a/b", tmp_path).slug == locate("a/b", tmp_path).slug == "a/b"


@pytest.mark.parametrize("repo", ["a", "a/b/c", "a/..", "../b", "a/b?x", "a b/c"])
def test_a_malformed_repository(tmp_path, repo):
    with pytest.raises(UsageError, match="OWNER/NAME"):
        locate(repo, tmp_path)


def test_an_enterprise_server(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_API_URL", "https://git.example.invalid/api/v3/")
    assert locate("a/b", tmp_path).url == "https://git.example.invalid/a/b"
    monkeypatch.setenv("GITHUB_API_URL", "git.example.invalid")
    with pytest.raises(UsageError, match="GITHUB_API_URL"):
        locate("a/b", tmp_path)


def test_where_the_token_comes_from(tmp_path, monkeypatch):
    gh = tmp_path / "gh"
    gh.write_text('#!/bin/sh\necho "for-$4"\n')
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    location = locate("a/b", tmp_path)
    found = [find_token(location)]
    for name in ("GH_TOKEN", "GITHUB_TOKEN"):
        monkeypatch.setenv(name, f"{name}\n")
        found.append(find_token(location))
    assert found == ["for-github.com", "GH_TOKEN", "GITHUB_TOKEN"]
    monkeypatch.setenv("GITHUB_TOKEN", "two\nlines")
    with pytest.raises(UsageError, match="stray character"):
        find_token(location)
