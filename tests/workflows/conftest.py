import subprocess
import sys

import pytest

from tests.support.tools import ROOT


def pytest_collection_modifyitems(items):
    """Starts the longest test first, so that the other cores have work until it ends."""
    items.sort(key=lambda item: item.path.name != "test_stock_config.py")


@pytest.fixture
def root(tmp_path, monkeypatch):
    """An empty repository, as the current folder."""
    folder = tmp_path / "wheels"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """relbot's own wheel, built from the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT], check=True
    )
    (built,) = folder.glob("*.whl")
    return built
