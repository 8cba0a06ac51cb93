import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from relbot.datafiles import DataFiles
from relbot.errors import CheckError
from relbot.machine.rocm import Rocm
from relbot.model.manifest import Manifest
from relbot.recipes.query import Query
from relbot.recipes.registry import Recipes
from relbot.rehearsal import downloader
from relbot.rehearsal.target import RehearsalTarget, choose_target
from relbot.stores.folder import FolderStore
from tests.support.miniature import hip_rocm

CATALOGUE = Recipes(DataFiles())


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_rocm(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("RELBOT_SYSROOT", str(tmp_path_factory.mktemp("machine")))
    monkeypatch.delenv("ROCM_PATH", raising=False)


def test_it_releases_real_gpu_code_installs_it_and_can_be_run_again(relbot, tmp_path, monkeypatch):
    rocm = hip_rocm()
    monkeypatch.setenv("RELBOT_CACHE_DIR", str(tmp_path / "my cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    first = relbot("rehearse", "--store", "my store", "--out", "dist")
    assert first.code == 0, first.err
    assert "This is a rehearsal" in first.err and len((first.out + first.err).splitlines()) < 24
    assert f"torch 2.16.0+rocm{rocm}.gfx906, which squares" in first.out

    store = FolderStore(tmp_path / "my store")
    (tag,) = store.tags()
    manifest = Manifest.load(tmp_path / "dist/manifest.json")
    assert (str(manifest.plan.tag), manifest.plan.rehearsal) == (tag, True)
    not_passed = [c.id for c in manifest.verification.checks if not c.on_gpu and c.outcome != "passed"]
    assert not_passed == ["image-decoding"]
    assert not list(store.path.glob("issues/*"))
    assert not list(tmp_path.rglob("rehearsal-*"))

    assert relbot("publish", "dist", "--store", "real").code == 5
    assert not FolderStore(tmp_path / "real").tags()

    again = relbot("rehearse", "--store", "my store", "--arch", "MI50")
    assert (again.code, store.tags()) == (0, {tag})

    monkeypatch.setattr(downloader, "_SQUARE", [[7.0, 10.0], [15.0, 23.0]])
    index = store.site_url + manifest.plan.key.index_path
    with pytest.raises(CheckError, match="squares"):
        downloader.install_and_compute(index, manifest, Path(sys.executable), tmp_path)


@pytest.mark.slow
def test_git_make_and_a_c_compiler_are_enough(relbot, tmp_path, monkeypatch, no_rocm):
    (tmp_path / "bin").mkdir()
    for tool in ("git", "make", "cc", "as", "ld", "sh", "mkdir"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    outcome = relbot("rehearse")
    assert outcome.code == 0, outcome.err
    assert "this machine has no hipcc" in outcome.err
    assert "torch 2.16.0+cpu" in outcome.out


def test_a_real_store_is_refused_and_left_alone(relbot, tmp_path):
    FolderStore.create(tmp_path / "real")
    before = sorted(tmp_path.rglob("*"))
    outcome = relbot("rehearse", "--store", "real")
    assert (outcome.code, sorted(tmp_path.rglob("*"))) == (2, before)
    assert "store of real builds" in outcome.err


def test_a_used_out_folder_and_an_unknown_gpu_are_refused(relbot, tmp_path):
    (tmp_path / "precious.whl").touch()
    assert "in use" in relbot("rehearse", "--out", ".").err
    assert relbot("rehearse", "--arch", "gfx9066", "--store", "store").code == 2
    assert [path.name for path in tmp_path.iterdir()] == ["precious.whl"]


def test_a_missing_tool_is_named(relbot, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    outcome = relbot("rehearse")
    assert outcome.code == 4
    assert "needs git and make" in outcome.err


def test_a_failed_build_fails_the_rehearsal_and_is_reported(relbot, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for tool in ("git", "make"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    outcome = relbot("rehearse", "--arch", "cpu", "--store", "store")
    assert outcome.code == 4
    assert "passed" not in outcome.out
    assert "compiler" in (tmp_path / "store/issues/1.md").read_text()


@pytest.mark.parametrize(
    ("arch", "why"), [("gfx906", "no hipcc"), ("vulkan", "no vulkan"), ("gfx999", "own recipes"), ("cpu", "")]
)
def test_cpu_stands_in(tmp_path, no_rocm, arch, why):
    target = choose_target([arch], CATALOGUE, tmp_path)
    assert (target.archs, target.rocm, bool(target.why_no_gpu)) == (("cpu",), None, bool(why))
    assert why in target.why_no_gpu


def test_cpu_stands_in_for_a_gpu_that_hipcc_does_not_know(tmp_path):
    if hip_rocm() != "5.2":
        pytest.skip("this hipcc may know gfx1201")
    target = choose_target(["gfx1201"], CATALOGUE, tmp_path)
    assert target.archs == ("cpu",)
    assert "cannot compile for gfx1201" in target.why_no_gpu


def test_nothing_is_downloaded_for_a_gpu_whose_recipe_names_rocblas_kernels(tmp_path):
    target = RehearsalTarget(("gfx1010",), Rocm(tmp_path, "7.2.4"))
    settings = target.settings(CATALOGUE)
    query = Query(target.archs, "2.16.0", "3.12", settings["rocm"])
    assert CATALOGUE.resolve(query).kernels
    recipe = CATALOGUE.resolve(replace(query, drop_rules=settings["drop-rules"]))
    assert (recipe.kernels, recipe.projects["torch"].requires) == (None, ())
    assert recipe.projects["torch"].env["PYTORCH_ROCM_ARCH"] == "gfx1010"
