"""The download page in headless Chromium, on a served folder store that the real commands have filled."""

import os
import re
import shutil
from urllib.request import urlopen

import pytest

from relbot.model.runtime import LibraryGap
from relbot.rehearsal.miniature import THIS_PYTHON
from tests.presentation.site.conftest import RECIPES
from tests.presentation.site.example import WITHDRAWN, Example, chromium
from tests.recipes.card_names import CARDS, SPELLINGS, amd_names
from tests.support.downloads import ON_A_CARD, add_release
from tests.support.installing import Web

MARKUP = "<img src=x onerror=\"document.title='changed'\">"
GAP = LibraryGap(gpu="gfx1010", library="rocSOLVER", operations="`torch.linalg`")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    web = Web(folder / "www")
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(re.compile("GITHUB_|GH_|RUNNER_").match, list(os.environ)):
            patch.delenv(name)
        patch.setenv("RELBOT_CACHE_DIR", str(folder / "cache"))
        example = web.example = Example(folder, f"{web.url}/wheels/", MARKUP)
        add_what_this_machine_cannot_build(example.store.path)
        assert example.relbot("index") == 0
    (web.root / "wheels").symlink_to(example.store.path / "site")
    yield web
    web.stop()


def add_what_this_machine_cannot_build(store):
    """Other Pythons and ROCm versions, and a test on a card."""
    fields = {"plan": {"rehearsal": True}, "packaged": True}
    add_release(
        store, "2.10.0", "gfx1010", "3.12", "7.2", verification=ON_A_CARD, library_gaps=(GAP,), **fields
    )
    for torch, python, rocm in (("2.9.1", "3.12", "7.2"), ("2.9.1", "3.12", "6.4"), ("2.9.1", "3.13", "7.2")):
        add_release(store, torch, "gfx1010", python, rocm, **fields)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser, site):
    """Opens the page. It may ask for nothing but itself, and log no error."""
    contexts, noise = [], []

    def open_page(address="", folder="wheels", **options):
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page = contexts[-1].new_page()
        page.on("request", lambda request: request.is_navigation_request() or noise.append(request.url))
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", lambda error: noise.append(error.message))
        page.goto(f"{site.url}/{folder}/{address}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert noise == []


def command(page):
    assert page.locator("article:visible").count() == 1
    return page.locator("article:visible pre").first.inner_text()


def choice(page):
    return [page.input_value(field) for field in ("#card", "#python", "#rocm")]


def fetched(one_line):
    """The requirements file that a one-line command installs."""
    with urlopen(re.fullmatch(r"python -m pip install -r (\S+)", one_line)[1]) as answer:
        return answer.read().decode()


def test_from_a_cards_name_to_the_clipboard(visit):
    page = visit()
    assert page.locator("article:visible").count() == 0
    page.fill("#card", "Vega 20 [Radeon Pro VII/Radeon Instinct MI50 32GB]")
    assert re.search(r"torch-2\.16\.0\S+gfx906", fetched(command(page)))  # not the withdrawn 2.16.1
    assert "Not tested on a GPU" in page.inner_text("article:visible")
    page.locator("article:visible button").first.click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == command(page)
    everything = page.text_content("article:visible")
    for part in ("[tool.uv.sources]", "For Poetry", "RUN python -m pip install", "uvx --from git+https://"):
        assert part in everything

    page.fill("#card", "AMD Radeon(TM) rx5700xt 8GB")
    build = page.inner_text("article:visible")
    assert "Ran on a real GPU: Example card" in build and "fail: RNN" in build and "2.17 or later" in build
    assert "tested with 6.12.0" in build and "rocSOLVER has no code for gfx1010" in build


def test_no_choice_changes_by_itself_and_the_address_keeps_it(visit):
    page = visit("?card=RX 5700 XT")
    page.select_option("#rocm", "6.4")
    assert "torch2.9.1-rocm6.4-gfx1010-cp312" in command(page)
    page.select_option("#python", "3.13")
    for _ in ("chosen", "reloaded"):
        assert choice(page) == ["RX 5700 XT", "3.13", "6.4"]
        assert page.locator("article:visible").count() == 0
        assert "no such build" in page.inner_text(".gpu:visible")
        page.reload()

    page.fill("#card", "MI50")
    assert choice(page) == ["MI50", "3.13", "6.4"]
    assert page.locator("article:visible").count() == 0
    page.go_back()
    page.locator(".no-such-build:visible button").first.click()  # the nearest keeps the visitor's ROCm
    assert choice(page) == ["RX 5700 XT", "3.12", "6.4"]
    assert command(visit(page.url.rpartition("/")[2])) == command(page)


def test_the_page_and_the_commands_match_cards_alike(visit):
    names = [*SPELLINGS, *(name for _, name in amd_names()), *(f"1002:{device}" for device, _ in amd_names())]
    names = sorted(
        {*names, *(card for gpu in RECIPES.gpus() for card in (gpu.arch, *gpu.cards, *gpu.aliases))}
    )
    answers = visit().evaluate("names => names.map(matchCard)", names)
    expected = [{"verdict": match.verdict, "archs": list(match.archs)} for match in map(CARDS.match, names)]
    assert dict(zip(names, answers, strict=True)) == dict(zip(names, expected, strict=True))


def test_every_visitor_gets_one_next_step(visit):
    page = visit()
    for typed, step in {
        "RX 580": "Ask whoever runs this site for a build for gfx803",
        "Vega 64": "The maintainer is set up to make one",
        "7900 XTX": '"torch[device-gfx1100]"',
        "GeForce RTX 4090": "PyTorch's instructions",
        "Ryzen 5 5600": "Name the graphics card",
        "Vega 10 Graphics": "gfx902",
        "RX 7000 series": "Give the whole model name",
        "a toaster": "pick it from the list",
        "Vega 8": "Which is yours?",
    }.items():
        page.fill("#card", typed)
        assert step in page.inner_text("main"), typed
        assert page.locator("article:visible").count() == 0
    page.locator("#matches button", has_text="gfx90c").click()
    assert page.is_visible("#gfx90c")
    page.fill("#card", "57")
    page.get_by_role("button", name="RX 5700 XT (gfx1010)").first.click()
    assert "gfx1010" in command(page)
    page.fill("#card", "")
    page.click("#directory a[href='#gfx906']")
    assert "gfx906" in command(page)


def test_an_older_build_has_its_command_and_a_withdrawn_one_its_replacement(visit):
    page = visit("#gfx1010")
    page.click(".gpu:visible .others summary")
    assert "torch-2.9.1" in fetched(page.inner_text(".others:visible pre"))
    page = visit("#gfx906")
    page.click(".gpu:visible .others summary")
    assert f"Withdrawn {MARKUP}" in page.inner_text(".others:visible")
    assert "Use PyTorch 2.16.0" in page.inner_text(".others:visible")
    assert page.inner_text(".others:visible pre") == command(page)
    assert page.locator("img").count() == 0


def test_the_matrix_tells_the_truth_even_without_javascript(visit):
    page = visit(java_script_enabled=False)
    assert page.locator("input:visible, button:visible").count() == 0
    page.locator("#directory li", has_text="RX 5700 XT").locator("a").click()
    assert page.locator("#gfx1010 article:visible").count() == 3
    assert "Example data" in page.inner_text(".banner")
    withdrawn, failed = (page.inner_text(f"#matrix tr:has-text('{arch}')") for arch in ("gfx906", "gfx900"))
    assert withdrawn.startswith("withdrawn") and WITHDRAWN in withdrawn and MARKUP in withdrawn
    assert failed.startswith("failed") and "missing-prototypes" in failed and THIS_PYTHON in failed


def test_with_upstream_unreadable_every_row_stays(visit, site, tmp_path):
    upstream = site.example.folder / "upstream"
    shutil.move(upstream, tmp_path / "away")
    try:
        assert site.example.relbot("index", "--out", site.root / "blind") == 0
    finally:
        shutil.move(tmp_path / "away", upstream)
    page = visit(folder="blind")
    assert page.locator("#matrix .badge").all_inner_texts() == ["state unknown"] * 2


def test_a_served_folder_shows_no_path_and_no_dead_link(visit, site):
    page = visit()
    assert "file:/" not in page.content() and str(site.example.folder) not in page.content()
    links = set(page.evaluate("[...document.links].map(link => link.href)"))
    ours = [link for link in links if link.startswith(site.url) and "gfx1010" not in link]
    assert any("/releases/" in link for link in ours)
    for link in ours:
        urlopen(link).close()


@pytest.mark.parametrize("javascript", [True, False])
def test_a_dark_phone_keeps_everything_in_view(visit, javascript):
    phone = {"viewport": {"width": 340, "height": 700}, "color_scheme": "dark"}
    page = visit("#gfx906", java_script_enabled=javascript, **phone)
    page.evaluate("document.querySelector('[data-name=torch]').textContent = '2.17.0.dev20261225'.repeat(3)")
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    for badge in page.locator("#matrix .badge").all():
        assert 0 < badge.bounding_box()["x"] < 340 - badge.bounding_box()["width"]
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 20, 24)"
