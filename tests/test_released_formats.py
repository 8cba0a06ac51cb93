"""What a released relbot stored opens, whole, in this one."""

import json
import shutil

import pytest

from relbot import yamlfile
from relbot.config import loading
from relbot.errors import UsageError
from relbot.model.catalogue import Catalogue
from relbot.model.manifest import Failure, Manifest
from relbot.model.markers import FailureMarker, NoticeMarker
from relbot.model.plan import Plan
from relbot.model.receipt import Receipt
from relbot.model.release_markers import yank_reason
from relbot.model.runtime import RuntimeRelease
from relbot.planning.history import read_history
from relbot.presentation.site.operator_tables import OperatorTables
from relbot.recipes.schema import RecipeFile
from relbot.rocm import routes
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
        (ReleaseRecord, "store/releases/*/.release.json"),
        (IssueRecord, "store/issues/.1.json"),
        (StoreRecord, "store/store.json"),
        (Receipt, "receipt.json"),
        (Failure, "failure.json"),
        (Receipt, "../0.2.0/receipt.json"),
        (Failure, "../0.2.0/failure.json"),
        (Manifest, "../0.3.0/store/releases/torch2.10*/manifest.json"),
        (Manifest, "../0.3.0/store/releases/torch2.16*/manifest.json"),
        (RuntimeRelease, "../0.3.0/store/releases/runtime-*/runtime.json"),
        (Catalogue, "../0.3.0/store/site/catalogue.json"),
        (OperatorTables, "../0.3.0/store/site/operators.json"),
    ],
)
def test_no_value_is_lost(model, pattern):
    [path] = RELEASED.glob(pattern)
    stored = json.loads(path.read_bytes())
    assert kept(stored, model.load(path).to_data()) == stored


def assert_plan_is_whole(stored, plan):
    opened = plan.to_data()
    toolchain = dict(stored["toolchain"])
    in_container = plan.toolchain.image is not None
    terms = routes.named(plan.toolchain.route).recipe_terms(in_container=in_container)
    kind, runtime = toolchain.pop("kind"), toolchain.pop("runtime", "system")
    assert terms == (kind, "sdk" if kind == "pip" else runtime)
    if reused := stored.get("reused_runtime"):
        assert_runtime_is_whole(reused, plan.reused_runtime)
    for project in opened["projects"]:
        project["given"] = project["prebuilt"]
    rest = stored | {"schema": 2, "toolchain": toolchain, "reused_runtime": opened["reused_runtime"]}
    assert kept(rest, opened) == rest


def assert_runtime_is_whole(stored, runtime):
    assert (runtime.rocm, runtime.tag) == (stored["rocm"], stored["tag"])
    for name, packages in (("packages", runtime.installed), ("for_rebuilds", runtime.devel)):
        assert kept(stored[name], [package.to_data() for package in packages]) == stored[name]


def samples(name):
    found = sorted(RELEASED.parent.rglob(name))
    old = [path for path in found if json.loads(path.read_bytes())["schema"] == 1]
    return pytest.mark.parametrize("path", old, ids=lambda path: str(path.relative_to(RELEASED.parent)))


@samples("*plan.json")
def test_a_plan_of_schema_1_is_whole(path):
    assert_plan_is_whole(json.loads(path.read_bytes()), Plan.load(path))


@samples("runtime.json")
def test_a_runtime_of_schema_1_is_whole(path):
    stored, opened = json.loads(path.read_bytes()), RuntimeRelease.load(path)
    assert list(opened.gpus) == stored["gpus"]
    assert_runtime_is_whole(stored["runtime"], opened.runtime)


@samples("*manifest.json")
def test_a_manifest_of_schema_1_is_whole(path):
    stored, manifest = json.loads(path.read_bytes()), Manifest.load(path)
    assert_plan_is_whole(stored.pop("plan"), manifest.plan)
    if runtime := stored.pop("runtime", None):
        assert_runtime_is_whole(runtime, manifest.runtime)
    files = {file.name: file.to_data() for file in (*manifest.own_files, *manifest.attachments)}
    for file in stored.pop("artifacts") + stored.pop("support", []):
        facts = {name: value for name, value in file.items() if value and name != "kind"}
        assert kept(facts, files.pop(file["name"])) == facts
    assert files == {}
    assert kept(stored, manifest.to_data()) == stored | {"schema": 2}
    assert Manifest.from_json(manifest.to_json(), "") == manifest


