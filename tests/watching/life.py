"""Plays a maintainer, GitHub and two cards around the real watch, plan, publish, yank and verify commands.

Only the compiler and the card are made up. A torch has each of `faults` unless it has that fault's patch,
and the card fails a fault's check on every build that has the fault.
"""

import re
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from types import SimpleNamespace

from packaging.version import Version

from relbot import failure_file
from relbot.client.choosing import fit, sources
from relbot.client.choosing.target_machine import TargetMachine, Wishes
from relbot.errors import CheckError
from relbot.flow import retest
from relbot.flow.readme import with_markers
from relbot.model.catalogue import CATALOGUE_FILE, Catalogue
from relbot.model.manifest import CheckResult, Manifest, Requirements, Verification
from relbot.model.names import BUILD_WORKFLOW, MANIFEST_FILE
from relbot.model.packages import Package
from relbot.model.plan import Plan
from relbot.model.reroutes import Reroute
from relbot.planning import planner
from relbot.presentation.site import rendering
from relbot.presentation.site.sections import sections
from relbot.publish import wheels
from relbot.recipes import missing_libraries
from relbot.recipes.registry import Recipes
from relbot.startup.settings import Settings
from relbot.stores.github import publishing
from relbot.upstream import git
from tests.support.downloads import NOW, wheel
from tests.support.github_standin.state import BOT, Asset
from tests.support.upstream import RELEASES
from tests.watching import shortcuts

ROCM = "7.2"
CARD, OTHER_CARD = "gfx1030", "gfx1100"
TORCH_DAYS = sorted(about["uploaded"] for about in RELEASES["torch"].values())[-4:]
_PROJECTS = {"boxes": "torchvision"}  # of the faults that are not torch's
_REROUTE = Reroute(operator="topk", remedy="cpu", dtypes=("float16",), origin="gate")


@dataclass(frozen=True)
class Commit:
    """What a branch of the maintainer's repository says."""

    cards: tuple = (CARD,)
    pythons: tuple = ("3.12",)
    flag: str = "0"  # a build variable
    patches: frozenset = frozenset()  # the faults that it mends
    checks: frozenset = frozenset()  # the faults that it looks for
    torch: str | None = None
    private_index: str | None = None


