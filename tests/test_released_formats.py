"""What a released relbot stored opens, whole, in this one."""

import json
import shutil

import pytest

from relbot import yamlfile
from relbot.config import loading
from relbot.model.catalogue import Catalogue
from relbot.model.manifest import Failure, Manifest
from relbot.model.markers import FailureMarker, NoticeMarker
from relbot.model.plan import Plan
from relbot.model.receipt import Receipt
from relbot.model.release_markers import yank_reason
from relbot.planning.history import read_history
from relbot.recipes.schema import RecipeFile
from relbot.stores.folder import FolderStore, IssueRecord, ReleaseRecord, StoreRecord
from tests.support.tools import ROOT

RELEASED = ROOT / "tests/data/released/schema-1"
ADDED = RELEASED.with_name("0.2.0")


def kept(stored, opened):
    """`opened`, less the fields that were added since."""
    if isinstance(stored, dict):
        return {name: kept(value, opened[name]) for name, value in stored.items()}
    if isinstance(stored, list):
        return [kept(*pair) for pair in zip(stored, opened, strict=True)]
    return opened


@pytest.mark.parametrize(
    ("model", "pattern"),
    [
        (Manifest, "store/releases/*/manifest.json"),
        (ReleaseRecord, "store/releases/*/.release.json"),
        (IssueRecord, "store/issues/.1.json"),
        (StoreRecord, "store/store.json"),
        (Catalogue, "store/site/catalogue.json"),
        (Receipt, "receipt.json"),
        (Failure, "failure.json"),
        (Manifest, "../0.2.0/manifest.json"),
        (Manifest, "../0.2.0/vulkan-manifest.json"),
        (Catalogue, "../0.2.0/catalogue.json"),
        (Plan, "../0.2.0/plan.json"),
        (Receipt, "../0.2.0/receipt.json"),
        (Failure, "../0.2.0/failure.json"),
    ],
)
def test_no_value_is_lost(model, pattern):
    [path] = RELEASED.glob(pattern)
    stored = json.loads(path.read_bytes())
    assert kept(stored, model.load(path).to_data()) == stored


def test_a_store_keeps_its_releases_yanks_and_markers(tmp_path):
    store = FolderStore(shutil.copytree(RELEASED / "store", tmp_path / "store"))
    history = read_history(store)
    [tag] = history.ledger.yanked
    assert yank_reason(store.release(str(tag)).body) == "Wrong sums"
    assert [(key.torch, failing.marker.attempts) for key, failing in history.failing.items()] == [
        ("2.15.0", 2)
    ]
    assert [NoticeMarker.read(issue.body).id for issue in store.issues("relbot-notice")] == ["rocm-10.0"]


def test_a_config_and_a_recipe_keep_their_meaning(relbot):
    config = RELEASED / "repository/.github/relbot.yml"
    shown = relbot("recipe", "--config", config, "--arch", "gfx900,gfx906", "--torch", "2.8.0", "--json").json
    torch = shown["projects"]["torch"]
    assert (torch["env"]["USE_MINE"], torch["env"]["USE_DISTRIBUTED"], torch["requires"]) == (
        "1",
        "0",
        ["cmake<4"],
    )
    assert "bitsandbytes" in shown["projects"]


@pytest.mark.parametrize(("model", "name"), [(FailureMarker, "failure"), (NoticeMarker, "notice")])
def test_a_marker_keeps_its_added_fields(model, name):
    body = (ADDED / f"{name}-issue.md").read_text()
    stored = json.loads(body[body.index("{") : body.index(" -->")])
    assert kept(stored, model.read(body).to_data()) == stored


def test_the_added_keys_of_a_config_and_a_recipe_keep_their_meaning():
    config = loading.load(ADDED / "repository/.github/relbot.yml").config
    [target] = config.targets
    assert (config.notify, config.build.low_priority, config.publish.keep_previews) == (
        ("acme/builders",),
        True,
        2,
    )
    assert (target.previews, target.paused, target.runtime) == (("3.12",), True, "wheel")
    assert (set(target.torch.split(",")), target.kernels.url) == ({">=2.8", "<2.10"}, "kernels/gfx906.tar.gz")
    recipe = yamlfile.read(ADDED / "repository/recipes/mine.yml").parse(RecipeFile)
    [rule] = recipe.rules
    assert (recipe.recommended.runtime, rule.when.runtime, rule.rank) == ("wheel", ("wheel",), 5)
    assert [(check.id, check.script) for check in rule.gpu_checks] == [("mine", "mine.py")]
