import pytest

from tests.support.upstream import RELEASES, Index

PAIRS = {
    "2.6.0": ("0.21.0", "2.6.0"),
    "2.7.0": ("0.22.0", "2.7.0"),
    "2.7.1": ("0.22.1", "2.7.1"),
    "2.8.0": ("0.23.0", "2.8.0"),
    "2.9.0": ("0.24.0", "2.9.0"),
    "2.9.1": ("0.24.1", "2.9.1"),
    "2.10.0": ("0.25.0", "2.10.0"),
    "2.11.0": ("0.26.0", "2.11.1"),
    "2.12.0": ("0.27.0", "2.11.1"),
    "2.12.1": ("0.27.1", "2.11.1"),
    "2.13.0": ("0.28.0", "2.11.1"),
    "2.14.0": ("0.29.2", "2.11.1"),
    "2.14.1": ("0.29.2", "2.11.1"),
    "2.15.0": ("0.29.2", "2.11.1"),
    "2.16.0": ("0.29.2", "2.11.1"),
}


@pytest.fixture
def index(world):
    with Index() as served:
        served.add_real_releases()
        world.configure(upstream={"index": served.url})
        yield served


def pairs(plan):
    found = {torch: plan("--torch", torch)[0]["versions"] for torch in RELEASES["torch"]}
    return {torch: (versions["torchvision"], versions["torchaudio"]) for torch, versions in found.items()}


def test_the_bundled_table_pairs_every_torch(world, plan):
    world.release_until()
    assert pairs(plan) == PAIRS


def test_an_index_pairs_every_torch(world, plan, index):
    world.release_until()
    assert pairs(plan) == PAIRS
    assert any("torchvision-0.21.0" in path for path in index.requests)


@pytest.mark.slow
def test_the_real_index_pairs_every_torch_without_the_table(world, plan, monkeypatch):
    from relbot.upstream import pairing, table

    def bare(project):
        return {
            version: {} if project != "torch" else row
            for version, row in table.known_releases(project).items()
        }

    monkeypatch.setattr(pairing, "known_releases", bare)
    world.release_until()
    world.configure(upstream={"index": None})
    assert pairs(plan) == PAIRS


def test_audio_that_declares_no_torch_serves_only_2_11_and_later(world, plan, index):
    world.release_until("2026-09-30")
    assert plan("--torch", "2.10.0")[0]["versions"]["torchaudio"] == "2.10.0"
    assert plan("--torch", "2.14.1")[0]["versions"]["torchaudio"] == "2.11.0"


@pytest.mark.parametrize(("sidecars", "ranges"), [(True, True), (False, True), (False, False)])
def test_a_release_that_the_table_lacks_is_paired_from_its_metadata(world, plan, sidecars, ranges):
    world.release_until()
    world.torchvision.add("v0.30.0", "v0.31.0")
    with Index(sidecars=sidecars, ranges=ranges) as index:
        index.add("torchvision", "0.30.0", "torch (>=2.16)", "torch-extra<1")
        index.add("torchvision", "0.31.0", "torch>=2.17")
        world.configure(upstream={"index": index.url})
        assert plan()[0]["versions"] == {"torch": "2.16.0", "torchvision": "0.30.0", "torchaudio": "2.11.1"}
        assert plan("--torch", "2.15")[0]["versions"]["torchvision"] == "0.29.2"
        assert any(path.endswith(".whl") for path in index.requests) != sidecars


def test_a_yanked_or_unshipped_companion_is_passed_over(world, plan, index):
    world.release_until()
    world.torchvision.add("v0.29.3", "v0.29.4")
    index.add("torchvision", "0.29.3", "torch>=2.14", yanked=True)
    assert plan()[0]["versions"]["torchvision"] == "0.29.2"


def test_a_warm_cache_asks_the_index_nothing(world, plan, index):
    world.release_until()
    first = plan()
    index.requests.clear()
    assert (plan(), index.requests) == (first, [])


def test_with_the_index_down_the_table_serves_what_it_knows(world, plan, index):
    world.release_until()
    index.down = True
    assert plan()[0]["state"] == "due"


def test_with_the_index_down_an_unknown_tag_is_not_guessed_at(world, plan, index):
    world.release_until()
    world.torchvision.add("v0.29.3")
    index.down = True
    [build] = plan(code=3)
    assert build["state"] == "waiting"
    assert "403" in build["reason"]
    assert plan("--torch", "2.10.0")[0]["versions"]["torchvision"] == "0.25.0"


def test_a_companion_that_has_not_shipped_is_a_reason(world, plan):
    world.release_until("2025-12-31")
    world.torch.add("v2.10.0")
    world.torchaudio.add("v2.10.0")
    [build] = plan()
    assert (build["state"], build["reason"]) == (
        "waiting",
        "No torchvision for torch 2.10.0 has shipped yet.",
    )
    assert build["versions"] == {"torch": "2.10.0", "torchvision": None, "torchaudio": "2.10.0"}


@pytest.mark.parametrize(
    ("torch", "python", "state"),
    [
        ("2.16.0", "3.10", "unsupported"),
        ("2.14.1", "3.10", "due"),
        ("2.14.1", "3.14", "due"),
        ("2.8.0", "3.14", "unsupported"),
        ("2.8.0", "3.9", "due"),
    ],
)
def test_a_python_is_supported_if_torch_has_wheels_for_it(world, plan, torch, python, state):
    world.release_until()
    [build] = plan("--torch", torch, "--python", python)
    assert build["state"] == state
    assert (f"not {python}" in build["reason"]) == (state == "unsupported")
