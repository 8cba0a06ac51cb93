"""A route that is one new file and one row goes from the config to a downloader's environment."""

import json
import re

import pytest

from relbot.rehearsal.miniature import THIS_PYTHON
from relbot.rocm import routes
from relbot.stores.folder import FolderStore
from tests.rocm.toy_route import ToyRoute
from tests.support import miniature
from tests.support.installing import Environment


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setattr(routes, "ROUTES", [*routes.ROUTES, ToyRoute()])
    path = miniature.create_upstream(tmp_path / "upstream").write_repository(tmp_path / "wheels")
    target = {"arch": "gfx906", "python": THIS_PYTHON, "gpu-test": False}
    target |= {"toolchain": "toy", "rocm": miniature.hip_rocm()}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"targets": [target]}))
    monkeypatch.chdir(tmp_path / "wheels")


def test_its_rocm_is_built_with_published_and_installed(relbot, repository, tmp_path):
    folder = tmp_path / "store"
    for command in [("generate",), ("run", "--store", folder, "--work-dir", tmp_path / "work")]:
        outcome = relbot(*command)
        assert outcome.code == 0, outcome.err

    store = FolderStore(folder)
    [runtime], [build] = store.tags("runtime-"), store.tags("torch")
    assert "the toy vendor's ROCm" in store.release(runtime).body
    address = re.search(r"pip install .*?-r (\S+)", store.release(build).body)[1]
    downloader = Environment(tmp_path / "downloader")
    downloader.run(f"python -m pip install -r {address}")
    loaded = downloader.run("""python -c 'import torch; print(open("/proc/self/maps").read())'""")
    assert f"{downloader.site_packages}/toy_rocm/lib/libamdhip64.so" in loaded
