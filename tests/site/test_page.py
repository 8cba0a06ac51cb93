"""The download page in headless Chromium."""

import pytest

from relbot.model.status import Cell
from tests.site.conftest import RECIPES
from tests.site.example import HEALTH, MARKUP, chromium, write_site
from tests.support.installing import Web


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    web = Web(folder / "site")
    odd = Cell(
        arch="gfx900", python="3.12", rocm=None, torch="", state="waiting", reason=MARKUP, url="data:,"
    )
    write_site(folder / "store", web.root, web.url, MARKUP, [*HEALTH, odd])
    yield web
    web.stop()


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser, site):
    """Opens the page. It may ask for nothing but itself, and log no error."""
    contexts, noise = [], []

    def open_page(address="", **options):
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page = contexts[-1].new_page()
        page.on("request", lambda request: request.is_navigation_request() or noise.append(request.url))
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", lambda error: noise.append(error.message))
        page.goto(f"{site.url}/{address}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert noise == []


def command(page):
    assert page.locator("article:visible").count() == 1
    return page.locator("article:visible pre").first.inner_text()


def test_from_a_cards_name_to_the_clipboard(visit, site):
    page = visit()
    assert page.locator("article:visible").count() == 0
    page.fill("#card", "AMD Radeon(TM) rx5700xt 8GB")
    assert "torch==2.10.0+rocm7.2.gfx1010" in command(page)  # not the withdrawn 2.11.0
    assert f"{site.url}/gfx1010/rocm7.2/simple/" in command(page) and "ROCBLAS_TENSILE" in command(page)
    build = page.locator("article:visible").inner_text()
    assert "Ran on a real GPU: Example card" in build and "fail: RNN" in build and "2.38 or later" in build
    assert "tested with 6.12.0" in build and "Kernels from 6.17 freeze" in build
    page.select_option("#rocm", "6.4")
    assert "torch==2.9.1+rocm6.4.gfx1010" in command(page)
    page.select_option("#python", "3.13")
    assert page.locator("#rocm option").all_inner_texts() == ["7.2"]
    assert "Not tested on a GPU" in page.locator("article:visible").inner_text()
    page.locator("article:visible button").first.click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == command(page)


def test_every_card_gets_one_answer(visit):
    page = visit("?card=mi50")
    assert "gfx906" in command(page)
    expected = {card: gpu.arch for gpu in RECIPES.gpus() for card in gpu.cards}
    look_up = "cards => cards.map(name => (choose(name), document.querySelector('.gpu:not([hidden])')?.id))"
    assert dict(zip(expected, page.evaluate(look_up, list(expected)), strict=True)) == expected
    page.fill("#card", "RX 580")
    assert "There is no build for this card" in page.locator(".gpu:visible").inner_text()
    page.fill("#card", "7900 XTX")
    assert "Use an official wheel" in page.locator(".gpu:visible").inner_text()
    page.fill("#card", "GeForce RTX 4090")
    assert page.is_visible("#unknown") and page.locator(".gpu:visible").count() == 0
    page.fill("#card", "57")
    page.get_by_role("button", name="RX 5700 XT (gfx1010)").first.click()
    assert "gfx1010" in command(page)
    page.fill("#card", "")
    page.click("#directory a[href='#gfx906']")
    assert "gfx906" in command(page)


def test_without_javascript_everything_is_there(visit):
    page = visit(java_script_enabled=False)
    assert page.locator("input:visible, button:visible").count() == 0
    page.locator("#directory li", has_text="RX 5700 XT").locator("a").click()
    assert page.url.endswith("#gfx1010")
    assert page.locator("#gfx1010 article:visible").count() == 3
    assert "Out of memory." in page.inner_text("#matrix") and "Example data" in page.inner_text(".banner")


def test_other_peoples_text_stays_text(visit):
    page = visit("#gfx1010")
    page.get_by_text("Older and withdrawn builds (2)").click()
    assert f"Withdrawn {MARKUP}" in page.inner_text("#gfx1010") and MARKUP in page.inner_text("#matrix")
    assert page.locator("img, a[href^='data:']").count() == 0


@pytest.mark.parametrize("javascript", [True, False])
def test_a_dark_phone_needs_no_sideways_scrolling(visit, javascript):
    phone = {"viewport": {"width": 340, "height": 700}, "color_scheme": "dark"}
    page = visit("#gfx1010", java_script_enabled=javascript, **phone)
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 20, 24)"
