"""Every failure gets a clear message, and leaves the environment byte for byte as it was."""

import os
import shutil
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from relbot.client.environment.installers import PackageManager
from relbot.commands import install as command
from relbot.datafiles import DataFiles
from relbot.disk import sha256
from relbot.machine.python import describe
from relbot.presentation.site.pipeline import build_site
from relbot.recipes.registry import Recipes
from relbot.stores.folder import FolderStore
from tests.support.downloads import amd_runtime, wheel

LAST_WHEEL = "torchaudio-2.10.0+rocm7.2.gfx1010-py3-none-any.whl"


@pytest.fixture(autouse=True)
def nothing_changes(environment, tmp_path, monkeypatch):
    environment.run("uv pip install torch")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    before = environment.snapshot()
    yield
    assert environment.snapshot() == before
    assert list(scratch.iterdir()) == []


def serve(web):
    url = f"{web.url}/site/"
    build_site(FolderStore(Path("store")), web.root / "site", recipes=Recipes(DataFiles()), site_url=url)
    return url


def test_no_network(publish, install, web):
    publish()
    url = serve(web)
    web.stop()
    assert "no connection" in install("--yes", source=url, code=3).err


def test_no_gpu(publish, install, machine):
    publish()
    shutil.rmtree(machine.root / "sys")
    message = install("--yes", code=2).err
    assert "Found no AMD GPU" in message and "--arch" in message


def test_an_empty_catalogue(publish, install, web):
    assert "has published no builds" in install("--yes", source=serve(web), code=1).err


def test_a_wrong_hash(publish, install):
    other = wheel("torchaudio", "2.10.0+rocm7.2.gfx1010", module="other")[1]
    publish(replace={LAST_WHEEL: other})
    message = install("--yes", installer="pip", code=5).err
    assert "recorded hash is wrong" in message and "was not changed" in message


def test_an_interrupted_download(publish, install, web):
    publish()
    web.cut_off.append(LAST_WHEEL.replace("+", "%2B"))
    assert "was not changed" in install("--yes", source=serve(web), code=3).err


@pytest.mark.parametrize(
    ("installer", "links"),
    [("uv", True), ("uv", False), pytest.param("pip", True, marks=pytest.mark.slow)],
)
def test_ctrl_c_once_the_installer_has_replaced_torch(
    publish, install, environment, monkeypatch, installer, links
):
    def interrupted(*arguments, run=PackageManager.run):
        run(*arguments)
        assert environment.versions["torch"].endswith("gfx1010")
        raise KeyboardInterrupt

    def refuse(*_, **__):
        raise PermissionError

    publish()
    monkeypatch.setattr(PackageManager, "run", interrupted)
    if not links:
        monkeypatch.setattr(os, "link", refuse)
    assert "Interrupted" in install("--yes", installer=installer, code=130).err


def test_pip_fails_halfway_through_unpacking(publish, install):
    name = "torchaudio-2.10.0+rocm7.2.gfx1010"
    manifest = publish()
    path = Path("store/releases", str(manifest.plan.tag))
    with zipfile.ZipFile(path / LAST_WHEEL, "a") as archive:
        archive.writestr(f"{name}.data/nowhere/file", "")
    listed = (path / "manifest.json").read_text()
    (path / "manifest.json").write_text(listed.replace(manifest.wheels[2].sha256, sha256(path / LAST_WHEEL)))
    assert "Unknown scheme key" in install(installer="pip", code=3).err


def test_an_application_that_cannot_be_had_takes_the_release_back_out(publish, install):
    publish()
    assert "There is no file app.txt" in install("-r", "app.txt", code=2).err
    Path("app.txt").write_text("absent-package\n")
    assert "absent-package" in install("-r", "app.txt", code=2).err


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_dependency_that_cannot_be_had_leaves_no_sdk_behind(publish, install, web, installer):
    publish(shipping=amd_runtime(web), requires=["absent-package"])
    assert "absent-package" in install("--yes", installer=installer, code=3).err


def test_somebody_elses_constraint_is_obeyed_and_named(publish, install, tmp_path, monkeypatch):
    (tmp_path / "theirs.txt").write_text("torch<2.9\n")
    monkeypatch.setenv("PIP_CONSTRAINT", "theirs.txt")
    publish()
    message = install("--yes", installer="pip", code=2).err
    assert "torch<2.9" in message and "pip config debug" in message


def test_a_python_outside_any_environment_needs_consent(publish, install, monkeypatch):
    monkeypatch.setattr(command, "describe", lambda python: replace(describe(python), in_venv=False))
    publish()
    assert "not in a virtual environment" in install(code=2).err
