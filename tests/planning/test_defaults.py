"""One default and one resolver: what a target means when it says little, and which keys are refused."""

import pytest

from relbot import yamlfile
from tests.support.sdk import NIGHTLY, STABLE

BARE = {"arch": "gfx906", "python": "3.12"}


@pytest.fixture(autouse=True)
def released(world):
    world.release_until()


@pytest.mark.parametrize(
    ("arch", "rocm"), [("gfx906", NIGHTLY), ("gfx1010", STABLE), ("gfx1150", STABLE), ("gfx803", "6.4")]
)
def test_a_target_that_says_nothing_gets_what_init_writes(relbot, world, saved_plan, arch, rocm):
    config = world.root / ".github/relbot.yml"
    config.unlink()
    assert relbot("init", "--arch", arch, "--python", "3.12").code == 0
    [written] = yamlfile.read(config).data["targets"]
    assert written["rocm"] == rocm

    tags = set()
    for targets in ([written], [BARE | {"arch": arch}], [{"arch": "cpu", "python": "3.12"}]):
        world.configure(targets=targets)
        plan = saved_plan(
            "--arch", arch, "--python", "3.12", "--torch", "2.8.0" if arch == "gfx803" else "2.16.0"
        )
        assert plan.toolchain.rocm == rocm
        tags.add(str(plan.tag))
    assert len(tags) == 1


def test_the_pip_sdk_with_no_version_is_the_recommended_one(world, saved_plan):
    world.configure(targets=[BARE | {"toolchain": "pip"}])
    assert saved_plan().toolchain.rocm == NIGHTLY


def test_a_version_with_no_toolchain_is_the_runners_own(world, saved_plan):
    world.configure(targets=[BARE | {"rocm": "6.4"}])
    assert saved_plan().toolchain.route == "system"


def test_a_torch_that_is_asked_for_chooses_the_target_that_admits_it(world, saved_plan):
    world.configure({"rocm": "6.4", "torch": "2.8"}, {"rocm": "7.2", "torch": "2.16"})
    assert saved_plan("--torch", "2.16.0").toolchain.rocm == "7.2"
    assert saved_plan("--torch", "2.8.0").toolchain.rocm == "6.4"


@pytest.mark.parametrize("torch", ["2.8.0", "2.16.0"])
def test_recipe_shows_what_plan_builds(relbot, world, saved_plan, torch):
    old = {"rocm": "6.4", "torch": "2.8", "env": {"MINE": "old"}}
    world.configure(old, {"torch": "2.16", "env": {"MINE": "new"}})
    shown = relbot("recipe", "--arch", "gfx906", "--torch", torch, "--json").json["projects"]["torch"]["env"]
    assert shown["MINE"] == {"2.8.0": "old", "2.16.0": "new"}[torch]
    assert shown.items() <= saved_plan("--torch", torch).projects[0].recipe.env.items()


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"toolchain": "pip", "runtime": "wheel"}, "`runtime` has no effect with AMD's pip SDK"),
        ({"toolchain": "pip", "rocm-path": "/opt/rocm"}, "`rocm-path` has no effect with AMD's pip SDK"),
        ({"toolchain": "pip", "kernels": {"url": "k.tar.gz", "sha256": "a" * 64}}, "`kernels` has no effect"),
        ({"rocm": "7.2", "runtime": "wheel", "os": "windows"}, "cannot deliver a runtime wheel"),
        ({"image": "debian:13", "os": "windows"}, "Linux"),
        ({"arch": "cpu", "rocm": "7.2"}, "`rocm` has no effect, since cpu uses no ROCm"),
        ({"arch": "vulkan", "toolchain": "pip"}, "`toolchain` has no effect"),
        ({"toolchain": "pipp"}, "pip"),
    ],
)
def test_a_key_that_cannot_take_effect_is_refused_with_its_line(relbot, world, keys, said):
    world.configure(targets=[BARE | keys])
    for command in (("plan", "--store", world.store), ("generate",), ("recipe", "--arch", "gfx906")):
        outcome = relbot(*command)
        assert (outcome.code, said in outcome.err, "relbot.yml:" in outcome.err) == (2, True, True), (
            outcome.err
        )


