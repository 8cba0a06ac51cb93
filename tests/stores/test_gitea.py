"""The GitHub store against a server that we did not write. Gitea lacks GitHub's API for refs."""

import subprocess

import pytest

from relbot import net
from relbot.stores.opening import open_store
from tests.support.gitea import gitea  # noqa: F401
from tests.support.stores import FILES, TAG, WHEEL, new_release


@pytest.fixture
def repository(gitea, monkeypatch, tmp_path):  # noqa: F811
    """A store found as in a maintainer's clone, by its git remote."""
    url = gitea.create_repository(tmp_path.name)
    subprocess.run(["git", "clone", "-q", url, tmp_path / "clone"], check=True)
    monkeypatch.setenv("GITHUB_API_URL", gitea.api_url)
    monkeypatch.setenv("GITHUB_TOKEN", gitea.token)
    return open_store(None, None, tmp_path / "clone")


def git_tags(store):
    listing = subprocess.check_output(["git", "ls-remote", "--tags", "--refs", f"{store.url}.git"], text=True)
    return [line.partition("refs/tags/")[2] for line in listing.splitlines()]


def test_publishing_makes_the_tag_last_and_serves_the_bytes(repository, tmp_path):
    before = []
    release = repository.publish(
        new_release(
            tmp_path / "a", last_check=lambda: before.append((git_tags(repository), repository.release(TAG)))
        )
    )
    assert before == [([], None)]
    assert git_tags(repository) == [TAG]
    assert release.url == repository.release_url(TAG)
    assert {name: repository.read_asset(TAG, name) for name in release.assets} == FILES
    assert repository.publish(new_release(tmp_path / "b", files={WHEEL: b"other"})) == release
    assert net.read(repository.asset_url(TAG, WHEEL)) == FILES[WHEEL]


def test_an_interrupted_publish_leaves_no_tag(repository, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        repository.publish(new_release(tmp_path / "a", last_check=interrupt))
    assert (git_tags(repository), repository.release(TAG)) == ([], None)


def test_editing_notes_keeps_a_prerelease(repository, tmp_path):
    repository.publish(new_release(tmp_path / "a", prerelease=True))
    repository.edit_notes(TAG, "New title", "New notes")
    edited = repository.release(TAG)
    assert (edited.title, edited.body, edited.prerelease) == ("New title", "New notes", True)
