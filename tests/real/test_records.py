"""What the real run left behind stays readable, and its override stays valid."""

from pathlib import Path

import pytest

from relbot.client.explain.explanation import explain
from relbot.model.manifest import Manifest
from tests.support.tools import ROOT

HERE = Path(__file__).parent
OVERRIDE = ROOT / "tools/real_build"
MANIFEST = OVERRIDE / "gfx906-manifest.json"


def test_the_override_still_gives_the_recipe_that_was_built(relbot, monkeypatch):
    monkeypatch.chdir(OVERRIDE)
    outcome = relbot(
        "recipe", "--arch", "gfx906", "--torch", "2.6.0", "--python", "3.11", "--rocm", "6.4", "--json"
    )
    assert outcome.code == 0, outcome.err
    built = Manifest.load(MANIFEST).plan.project("torch").recipe
    assert outcome.json["projects"]["torch"]["env"].items() >= built.env.items()


@pytest.mark.parametrize(
    ("log", "error", "cause"),
    [
        ("rocm-build-info", "undeclared identifier 'ROCM_BUILD_INFO'", "missing-rocm-version-header"),
        ("cxx-flag-on-c", "'-std=c++17' not allowed with 'C'", "cxx-flag-on-c"),
        ("audio-wants-cuda", "Caffe2 version uses CUDA but I cannot find", "not-a-rocm-torch"),
    ],
)
def test_the_end_of_a_real_failing_log_gives_its_first_error_and_cause(log, error, cause):
    with (HERE / f"logs/{log}.log").open("rb") as stream:
        explanation = explain(stream)
    assert error in explanation.first_error
    assert [finding.id for finding in explanation.findings] == [cause]
    assert explanation.explained
