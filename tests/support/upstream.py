"""Upstream for planning: real git repositories with nothing to build in them, and a real package index."""

import json
import subprocess
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from relbot.model.manifest import Manifest
from relbot.model.packages import Package
from relbot.model.plan import Plan
from relbot.startup.settings import Settings
from tests.support.downloads import sha256
from tests.support.index import RELEASES, Index
from tests.support.sdk import SdkIndex, stock_keys

__all__ = ["RELEASES", "Index", "World", "release_files", "world"]

_ABOUT_ROCM = {"rocm", "toolchain", "runtime", "rocm-path"}


class Repository:
    def __init__(self, path):
        self.path = path
        subprocess.run(["git", "init", "--quiet", "--bare", "--template=", path], check=True)
        self._commits = 0

    def add(self, *refs, files=None):
        """Give each tag or `release/` branch a new commit; a name that starts with refs/ is taken whole."""
        script = ""
        for ref in refs:
            self._commits += 1
            kind = "" if ref.startswith("refs/") else "refs/heads/" if "release/" in ref else "refs/tags/"
            script += f"commit {kind}{ref}\n"
            script += f"committer relbot <relbot@example.invalid> {self._commits} +0000\ndata 0\n"
            for name, content in (files or {}).items():
                script += f"M 644 inline {name}\ndata {len(content)}\n{content}\n"
        self.git("fast-import", "--quiet", "--force", stdin=script)

    def commit(self, ref):
        return self.git("rev-parse", f"{ref}^{{commit}}").strip()

    def git(self, *arguments, stdin=""):
        command = ["git", "-c", "user.name=relbot", "-c", "user.email=relbot@example.invalid", *arguments]
        # As bytes, since Windows would change the line ends of text.
        ran = subprocess.run(command, cwd=self.path, input=stdin.encode(), check=True, capture_output=True)
        return ran.stdout.decode()


class World:
    """Four upstream repositories, and a maintainer's repository that watches them.

    `amd` stands in for AMD's index. A target that names nothing about ROCm gets the keys that `init` writes.
    """

    def __init__(self, folder, amd):
        self.torch, self.torchvision, self.torchaudio, self.rocm = (
            Repository(folder / name) for name in ("pytorch", "vision", "audio", "ROCm")
        )
        self.amd = amd
        self.root = folder / "wheels"
        self.store = folder / "store"
        (self.root / ".github").mkdir(parents=True)
        self.configure()

    @property
    def upstream(self):
        """The config's `upstream` section, which points at the stand-ins."""
        sources = {name: str(getattr(self, name).path) for name in (*RELEASES, "rocm")} | {"index": "none"}
        return sources | {"rocm-index": self.amd.url}

    def configure(self, *targets, upstream=None, **sections):
        """Writes the config. Each target is for gfx906 and Python 3.12, unless it says otherwise."""
        targets = [self._completed(target) for target in targets or [{}]]
        config = {"targets": targets, "upstream": self.upstream | (upstream or {}), **sections}
        (self.root / ".github/relbot.yml").write_text(json.dumps(config, indent=1))

    def _completed(self, target):
        target = {"arch": "gfx906", "python": "3.12"} | target
        if target.keys() & _ABOUT_ROCM:
            return target
        return target | stock_keys(target["arch"])

    def recipe(self, *rules, amends="gfx906"):
        (self.root / "recipes").mkdir(exist_ok=True)
        (self.root / "recipes/mine.yml").write_text(json.dumps({"amends": amends, "rules": rules}))

    def release_until(self, day="9999"):
        for project, releases in RELEASES.items():
            getattr(self, project).add(
                *(f"v{v}" for v, about in releases.items() if about["uploaded"] <= day)
            )


@pytest.fixture
def world(tmp_path, monkeypatch):
    """The stock config: gfx906 on the recommended nightly. `world.amd` is AMD's index."""
    with SdkIndex().release_recommended() as amd:
        made = World(tmp_path, amd)
        monkeypatch.chdir(made.root)
        yield made


def release_files(plan_file):
    """(tag, assets) of a release of this plan, with stand-in bytes for the wheels that it builds."""
    plan = Plan.load(Path(plan_file))
    packages = []
    for project in plan.projects:
        name = (
            f"{project.name}-{project.version}-{plan.key.python_tag}-{plan.key.python_tag}-linux_x86_64.whl"
        )
        digest = project.reuse.sha256 if project.reuse else sha256(f"{plan.tag} {name}".encode())
        packages.append(
            Package(
                name=name,
                role="extra" if project.extra else "main",
                size=1,
                sha256=digest,
                project=project.name,
                version=project.version,
            )
        )
    with tempfile.TemporaryDirectory() as scratch:
        packages.append(Settings.of(plan, plan.advice.reroutes).write_wheel(Path(scratch)))
    manifest = Manifest(plan=plan, relbot="0", built_at=datetime.now(UTC), packages=tuple(packages))
    return str(plan.tag), {"manifest.json": manifest.to_json().encode()}