class Life:
    def __init__(self, relbot, hub, world, monkeypatch):
        self.hub, self.world, self._relbot, self._monkeypatch = hub, world, relbot, monkeypatch
        self.branches = {"main": Commit()}
        self.faults = {"sums", "sorts"}
        self.gate_finds_topk = False  # a fault of every torch, which a reroute mends
        self.card_is_lost = False
        self.compiled = Counter()  # by project's name and fingerprint
        self.retested = []
        self.after_each_job = lambda: None
        self._days, self._refs = iter(TORCH_DAYS), cache(git.list_refs)
        hub.actor, hub.files["README.md"] = BOT, with_markers("# Wheels").encode()
        hub.branches.add("try")
        shortcuts.skip_the_sockets(hub, monkeypatch)
        shortcuts.remember_pure_results(monkeypatch)
        monkeypatch.setattr(planner, "Recipes", lambda data: _recipes(data, self._at))
        monkeypatch.setattr(git, "list_refs", lambda url, prefixes: self._refs(url, tuple(prefixes)))
        monkeypatch.setattr(publishing, "_upload", self._upload)
        monkeypatch.setattr(wheels, "_twine_check", lambda paths: None)  # it takes a second
        monkeypatch.setattr(rendering.Renderer, "download_page", lambda *given: "")  # so do these
        monkeypatch.setattr(rendering.Renderer, "build_pages", lambda *given: {})
        monkeypatch.setattr(retest, "verify", self.verify)
        monkeypatch.setenv("GITHUB_OUTPUT", str(world.root.parent / "output"))
        self._last_day = ""
        self.release_torch()

    def release_torch(self):
        last, self._last_day = self._last_day, next(self._days, self._last_day)
        for name, releases in RELEASES.items():
            new = [f"v{v}" for v, about in releases.items() if last < about["uploaded"] <= self._last_day]
            getattr(self.world, name).add(*new)
        self._refs.cache_clear()

    def push(self, branch="main", **changes):
        """Commits on top of main."""
        self.branches[branch] = replace(self.branches["main"], **changes)

    def relbot(self, *arguments, branch="main", code=0):
        self._check_out(branch)
        outcome = self._relbot(*arguments)
        assert code is None or outcome.code == code, outcome.err
        return outcome

    def watch(self):
        """The watch workflow's jobs."""
        (output := self.world.root.parent / "output").write_text("")
        rows = self.relbot("watch", "--json").json["builds"]
        if "\ntrue\n" in output.read_text():
            self.relbot("watch", "--refresh")
        return rows

    def settle(self):
        """Watches, and does what is dispatched, until nothing is left."""
        rows = self.watch()
        for _ in range(60):
            if not (waiting := [one for one in self.hub.dispatches if one.run.status != "completed"]):
                return rows
            for dispatch in waiting:
                if dispatch.workflow == BUILD_WORKFLOW:
                    self.work_on(dispatch)
                else:
                    dispatch.run.finish("success")
            rows = self.watch()
        raise AssertionError(f"The watch never comes to rest: {rows}")

    def work_on(self, dispatch, meanwhile=lambda: None):
        self._monkeypatch.setenv("GITHUB_RUN_ID", str(dispatch.run.id))
        folder = self.world.root.parent / f"run-{dispatch.run.id}"
        job = self._retest if dispatch.inputs.get("again") else self._build
        dispatch.run.finish("success" if job(dispatch, folder, meanwhile) else "failure")
        self._monkeypatch.delenv("GITHUB_RUN_ID", raising=False)
        self.after_each_job()

    def plan_of(self, tag):
        return Manifest.from_json(self.hub.published(str(tag)).files[MANIFEST_FILE], "it").plan

    def faults_of(self, plan):
        patches = (patch for project in plan.projects for patch in project.recipe.patches)
        return self.faults - {patch.name.removesuffix(".patch") for patch in patches}

    def installed(self, card=CARD, python="3.12", source=None):
        """The tag that `relbot install` chooses, from the repository or else `source`."""
        interpreter = SimpleNamespace(
            version=python,
            platform="linux_x86_64",
            implementation="CPython",
            free_threaded=False,
            glibc="2.39",
        )
        machine = TargetMachine((card,), interpreter, Wishes((card,), ROCM))
        try:
            return fit.choose(source or sources.from_repository(None), machine, {}).tag
        except fit.NothingFitsError:
            return None

    def current(self):
        """The current tag of each wanted card and Python. Every place must name the same."""
        self.relbot("index", "--out", self.hub.site)
        catalogue = Catalogue.load(self.hub.site / CATALOGUE_FILE)
        offers = [build.tag for section in sections(catalogue.builds, []) for build in section.offers]
        status = self.relbot("status", "--all", "--json").json
        assert status["pending"] == []
        listed = {release["tag"] for release in status["releases"] if release["state"] == "current"}
        repository, site = sources.from_repository(None), sources.from_site(self.hub.site.as_uri())
        readme, found = self.hub.files["README.md"].decode(), {}
        for row in status["builds"]:
            card, python = row["arch"], row["python"]
            ending = f"-{card}-cp{python.replace('.', '')}-"
            lasting = self.hub.site / card / f"cp{python.replace('.', '')}" / "requirements.txt"
            places = {
                "status": row["current"],
                "status --all": next((tag for tag in listed if ending in tag), None),
                "page": next((tag for tag in offers if ending in tag), None),
                "README": _tag_in(readme, ending),
                "lasting address": _tag_in(lasting.read_text().partition("\n")[0], ending)
                if lasting.exists()
                else None,
                "install": self.installed(card, python, repository),
                "install from the site": self.installed(card, python, site),
                "index": self._newest_on_index(card, python),
            }
            wheel_of = row["current"] and self.plan_of(row["current"]).project("torch").version
            assert places == dict.fromkeys(places, row["current"]) | {"index": wheel_of}
            found[card, python] = row["current"]
        assert (self.hub.latest.tag in listed) if listed else self.hub.latest is None
        assert not any(self.hub.published(tag).prerelease for tag in listed)
        return found

    def _newest_on_index(self, card, python):
        """The version of torch that pip takes from the index when none is pinned."""
        page = self.hub.site / card / f"rocm{ROCM}/simple/torch/index.html"
        links = (
            [line for line in page.read_text().splitlines() if "yanked" not in line] if page.exists() else []
        )
        versions = re.findall(rf">torch-([^-]+)-cp{python.replace('.', '')}-", "\n".join(links))
        return max(versions, key=Version, default=None)

    def _upload(self, client, draft, file):
        """Other tests upload over HTTP."""
        shutil.copy(file, blob := self.hub.new_blob())
        release = next(release for release in self.hub.releases if release.id == draft["id"])
        release.assets.append(Asset(file.name, blob, blob.stat().st_size, None))

    def _check_out(self, branch):
        self._at = commit = self.branches[branch]
        root = self.world.root
        self._monkeypatch.setenv("GITHUB_REF", f"refs/heads/{branch}")
        target = {"python": commit.pythons, "rocm": ROCM, "env": {"TRY": commit.flag}, "previews": False}
        target |= {"torch": commit.torch} if commit.torch else {}
        publish = {"private-index": commit.private_index} if commit.private_index else {}
        self.world.configure(
            *(target | {"arch": card} for card in commit.cards), watch={"per-runner": 9}, publish=publish
        )
        rules = [
            {"id": f"fix-{name}", "project": _PROJECTS.get(name, "torch"), "patches": f"{name}.patch"}
            for name in sorted(commit.patches)
        ]
        rules += [
            {"id": f"find-{name}", "gpu-checks": {"id": name, "title": name, "script": f"{name}.py"}}
            for name in sorted(commit.checks)
        ]
        self.world.recipe(*rules, amends="rocm")
        for name in commit.patches | commit.checks:
            patch = f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-wrong\n+right\n"
            for path, content in ((f"patches/{name}.patch", patch), (f"files/{name}.py", f"# {name}\n")):
                (root / path).parent.mkdir(exist_ok=True)
                (root / path).write_text(content)
        (root / "README.md").write_bytes(self.hub.files["README.md"])

    def _build(self, dispatch, folder, meanwhile):
        inputs, branch, dist = dispatch.inputs, dispatch.ref, folder / "dist"
        chosen = [f"--{name}={inputs[name]}" for name in ("arch", "python", "torch", "rocm", "os")]
        chosen += [f"--{flag}" for flag in ("rebuild", "untested") if inputs.get(flag) == "true"]
        self.relbot("plan", "--out", plan_file := folder / "plan.json", *chosen, branch=branch)
        if not plan_file.exists():
            return True
        self.compile(Plan.load(plan_file), dist)
        meanwhile()
        try:
            self.verify(dist)
        except CheckError:
            result = "--job=build=failure"
        else:
            refused = self.relbot("publish", dist, "--plan", plan_file, branch=branch, code=None)
            assert refused.code == 0 or re.search("torch of the yanked|took the name", refused.err), (
                refused.err
            )
            result = f"--job=publish={'failure' if refused.code else 'success'}"
        if branch == "main":
            self.relbot("report", dist, "--plan", plan_file, result)
        return result.endswith("success")

    def _retest(self, dispatch, folder, meanwhile):
        tag = dispatch.inputs["again"]
        self.retested.append(tag)
        self.relbot("plan", "--again", tag)
        verified = self.relbot("verify", tag, "--out", folder, code=None)
        recorded = self.relbot("publish", folder, "--again", tag, code=None)
        assert self.card_is_lost or (verified.code in (0, 5) and recorded.code == 0), (
            verified.err + recorded.err
        )
        return not (verified.code or recorded.code)

    def compile(self, plan, dist):
        dist.mkdir()
        packages, python = [], plan.key.python_tag
        for project in plan.projects:
            if project.reuse:
                name, tag = project.reuse.name, project.reuse.url.split("/")[-2]
                shutil.copy(
                    next(a.path for a in self.hub.published(tag).assets if a.name == name), dist / name
                )
            else:
                self.compiled[project.name, project.fingerprint] += 1
                tag, module = f"{python}-{python}-linux_x86_64", f"# {plan.tag}\n"
                name, content, _ = wheel(project.name, project.version, tag=tag, module=module)
                (dist / name).write_bytes(content)
            packages.append(Package.of(dist / name, "main").model_copy(update={"requires_python": ">=3.9"}))
        manifest = Manifest(plan=plan, relbot="0", built_at=NOW, packages=tuple(packages))
        _with_settings(manifest, dist, ()).save(dist / MANIFEST_FILE)

    def verify(self, dist, **options):
        manifest = Manifest.load(dist / MANIFEST_FILE)
        plan, results = (
            manifest.plan,
            [CheckResult(id="import", title="Import", on_gpu=False, outcome="passed")],
        )
        for check in plan.advice.gpu_checks if plan.gpu_test else ():
            wrong = check.id in self.faults_of(plan)
            outcome = "failed" if wrong else "passed"
            results.append(CheckResult(id=check.id, title="", on_gpu=True, outcome=outcome, wrong=wrong))
        if self.card_is_lost:
            results.append(CheckResult(id="gpu", title="GPU", on_gpu=True, outcome="failed"))
        if self.gate_finds_topk and plan.gpu_test and _REROUTE not in manifest.reroutes:
            manifest = _with_settings(manifest, dist, [_REROUTE])
        seen = Verification(checks=tuple(results), card="A card" if plan.gpu_test else None)
        manifest = manifest.model_copy(update={"verification": seen, "requirements": Requirements()})
        manifest.save(dist / MANIFEST_FILE)
        if seen.blocking:
            failure_file.record(dist, "verify", problem := CheckError("A check failed."), plan.tag)
            raise problem
        return manifest


def _with_settings(manifest, dist, measured):
    for old in manifest.with_role("settings"):
        (dist / old.name).unlink()
    reroutes = missing_libraries.of_release(manifest.plan, (), measured)
    packages = (*manifest.wheels, Settings.of(manifest.plan, reroutes).write_wheel(dist))
    return manifest.model_copy(update={"packages": packages, "reroutes": reroutes})


_RECIPES = {}


def _recipes(data, commit):
    """Reads the recipes of a commit once, and resolves each query once."""
    if (key := (data, commit.patches, commit.checks)) in _RECIPES:
        return _RECIPES[key]
    recipes = _RECIPES[key] = Recipes(data)
    resolve, resolved = recipes.resolve, {}
    recipes.resolve = lambda query: (
        resolved.get(repr(query)) or resolved.setdefault(repr(query), resolve(query))
    )
    return recipes


def _tag_in(content, ending):
    match = re.search(rf"torch[\d.]+-rocm[\d.]+{ending}r\d+-[0-9a-f]{{8}}", content)
    return match and match[0]