@pytest.mark.parametrize("keys", [{}, {"toolchain": "pip", "rocm": NIGHTLY}, {"rocm": "6.4"}])
def test_an_image_says_only_where_the_job_runs(world, saved_plan, keys):
    world.configure(targets=[BARE | keys])
    outside = saved_plan().toolchain
    world.configure(targets=[BARE | keys | {"image": "debian:13"}])
    assert saved_plan().toolchain == outside.model_copy(update={"image": "debian:13"})


@pytest.mark.parametrize(
    ("card", "chips"), [("Radeon 840M", ("gfx1152", "gfx1153")), ("RX 6750 GRE", ("gfx1031", "gfx1032"))]
)
def test_a_card_with_two_chips_is_a_question(relbot, world, card, chips):
    outcome = relbot("plan", "--store", world.store, "--arch", card, "--python", "3.12")
    assert outcome.code == 2
    assert all(chip in outcome.err for chip in chips), outcome.err


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("gfx1010 --toolchain pip --rocm 10.1", ("pip", "sdk", "10.1")),
        ("gfx1010 --runtime system --rocm 10.3", ("system", "system", "10.3")),
        ("gfx1010 --rocm 10.3", ("pip", "sdk", "10.3")),
        ("gfx1010 --rocm 7.2", ("system", "system", "7.2")),
        ("gfx906 --toolchain pip --rocm latest", ("pip", "sdk", NIGHTLY)),
        ("gfx906 --toolchain system --rocm latest", ("system", "system", "10.3")),
        ("gfx803 --rocm 7.2", ("system", "wheel", "7.2")),
        ("gfx803 --os windows", ("system", "system", "6.4")),
    ],
)
def test_options_choose_the_route_of_a_card_that_the_config_lacks(relbot, world, flags, expected):
    world.configure({"arch": "cpu"})
    shown = relbot("recipe", "--json", "--arch", *flags.split()).json
    assert (shown["toolchain"], shown["runtime"], shown["rocm"]) == expected


@pytest.mark.parametrize("newest", [STABLE, "10.3.0"])
def test_the_version_that_latest_comes_to_gives_the_same_build(world, saved_plan, newest):
    world.amd.release("10.3.0", "gfx1010" if newest == "10.3.0" else "gfx1030")
    world.configure(targets=[BARE | {"arch": "gfx1010"}])
    latest = saved_plan("--rocm", "latest")
    assert (latest.toolchain.route, latest.toolchain.rocm) == ("sdk", newest)
    assert saved_plan("--rocm", newest).tag == latest.tag


def test_a_run_finds_the_latest_target_beside_one_that_is_held_to_another_torch(world, plan, saved_plan):
    sdk = {"arch": "gfx1010", "toolchain": "pip"}
    world.configure(sdk | {"rocm": STABLE, "torch": "2.8"}, sdk | {"rocm": "latest", "env": {"MINE": "new"}})
    wanted = plan()[0]["tag"]
    assert str(saved_plan("--torch", "2.16.0", "--rocm", STABLE).tag) == wanted


def test_a_recommended_container_is_entered_by_a_target_that_says_nothing(relbot, world):
    (world.root / "recipes").mkdir()
    recipe = "amends: gfx1030\nrecommended: {toolchain: container, rocm: 7.2.1}\n"
    (world.root / "recipes/mine.yml").write_text(recipe)
    world.configure(targets=[BARE | {"arch": "gfx1030"}])
    assert relbot("recipe", "--json").json["toolchain"] == "container"
    assert relbot("generate").code == 0
    assert "    container:" in (world.root / ".github/workflows/relbot-build.yml").read_text()
