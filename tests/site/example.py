"""A site of example data, for the browser tests. `python -m tests.site.example` saves docs/site.png."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from relbot.datafiles import DataFiles
from relbot.model.manifest import Requirements
from relbot.model.recipe import Advice, Note
from relbot.model.status import Cell
from relbot.recipes.catalogue import Catalogue
from relbot.site.pipeline import build_site
from relbot.stores.folder import FolderStore
from tests.support.downloads import ON_A_CARD, add_release, withdraw
from tests.support.tools import ROOT, need_tool

MARKUP = "<img src=x onerror=\"document.title='changed'\">"
HEALTH = [
    Cell(arch="gfx906", python="3.12", rocm="6.3", torch="2.10.0", state="published"),
    Cell(arch="gfx1010", python="3.12", rocm="7.2", torch="2.10.0", state="published"),
    Cell(arch="gfx1150", python="3.13", rocm="7.2", torch="2.10.0", state="failed", reason="Out of memory."),
]


def write_site(folder, out, site_url, reason="Wrong sums.", health=HEALTH):
    store = FolderStore.create(folder, rehearsal=True)

    def add(*arguments, notes=(), **fields):
        fields |= {
            "plan": {"rehearsal": True, "advice": Advice(notes=notes)},
            "requirements": Requirements(glibc="2.38"),
        }
        return add_release(folder, *arguments, **fields)

    freezes = Note(id="kernel", text="Kernels from `6.17` freeze at times.", evidence="reported")
    on_mi50 = ON_A_CARD.model_copy(update={"card_arch": "gfx906", "checks": ON_A_CARD.checks[:2]})
    add("2.10.0", "gfx906", rocm="6.3", verification=on_mi50, wheel_tag="cp312-cp312-linux_x86_64")
    for torch, python, rocm in (
        ("2.10.0", "3.12", "7.2"),
        ("2.9.1", "3.12", "7.2"),
        ("2.9.1", "3.12", "6.4"),
    ):
        add(torch, "gfx1010", python, rocm, kernels=True, verification=ON_A_CARD, notes=[freezes])
    add("2.9.1", "gfx1010", "3.13")
    withdraw(store, add("2.11.0", "gfx1010"), reason)
    build_site(store, out, catalogue=Catalogue(DataFiles()), site_url=site_url, health=health)


@contextmanager
def chromium():
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    path = need_tool("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[only_loopback])
        yield browser
        browser.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        write_site(Path(scratch, "store"), Path(scratch, "site"), "https://example.org/wheels/")
        page = browser.new_page(viewport={"width": 960, "height": 600})
        page.goto(Path(scratch, "site/index.html").as_uri() + "?card=Radeon VII")
        page.screenshot(path=ROOT / "docs/site.png", full_page=True)