@samples("catalogue.json")
def test_a_catalogue_of_schema_1_is_whole(path):
    stored, catalogue = json.loads(path.read_bytes()), Catalogue.load(path)
    for old, build in zip(stored.pop("builds"), catalogue.builds, strict=True):
        runtime, sdk = old.pop("runtime", None) or {}, old.pop("sdk", None) or {}
        assert build.shipped_rocm == (runtime.get("rocm") or sdk.get("version"))
        listed = [
            *old.pop("wheels"),
            *old.pop("support", []),
            old.pop("kernels"),
            old.pop("given_torch", None),
        ]
        listed += [*runtime.get("packages", []), *runtime.get("for_rebuilds", [])]
        files = {file.name: file.to_data() for file in build.packages}
        files |= {
            file.name: file.to_data() | {"url": build.asset_url(file.name)} for file in build.attachments
        }
        for file in filter(None, listed):
            assert kept(file, files.pop(file["name"])) == file
        assert files == {}
        assert kept(old, build.to_data()) == old
    assert kept(stored, catalogue.to_data()) == stored | {"schema": 2}


@pytest.mark.parametrize("damage", [{"plan": []}, {"artifacts": [{}]}, {"support": 1}, {"runtime": "x"}])
def test_a_damaged_manifest_of_schema_1_is_called_so(damage):
    stored = json.loads((ADDED / "manifest.json").read_bytes())
    with pytest.raises(UsageError, match="is not a relbot manifest"):
        Manifest.from_json(json.dumps(stored | damage), "It")


def test_a_store_keeps_its_releases_yanks_and_markers(tmp_path):
    store = FolderStore(shutil.copytree(RELEASED / "store", tmp_path / "store"))
    history = read_history(store)
    [tag] = history.ledger.yanked
    assert yank_reason(store.release(str(tag)).body) == "Wrong sums"
    assert [(key.torch, failing.marker.attempts) for key, failing in history.failing.items()] == [
        ("2.15.0", 2)
    ]
    assert [NoticeMarker.read(issue.body).id for issue in store.issues("relbot-notice")] == ["rocm-10.0"]


def test_a_store_of_0_2_0_is_indexed_with_every_package_of_its_releases(relbot, tmp_path):
    store = shutil.copytree(ADDED / "store", tmp_path / "store")
    assert relbot("index", "--store", store).code == 0
    catalogue = Catalogue.load(store / "site/catalogue.json")
    roles = {build.key.arch: {package.role for package in build.packages} for build in catalogue.builds}
    assert roles["gfx900"] == {"main", "settings", "kernels"}
    assert roles["gfx906"] >= {"main", "settings", "rocm"}
    assert all(build.installs_in_one_line for build in catalogue.builds)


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
    assert (recipe.recommended[0].runtime, rule.when.runtime, rule.rank) == ("wheel", ("wheel",), 5)
    assert [(check.id, check.script) for check in rule.gpu_checks] == [("mine", "mine.py")]


def test_a_recipes_reroutes_and_refusals_keep_their_meaning(relbot, monkeypatch, tmp_path):
    monkeypatch.chdir(shutil.copytree(RELEASED.with_name("0.3.0") / "repository", tmp_path / "wheels"))
    assert relbot("init", "--arch", "gfx906", "--python", "3.12").code == 0
    shown = relbot("recipe", "--arch", "gfx906", "--torch", "2.16.0", "--json").json
    remedies = {one["operator"]: (one["remedy"], one["dtypes"]) for one in shown["reroutes"]}
    assert remedies["native_group_norm_backward"] == ("wider-type", ["float16"])
    assert [one["operator"] for one in shown["refused"]] == ["median"]
