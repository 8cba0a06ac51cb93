import json

import pytest

from relbot.datafiles import DataFiles
from relbot.planning.targets import TargetFilter, select
from relbot.recipes.registry import Recipes


@pytest.fixture(autouse=True)
def three_targets(world):
    world.release_until()
    world.configure(
        {"python": ["3.12", "3.13"], "runs-on": ["self-hosted", "big"], "test-runs-on": "mi50"},
        {"arch": "RX 5700 XT", "rocm": "6.4.4"},
    )


@pytest.mark.parametrize(
    ("arguments", "cells"),
    [
        ("", ["gfx906 3.12 10.3", "gfx906 3.13 10.3", "gfx1010 3.12 6.4"]),
        ("--arch GFX906", ["gfx906 3.12 10.3", "gfx906 3.13 10.3"]),
        ("--python cp313", ["gfx906 3.13 10.3"]),
        ("--python 3.11", ["gfx906 3.11 10.3", "gfx1010 3.11 6.4"]),
        ("--rocm 6.4", ["gfx1010 3.12 6.4"]),
        ("--arch mi50 --python 3.13 --rocm 7.1", ["gfx906 3.13 7.1"]),
        ("--arch cpu --python 3.12 --rocm 7.1", ["cpu 3.12 None"]),
        (
            "--arch= --python= --rocm= --torch= --os=",
            ["gfx906 3.12 10.3", "gfx906 3.13 10.3", "gfx1010 3.12 6.4"],
        ),
    ],
)
def test_options_narrow_the_matrix_or_add_to_it(plan, arguments, cells):
    assert [
        f"{build['arch']} {build['python']} {build['rocm']}" for build in plan(*arguments.split())
    ] == cells


@pytest.mark.parametrize(
    ("desk", "runners", "asked", "planned"),
    [
        ("windows", [], None, "windows"),
        ("windows", [], "linux", "linux"),
        ("windows", ["linux"], None, "linux"),
        ("windows", ["linux", "windows"], None, "linux"),
        ("linux", ["windows"], None, "windows"),
    ],
)
def test_a_gpu_that_the_config_lacks_is_for_the_runners_system(monkeypatch, desk, runners, asked, planned):
    monkeypatch.setattr("relbot.host.SYSTEM", desk)
    catalogue = Recipes(DataFiles())
    configured = [select([], TargetFilter("cpu", "3.12", os=system), catalogue)[0] for system in runners]
    (target,) = select(configured, TargetFilter("gfx1100", "3.12", os=asked), catalogue)
    assert target.settings.os == planned


def test_a_series_keeps_the_configs_exact_version(saved_plan):
    assert saved_plan("--rocm", "6.4").toolchain.rocm == "6.4.4"


def test_one_plan_needs_one_build(relbot, world):
    outcome = relbot("plan", "--store", world.store, "--out", "plan.json", "--arch", "gfx906")
    assert (outcome.code, "Choose one with --python" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("arch", "runs_on", "separate"),
    [("gfx906", ["self-hosted", "big"], "true"), ("gfx1150", ["self-hosted", "linux", "gfx1150"], "false")],
)
def test_the_outputs_route_the_jobs(saved_plan, tmp_path, monkeypatch, arch, runs_on, separate):
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "outputs"))
    made = saved_plan("--arch", arch, "--python", "3.12")
    lines = (tmp_path / "outputs").read_text().splitlines()
    outputs = {name.partition("<<")[0]: value for name, value in zip(lines[::3], lines[1::3], strict=True)}
    assert (outputs["build"], outputs["tag"]) == ("true", str(made.tag))
    assert (json.loads(outputs["runs-on"]), outputs["separate-test"]) == (runs_on, separate)
    assert int(outputs["timeout-minutes"]) < int(outputs["job-timeout-minutes"])


def test_extras_get_their_newest_tag_or_torchs_pin(world, saved_plan):
    world.rocm.add("0.49.2", "0.50.1", "0.51.0rc1", "continuous-release_main")
    mirrors = {"bitsandbytes": str(world.rocm.path), "triton": "/mirror/triton"}
    world.configure({"extras": ["bitsandbytes", "triton"]}, upstream={"extras": mirrors})
    made = saved_plan("--torch", "2.10.0")
    assert made.project("bitsandbytes").version == "0.50.1+rocm10.3.gfx906.torch2.10.0"
    assert made.project("triton").source.pin_file == ".ci/docker/ci_commit_pins/triton.txt"
