"""A site made by the real `run`, `yank` and `index`, from the miniature upstream.

The browser tests use it, and `python -m tests.presentation.site.example` saves it as docs/site.png.
"""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from relbot.cli import main
from relbot.datafiles import DataFiles
from relbot.recipes.registry import Recipes
from relbot.rehearsal.miniature import THIS_PYTHON
from relbot.rehearsal.target import choose_target
from relbot.stores.folder import FolderStore
from tests.support import miniature
from tests.support.tools import ROOT, need_tool

WITHDRAWN = "2.16.1"


class Example:
    """gfx906 has two releases, of which the newer is withdrawn. The build for gfx900 fails."""

    def __init__(self, folder, site_url, reason="Sums of more than a million numbers are wrong."):
        miniature.hip_rocm()
        self.folder, self.store = folder, FolderStore.create(folder / "store", rehearsal=True)
        recipes = Recipes(DataFiles())
        target = choose_target(["gfx906"], recipes, folder)
        assert target.rocm, target.why_no_gpu
        self.rocm = target.rocm.series
        upstream = miniature.create_upstream(folder / "upstream", rocm=target.rocm.version)
        settings = {
            "publish": {"site-url": site_url},
            "relbot-source": "git+https://example.org/relbot@" + "a" * 40,
        }
        self.config = upstream.write_repository(
            folder / "wheels", arch="gfx906", target=target.settings(recipes), settings=settings
        )

        assert self._run() == 0
        miniature.add_release(upstream.torch, WITHDRAWN)
        assert self._run() == 0
        self._add_target(arch="gfx900", env={"CFLAGS": "-Werror -Wmissing-prototypes"})
        assert self._run() != 0
        (newest,) = (tag for tag in self.store.tags() if tag.startswith(f"torch{WITHDRAWN}-"))
        assert self.relbot("yank", newest, "--reason", reason) == 0
        assert self.relbot("index") == 0

    def relbot(self, *arguments):
        return main([*map(str, arguments), "--config", str(self.config), "--store", str(self.store.path)])

    def _run(self):
        return self.relbot("run", "--work-dir", self.folder / "work")

    def _add_target(self, **changes):
        config = json.loads(self.config.read_text())
        config["targets"].append(config["targets"][0] | changes)
        self.config.write_text(json.dumps(config))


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
        example = Example(Path(scratch), "https://example.org/wheels/")
        page = browser.new_page(viewport={"width": 960, "height": 600})
        page.goto(f"{example.store.site_url}index.html?card=Radeon VII&python={THIS_PYTHON}")
        page.get_by_text("Good to know").first.click()
        page.click(".gpu:visible .others summary")
        page.screenshot(path=ROOT / "docs/site.png", full_page=True)
