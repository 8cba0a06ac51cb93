from textwrap import dedent

import pytest

from relbot.datafiles import DataFiles
from relbot.recipes.query import Query
from relbot.recipes.registry import Recipes


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """Away from this repository's own config."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return path

    return write_file


@pytest.fixture
def resolve(tmp_path):
    """Resolves with whatever the test has written to recipes/, patches/ and files/."""

    def resolve_recipe(arch="gfx906", torch="2.10.0", rocm="7.2", python="3.12", **more):
        if more.get("toolchain") == "pip":
            more["runtime"] = "sdk"
        return Recipes(DataFiles(tmp_path)).resolve(Query(arch.split(","), torch, python, rocm, **more))

    return resolve_recipe
