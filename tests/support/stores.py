"""Fixtures for tests of the stores. Import them into a conftest.py."""

import pytest

from relbot.stores.base import NewRelease
from relbot.stores.folder import FolderStore
from relbot.stores.github import faults
from tests.support.github_standin import GitHubStandIn

TAG = "torch2.10.0-rocm7.2-gfx906-cp312-r1-3fa9c1d2"
WHEEL = "torch-2.10.0+rocm7.2.gfx906-cp312-cp312-linux_x86_64.whl"
FILES = {WHEEL: b"wheel" * 1000, "SHA256SUMS": b"sums"}


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that the GitHub store would have slept."""
    slept = []
    monkeypatch.setattr(faults, "pause", slept.append)
    return slept


@pytest.fixture
def hub(monkeypatch, pauses):
    """The stand-in, with relbot pointed at it. All its traffic must fit GitHub's description."""
    with GitHubStandIn() as hub:
        for name, value in hub.env.items():
            monkeypatch.setenv(name, value)
        yield hub
        assert hub.violations() == []


@pytest.fixture(params=["folder", "github"])
def store(request, tmp_path):
    if request.param == "folder":
        return FolderStore(tmp_path / "store")
    return request.getfixturevalue("hub").store()


def new_release(folder, tag=TAG, files=FILES, **fields):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    defaults = {"title": "A title", "body": "The notes", "prerelease": False, "latest": True}
    return NewRelease(tag=tag, files=tuple(folder / name for name in files), **defaults | fields)
