"""Which torch versions are wanted, and what their wheels are called."""

import pytest
import time_machine


@pytest.fixture(autouse=True)
def christmas(world):
    world.release_until()
    world.torch.add(
        "release/2.16", "v2.16.0-rc3", "orig/release/2.99", "v2.99.0-broken", "ciflow/v9.9.9", "v1.13.1"
    )
    with time_machine.travel("2026-12-25 12:00 +0000") as clock:
        yield clock


def versions(plan):
    return [project.version for project in plan.projects]


def test_a_first_watch_wants_the_newest_release_only(plan):
    assert [(build["versions"]["torch"], build["state"]) for build in plan()] == [("2.16.0", "due")]


def test_the_config_says_how_many_series_to_keep(world, plan):
    world.configure(watch={"series": 3})
    assert [build["versions"]["torch"] for build in plan()] == ["2.16.0", "2.15.0", "2.14.1"]


@pytest.mark.parametrize(
    ("watch", "kinds"),
    [
        ({}, ["release", "branch"]),
        ({"candidates": True}, ["release", "candidate", "branch"]),
        ({"releases": False}, ["branch"]),
        ({"branches": False}, ["release"]),
    ],
)
def test_the_config_chooses_among_releases_candidates_and_branches(world, plan, watch, kinds):
    world.torch.add("release/2.17", "v2.17.0-rc1")
    world.configure(watch=watch)
    assert [build["kind"] for build in plan()] == kinds


@pytest.mark.parametrize("spelling", ["2.14.1", "v2.14.1", "2.14", "V2.14.1"])
def test_a_version_is_found_however_it_is_spelled(plan, spelling):
    assert plan("--torch", spelling)[0]["versions"]["torch"] == "2.14.1"


def test_a_pinned_companion_has_the_plain_label(saved_plan):
    made = saved_plan("--torch", "2.10.0")
    assert versions(made) == ["2.10.0+rocm10.3.gfx906", "0.25.0+rocm10.3.gfx906", "2.10.0+rocm10.3.gfx906"]
    assert str(made.tag) == f"torch2.10.0-rocm10.3-gfx906-cp312-r1-{made.fingerprint}"


def test_a_companion_of_several_torch_versions_names_its_own(saved_plan):
    assert versions(saved_plan("--arch", "cpu", "--python", "3.12")) == [
        "2.16.0+cpu",
        "0.29.2+cpu.torch2.16.0",
        "2.11.1+cpu.torch2.16.0",
    ]


def test_a_branch_preview_takes_each_new_branch_and_else_the_fitting_tag(world, saved_plan):
    world.torch.add("release/2.17")
    world.torchvision.add("release/0.30")
    made = saved_plan("--torch", "release/2.17")
    assert [project.source.ref for project in made.projects] == ["release/2.17", "release/0.30", "v2.11.1"]
    assert [version.partition("+")[0] for version in versions(made)] == [
        "2.17.0.dev20261225",
        "0.30.0.dev20261225",
        "2.11.1.dev20261225",
    ]
    assert made.key.index_path == "gfx906/rocm10.3-preview/simple/"


def test_a_companions_new_branch_alone_makes_a_preview(world, plan, saved_plan):
    world.torchaudio.add("release/2.12")
    assert [build["kind"] for build in plan()] == ["release", "branch"]
    made = saved_plan("--torch", "preview")
    assert [project.source.ref for project in made.projects] == ["v2.16.0", "v0.29.2", "release/2.12"]


def test_all_three_wheels_of_a_candidate_are_candidates(world, saved_plan):
    world.torch.add("v2.17.0-rc2")
    world.torchvision.add("v0.30.0-rc1")
    made = saved_plan("--torch", "v2.17.0-rc2")
    assert [version.partition("+")[0] for version in versions(made)] == [
        "2.17.0rc2",
        "0.30.0rc2",
        "2.11.1rc2",
    ]


def test_an_old_branch_leads_to_its_next_patch_and_keeps_its_own_companions(world, saved_plan):
    world.torch.add("release/2.10")
    world.torchvision.add("release/0.30")
    made = saved_plan("--torch", "release/2.10")
    assert (made.key.torch, made.projects[1].source.ref) == ("2.10.1.dev20261225", "v0.25.0")


def test_any_other_branch_has_the_version_that_it_declares(world, saved_plan):
    world.torch.add("refs/heads/main", files={"version.txt": "2.18.0a0"})
    made = saved_plan("--torch", "main")
    assert (made.key.torch, made.projects[0].source.commit) == (
        "2.18.0.dev20261225",
        world.torch.commit("main"),
    )


def test_a_busy_branch_is_rebuilt_weekly_and_a_quiet_one_never(world, plan, publish, christmas):
    world.torch.add("release/2.17")
    publish("--torch", "release/2.17")
    christmas.move_to("2027-02-01")
    assert plan()[1]["state"] == "published"
    world.torch.add("release/2.17")
    christmas.move_to("2026-12-31")
    assert (plan()[1]["state"], plan()[1]["reason"][-11:]) == ("waiting", "2027-01-01.")
    christmas.move_to("2027-01-01")
    assert plan()[1]["tag"].startswith("torch2.17.0.dev20270101-rocm10.3-gfx906-cp312-r1-")
    assert plan()[1]["state"] == "due"


@pytest.mark.parametrize("request_", ["2.99.0", "no-such-branch", "$(reboot)", "2.16.0rc9"])
def test_an_unknown_torch_lists_the_newest(relbot, world, request_):
    outcome = relbot("plan", "--store", world.store, "--torch", request_)
    assert outcome.code == 2
    assert "2.14.1, 2.15.0, 2.16.0, release/2.16" in outcome.err


def test_a_torch_older_than_the_recipes_is_unsupported(plan):
    assert plan("--torch", "1.13.1")[0]["state"] == "unsupported"


def test_an_unreadable_torch_repository_is_an_error_not_an_empty_plan(relbot, world):
    world.configure(upstream={"torch": "../gone"})
    outcome = relbot("plan", "--store", world.store, "--json")
    assert (outcome.code, outcome.out) == (3, "")
    assert "upstream:" in outcome.err


def test_a_given_torch_wheel_is_built_against_and_not_built(saved_plan, tmp_path):
    wheel = tmp_path / "torch-2.6.0-cp312-cp312-manylinux1_x86_64.whl"
    wheel.write_bytes(b"a wheel")
    made = saved_plan("--arch", "cpu", "--python", "3.12", "--torch-wheel", wheel)
    assert versions(made) == ["2.6.0", "0.21.0+cpu", "2.6.0+cpu"]
    assert (made.projects[0].source, made.projects[0].prebuilt.name) == (None, wheel.name)
    assert wheel.as_posix() not in made.to_json()


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("torch-2.6.0-cp311-cp311-linux_x86_64.whl", "not for Python 3.12"),
        ("numpy-2.0.0-cp312-cp312-linux_x86_64.whl", "not a torch wheel"),
        ("torch.whl", "not a wheel's file name"),
    ],
)
def test_a_wrong_given_wheel_is_refused(relbot, world, tmp_path, name, complaint):
    (tmp_path / name).touch()
    outcome = relbot("plan", "--store", world.store, "--torch-wheel", tmp_path / name)
    assert (outcome.code, complaint in outcome.err) == (2, True)
