import pytest
import responses

from tests.support.upstream import Index

REGISTRY = "http://127.0.0.1:5000"


@pytest.fixture(autouse=True)
def released(world):
    world.release_until()
    world.rocm.add("rocm-6.4.4", "rocm-7.2.0", "rocm-7.2.4", "therock-7.9.0", "therock-7.13", "win-99.5")


def test_latest_is_the_highest_version_of_any_stream_but_the_previews(world, plan):
    world.configure({"rocm": "latest"})
    assert plan()[0]["rocm"] == "7.2"
    world.rocm.add("rocm-7.14.0")
    assert plan()[0]["rocm"] == "7.14"
    world.rocm.add("therock-10.0", "therock-7.14.1")
    assert plan()[0]["rocm"] == "10.0"


@pytest.mark.parametrize("rocm", ["7.2", "7.2.1"])
def test_a_system_rocm_needs_no_look_up(world, saved_plan, rocm):
    world.configure({"rocm": rocm}, upstream={"rocm": "/gone"})
    made = saved_plan()
    assert (made.key.rocm, made.toolchain.rocm) == ("7.2", rocm)


def test_an_unreachable_source_stops_only_the_targets_that_need_it(world, plan):
    world.configure({"rocm": "latest"}, {"arch": "gfx1010"}, upstream={"rocm": "/gone"})
    assert [build["state"] for build in plan(code=3)] == ["waiting", "due"]


def test_latest_and_a_named_series_make_one_build(world, plan):
    world.configure({"rocm": "latest"}, {"rocm": "7.2"})
    assert len(plan()) == 1


def test_the_pip_sdk_is_built_once_an_index_has_it(world, plan, publish, saved_plan):
    world.rocm.add("therock-10.1")
    with Index() as new, Index() as old:
        old.add("rocm", "7.14.0")
        old.add("rocm", "0.1.0")
        new.add("rocm", "10.0.0")
        new.add("rocm", "10.1.0rc1")
        targets = [{"rocm": rocm, "toolchain": "pip"} for rocm in ("latest", "7.14", "10.1")]
        world.configure(*targets, upstream={"rocm-index": [new.url, old.url]})
        assert [(build["rocm"], build["state"]) for build in plan()] == [
            ("10.0", "due"),
            ("7.14", "due"),
            ("10.1", "waiting"),
        ]
        assert saved_plan("--rocm", "7.14").toolchain.to_data() == {
            "route": "sdk",
            "rocm": "7.14.0",
            "index": old.url,
            "image": None,
            "rocm_path": None,
        }


def test_a_workflow_that_is_given_the_exact_rocm_plans_the_same_build(world, plan, saved_plan):
    with Index() as index:
        index.add("rocm", "10.0.0")
        targets = [{"rocm": "7.2"}, {"rocm": "latest", "toolchain": "pip", "env": {"USE_MINE": "1"}}]
        world.configure(*targets, upstream={"rocm-index": index.url})
        assert str(saved_plan("--rocm", "10.0.0").tag) == plan()[1]["tag"]


@responses.activate
def test_a_container_takes_the_newest_rocm_that_has_an_image(world, saved_plan):
    world.rocm.add("therock-10.0", "therock-10.1")
    manifests = f"{REGISTRY}/v2/rocm/dev/manifests"
    challenge = {"WWW-Authenticate": f'Bearer realm="{REGISTRY}/token",service="hub",scope="pull"'}
    signed = [responses.matchers.header_matcher({"Authorization": "Bearer anonymous"})]
    responses.get(f"{REGISTRY}/token?service=hub&scope=pull", json={"token": "anonymous"})
    for version, status in [("10.1.0", 404), ("10.0.0", 200)]:
        responses.head(f"{manifests}/{version}", status=401, headers=challenge)
        responses.head(f"{manifests}/{version}", status=status, match=signed)
    world.configure({"rocm": "latest", "toolchain": "container", "image": "127.0.0.1:5000/rocm/dev:{rocm}"})
    made = saved_plan()
    assert (made.key.rocm, made.toolchain.image) == ("10.0", "127.0.0.1:5000/rocm/dev:10.0.0")


@pytest.mark.parametrize(
    ("rocm", "tag"), [("6.4.4", "6.4.4-complete"), ("7.2.0", "7.2-complete"), ("10.1.0", "10.1.0-full")]
)
def test_amds_image_names(world, saved_plan, rocm, tag):
    world.configure({"arch": "gfx1030", "rocm": rocm, "toolchain": "container"})
    assert saved_plan().toolchain.image == f"rocm/dev-ubuntu-24.04:{tag}"
