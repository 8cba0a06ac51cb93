"""A release's table of operators, in headless Chromium."""

import pytest

from relbot.model.reroutes import Reroute
from relbot.stores.folder import FolderStore
from tests.presentation.site.conftest import build
from tests.presentation.site.example import chromium
from tests.support.downloads import add_release, with_operators

MARKUP = "<img src=x onerror=\"document.title='changed'\">"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The newest release's table, reached from the download page. No page may log an error."""
    store = FolderStore.create(tmp_path_factory.mktemp("operators") / "store")
    add_release(store.path, "2.8.0", verification=with_operators({"convolution float16": "refused"}))
    add_release(store.path, "2.9.0", verification=with_operators({"topk float16": "refused"}))
    other_card = with_operators({"convolution int64": "error"}).model_copy(update={"card_arch": "gfx906"})
    add_release(store.path, "2.9.1", "gfx906", verification=other_card)
    states = {"native_group_norm float16": "rerouted", "erf complex64": "error", "i0 float32": "passed"}
    add_release(
        store.path,
        "2.10.0",
        verification=with_operators(states, detail=MARKUP, samples_missing=MARKUP),
        reroutes=(Reroute(operator="native_group_norm", remedy="cpu", reason=MARKUP),),
    )
    build(store)
    with chromium() as browser:
        page, noise = browser.new_page(), []
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", lambda error: noise.append(error.message))
        page.goto(f"{store.site_url}index.html?card=gfx1010")
        assert "computed rightly: image generation, language" in page.inner_text("article:visible .verdict")
        page.click("article:visible >> text=Which operators work")
        page.wait_for_selector("#search:visible")
        yield page
    assert noise == []


@pytest.mark.parametrize(
    ("words", "state", "names"),
    [
        ("", "", ["convolution", "erf", "i0", "native_group_norm", "topk"]),
        ("torch.nn.GroupNorm", "", ["native_group_norm"]),
        ("Conv2d", "", ["convolution"]),
        ("", "error", ["erf"]),
        ("norm group", "rerouted", ["native_group_norm"]),
        ("topk", "error", []),
        ("", "passed", ["convolution", "i0", "native_group_norm", "topk"]),
    ],
)
def test_the_table_is_searched_as_people_name_operators(page, words, state, names):
    page.fill("#words", words)
    page.select_option("#state", state)
    page.reload()  # the search is in the address
    assert page.locator("#operators tbody th:visible").all_inner_texts() == names


def test_changes_are_those_since_the_last_release_on_that_card(page):
    assert "PyTorch 2.9.0" in page.inner_text("#changes h2")
    assert page.locator("#changes > ul li").all_inner_texts() == [
        "erf in complex64: not run → error",
        "native_group_norm in float16: passed → rerouted",
        "topk in float16: refused → passed",
    ]
    assert page.locator("#changes details li").all_text_contents() == ["i0 in float32: not run → passed"]


def test_what_a_runner_wrote_stays_text(page):
    assert page.locator("img").count() == 0
    for place in ("#operators", "#reroutes", ".notice"):
        assert MARKUP in page.text_content(place)
