"""Refs and files from a real git server."""

import pytest

from relbot.errors import RemoteError
from relbot.upstream import git
from tests.support.gitea import gitea
from tests.support.upstream import Repository

__all__ = ["gitea"]


def test_refs_and_files_come_from_a_real_server(gitea, tmp_path, monkeypatch):
    source = Repository(tmp_path / "pytorch")
    source.add("release/2.9", "orig/release/2.9", "ciflow/1", files={"version.txt": "2.9.0a0"})
    source.git("tag", "--annotate", "--message", "2.9.0", "v2.9.0", "release/2.9")
    url, commit = gitea.create_repository("pytorch", source=source.path), source.commit("release/2.9")
    assert git.read_file(url, commit, "version.txt") == "2.9.0a0"
    assert git.read_file(url, commit, "related_commits") is None
    with pytest.raises(RemoteError):
        git.list_refs(url.replace("pytorch", "gone"), ["refs/tags/v"])
    monkeypatch.setenv("PATH", "")  # no falling back on git
    refs = git.list_refs(url.removesuffix(".git"), ["refs/tags/v", "refs/heads/release/"])
    assert refs == {"refs/heads/release/2.9": commit, "refs/tags/v2.9.0": commit}
