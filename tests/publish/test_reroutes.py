"""A runner sends the names of reroutes. Their code is relbot's own, and no wrong result is published."""

import zipfile
from pathlib import Path

import pytest

from relbot.model.packages import Package
from relbot.model.reroutes import Reroute
from tests.publish.builds import edit_manifest, make_dist
from tests.support.downloads import ON_A_CARD, WITHOUT_A_CARD

DIST = Path("dist")
MEASURED = Reroute(operator="silu", remedy="wider-type", dtypes=["float16"], origin="gate")
REPORTED = Reroute(operator="topk", remedy="cpu", reason="It drops values.")
PLAN = {"advice": {"reroutes": [REPORTED], "known_failures": {"rnn": "It fails."}}}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(relbot):
    result = relbot("publish", DIST, "--store", "store")
    assert result.code == 5
    return result.err


def test_measured_reroutes_are_published_in_front_of_the_recipes(relbot):
    manifest = make_dist(DIST, plan=PLAN, reroutes=[MEASURED])
    assert manifest.reroutes == (MEASURED, REPORTED)
    assert relbot("publish", DIST, "--store", "store").code == 0
    assert list(Path("store").rglob(manifest.with_role("settings")[0].name))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda reroutes: reroutes.pop(), "its reroutes are not"),
        (lambda reroutes: reroutes[0].update(reason="Visit example.org."), "its reroutes are not"),
        (lambda reroutes: reroutes[0].update(operator="gelu"), "with other files"),
        (lambda reroutes: reroutes.pop(0), "with other files"),
    ],
)
def test_a_manifest_must_list_just_what_the_plan_and_the_wheel_have(relbot, change, words):
    make_dist(DIST, plan=PLAN, reroutes=[MEASURED])
    edit_manifest(DIST, lambda manifest: change(manifest["reroutes"]))
    assert words in refusal(relbot)


def test_the_code_in_the_settings_wheel_is_compared_byte_for_byte(relbot):
    path = DIST / make_dist(DIST, plan=PLAN).with_role("settings")[0].name
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name).replace(b"1024", b"2048") for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    edit_manifest(DIST, lambda data: data["packages"][-1].update(Package.of(path, "settings").to_data()))
    assert "relbot_settings/decompositions.py is not what" in refusal(relbot)


@pytest.mark.parametrize(
    ("results", "words"),
    [
        ({"operators": [{"name": "silu", "dtype": "float16", "state": "wrong"}]}, "silu in float16"),
        ({"operators": [{"name": "mm", "dtype": "float32", "state": "error"}]}, "mm in float32"),
        ({"checks": [ON_A_CARD.checks[2].to_data() | {"wrong": True}]}, "rnn: "),
    ],
)
def test_a_wrong_result_is_never_published(relbot, results, words):
    make_dist(DIST, plan=PLAN, verification=ON_A_CARD.to_data() | results)
    assert words in refusal(relbot)


def test_a_build_whose_recipe_demands_a_gpu_test_is_not_published_without_one(relbot):
    make_dist(
        DIST, plan={"advice": {"needs_gpu_test": "Its rocBLAS may be wrong."}}, verification=WITHOUT_A_CARD
    )
    assert "only after a test on its GPU. Its rocBLAS may be wrong." in refusal(relbot)
