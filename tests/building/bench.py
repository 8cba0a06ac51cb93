"""Small projects in real git repositories, plans for them, and `relbot build` to carry those out."""

import json
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

from relbot.model.manifest import Failure, Manifest
from relbot.model.names import BuildKey
from relbot.model.plan import GitSource, Plan, ProjectPlan, Toolchain
from relbot.model.recipe import ProjectRecipe
from relbot.rehearsal import history
from relbot.rehearsal.miniature import THIS_PYTHON
from tests.support.tools import ROOT

TREES = ROOT / "tests/data/building"
PYTHON_TAG = "cp" + THIS_PYTHON.replace(".", "")
VERSIONS = {"torch": "2.16.0", "torchvision": "0.29.2", "torchaudio": "2.11.1"}


class Bench:
    def __init__(self, root, relbot):
        self.root, self._relbot = root, relbot
        self.work, self.out = root / "work", root / "dist"
        self.configure()

    def configure(self, target=None, **build):
        config = {"targets": [target or {"arch": "cpu", "python": THIS_PYTHON}], "build": build}
        write(self.root, {".github/relbot.yml": json.dumps(config)})

    def repository(self, name, *trees, files=None):
        """Make the repository `name`, or add a commit to it."""
        folder = self.root / "upstream" / name
        history.start(folder)
        for tree in trees or ["plain"]:
            shutil.copytree(TREES / tree, folder, dirs_exist_ok=True)
        hipify = {} if trees else {"tools/amd_build/build_amd.py": "open('hipified', 'a').write('once')"}
        write(folder, {"name.txt": name, **hipify, **(files or {})})
        return GitSource(url=str(folder), ref="main", commit=history.commit(folder, "Work"))

    def project(self, name, source=None, *, version=None, **recipe):
        return ProjectPlan(
            name=name,
            upstream_version=VERSIONS.get(name, "1.0"),
            version=version or f"{VERSIONS.get(name, '1.0')}+label",
            fingerprint="0" * 8,
            source=source or self.repository(name),
            recipe=ProjectRecipe(**recipe),
        )

    def plan(self, *projects, arch="cpu", rocm=None, python=THIS_PYTHON, torch="2.16.0", **fields):
        key = BuildKey(torch=torch, rocm=rocm, archs=tuple(arch.split(",")), python=python)
        fields = {
            "gpu_test": False,
            "toolchain": Toolchain(route="system" if rocm else "none", rocm=rocm),
            **fields,
        }
        return Plan(key=key, revision=1, fingerprint="0" * 8, projects=projects, **fields)

    def arguments(self, plan, *options):
        plan.save(self.root / "plan.json")
        chosen = ["--plan", self.root / "plan.json", "--work-dir", self.work, "--out", self.out, *options]
        return ["build", *map(str, chosen)]

    def attempt(self, plan, *options):
        return self._relbot(*self.arguments(plan, *options))

    def build(self, plan, *options):
        outcome = self.attempt(plan, *options)
        assert outcome.code == 0, outcome.err
        return Manifest.load(self.out / "manifest.json")

    def start(self, plan, *options):
        command = [sys.executable, "-m", "relbot", *self.arguments(plan, *options)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    @property
    def log(self):
        return (self.out / "build.log").read_text()

    @property
    def failure(self):
        return Failure.load(self.out / "failure.json")

    def seen(self, name):
        """The environment of the project's last build."""
        return json.loads((self.work / "src" / name / "seen.json").read_text())

    def member(self, manifest, project, ending):
        wheel = next(wheel for wheel in manifest.wheels if wheel.project == project)
        with zipfile.ZipFile(self.out / wheel.name) as archive:
            return archive.read(next(name for name in archive.namelist() if name.endswith(ending)))


def write(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        if content.startswith("#!"):
            path.chmod(0o755)


def built(manifest_log):
    """The projects that a run's log says were compiled."""
    return [
        line.split()[1].partition("-")[0] for line in manifest_log.splitlines() if line.startswith("Built ")
    ]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def fake_rocm(folder, version="7.2.1", *, knows="gfx906 gfx1010"):
    """An installation in AMD's layout, whose hipcc only says whether it knows a GPU."""
    hipcc = f"""#!/bin/sh
for arch in {knows}; do [ "$1" = "--offload-arch=$arch" ] && exit 0; done
echo "clang: error: invalid target ID '${{1#*=}}'" >&2; exit 1
"""
    write(folder, {".info/version": version, "bin/hipcc": hipcc})
    return Toolchain(route="system", rocm=version.rpartition(".")[0], rocm_path=str(folder))
