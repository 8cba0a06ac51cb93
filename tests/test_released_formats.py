"""What a released relbot stored opens, whole, in this one."""

import json
import shutil

import pytest

from relbot.model.catalogue import Catalogue
from relbot.model.manifest import Failure, Manifest
from relbot.model.markers import NoticeMarker
from relbot.model.receipt import Receipt
from relbot.model.yank import yank_reason
from relbot.planning.history import read_history
from relbot.stores.folder import FolderStore, IssueRecord, ReleaseRecord, StoreRecord
from tests.support.tools import ROOT

RELEASED = ROOT / "tests/data/released/schema-1"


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
