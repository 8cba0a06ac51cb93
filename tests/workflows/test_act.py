"""The generated workflows, run by act. Every job installs relbot from its wheel, as on a runner.

test_stock_config.py takes the usual way through them. These tests take the other ways.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest

from relbot.flow.readme import with_markers
from relbot.inspection.wheels import inspect_wheels
from relbot.model.manifest import Manifest
from relbot.model.names import BUILD_WORKFLOW, WATCH_WORKFLOW
from relbot.rehearsal import history
from relbot.rehearsal.miniature import THIS_PYTHON
from tests.support import miniature
from tests.support.sdk import NIGHTLY
from tests.workflows.projects import FAILED, PASSED, Project, hub, set_up_stock
from tests.workflows.repositories import copy_relbot, load, write

__all__ = ["hub", "set_up_stock"]


@pytest.fixture
def set_up(relbot, hub, wheel, tmp_path, monkeypatch):
    """Makes a repository whose one target has no pip SDK: `cpu`, which is quickest, or the runner's ROCm."""

    def make(arch, rocm=None, target=None, **settings):
        upstream = miniature.create_upstream(tmp_path / "upstream", rocm=f"{rocm or '7.2'}.0")
        root = tmp_path / "wheels"
        history.start(root)
        shutil.copy(wheel, root)
        settings["relbot-source"] = wheel.name
        upstream.write_repository(root, arch=arch, rocm=rocm, target=target, settings=settings)
        monkeypatch.chdir(root)
        assert relbot("generate").code == 0
        return Project.push(root, upstream, hub)

    return make


def pip_install(folder, *arguments):
    """Returns what the installed wheels compute."""
    env = os.environ | {"PIP_CONFIG_FILE": os.devnull}  # no other index, and no constraint
    install = [sys.executable, "-m", "pip", "--isolated", "install", "--disable-pip-version-check"]
    subprocess.run([*install, "--no-cache-dir", "--target", folder, *arguments], env=env, check=True)
    program = (
        "import json, torch, torchvision, torchaudio; m = torch.tensor([[1, 2], [3, 4]]);"
        "print(json.dumps([torch.__version__, torch.cuda.get_arch_list(), (m @ m).tolist()]))"
    )
    return json.loads(subprocess.check_output([sys.executable, "-S", "-c", program], cwd=folder))


@pytest.mark.slow
def test_the_runners_own_rocm_gives_installable_wheels(set_up, tmp_path):
    rocm = miniature.hip_rocm()
    project = set_up("gfx906", rocm)
    hub, act = project.hub, project.act
    expected = [f"2.16.0+rocm{rocm}.gfx906", ["gfx906"], [[7, 10], [15, 22]]]

    act.schedule().assert_jobs(watch=PASSED)
    dispatch = project.only_dispatch(BUILD_WORKFLOW)
    built = act.take(dispatch)
    built.assert_jobs(plan=PASSED, build=PASSED, publish=PASSED, report=PASSED)

    (release,) = hub.releases
    assert (release.tag, release.draft, hub.issues) == (dispatch.inputs["tag"], False, [])
    wheels = sorted(name for name in release.files if name.endswith(".whl"))
    assert (built.folder / "attested").read_text().split() == wheels
    assert [path.name for path in built.artifact("wheels").iterdir()] == ["manifest.json"]
    for name in wheels:
        (tmp_path / name).write_bytes(release.files[name])
    inspected = inspect_wheels([tmp_path / name for name in wheels if name.startswith("torch")])
    assert [list(file.archs) for file in inspected.files] == [["gfx906"], [], ["gfx906"]]
    links = [hub.store().asset_url(release.tag, name) for name in wheels]
    assert pip_install(tmp_path / "from-assets", "--no-index", *links) == expected

    hub.site.mkdir()  # Pages was off until now
    act.take(project.only_dispatch(WATCH_WORKFLOW)).assert_jobs(watch=PASSED, deploy=PASSED)
    assert len(hub.dispatches) == 2
    index = f"{hub.site_url}gfx906/rocm{rocm}/simple/"
    names = ("torch", "torchvision", "torchaudio", "relbot-settings")
    assert pip_install(tmp_path / "from-index", "-i", index, *names) == expected


def test_a_broken_commit_opens_an_issue_instead(set_up, relbot):
    project = set_up("cpu")
    miniature.break_build(project.upstream.torch)
    miniature.add_release(project.upstream.torch, "2.16.1")
    assert relbot("dispatch", "--arch", "cpu", "--python", THIS_PYTHON).code == 0
    dispatch = project.only_dispatch(BUILD_WORKFLOW)

    project.act.take(dispatch).assert_jobs(plan=PASSED, build=FAILED, report=PASSED)

    (issue,) = project.hub.issues
    assert "2.16.1" in issue.title
    for fact in (miniature.COMPILER_ERROR, f"/actions/runs/{dispatch.run.id}", "relbot build --arch cpu"):
        assert fact in issue.body
    assert (project.hub.releases, project.hub.dispatches) == ([], [dispatch])


@pytest.mark.slow
def test_a_rehearsal_goes_through_every_job_and_leaves_nothing(set_up_stock, relbot):
    project = set_up_stock({"gpu-test": False})
    assert relbot("dispatch", "--rehearse").code == 0
    dispatch = project.only_dispatch(BUILD_WORKFLOW)

    rehearsed = project.act.take(dispatch)

    rehearsed.assert_jobs(plan=PASSED, build=PASSED, publish=PASSED)
    assert rehearsed.steps["build", "Preflight for the real build"] == PASSED
    assert set(project.amd.downloads) == set(project.amd.files_for(NIGHTLY, ["gfx906"]))
    assert rehearsed.steps["publish", "Check that the token could publish"] == PASSED
    plan = Manifest.load(rehearsed.artifact("wheels") / "manifest.json").plan
    assert (plan.rehearsal, plan.key.archs) == (True, ("gfx906",))
    hub = project.hub
    assert (hub.releases, hub.tags, hub.issues, hub.dispatches) == ([], set(), [], [dispatch])
    assert not (rehearsed.folder / "attested").exists()


@pytest.mark.slow
def test_a_rehearsal_fails_on_a_runner_that_cannot_do_the_real_build(set_up, relbot):
    project = set_up("cpu", target={"env": {"CC": "/no/such/compiler"}})
    assert relbot("dispatch", "--arch", "cpu", "--python", THIS_PYTHON, "--rehearse").code == 0

    ran = project.act.take(project.only_dispatch(BUILD_WORKFLOW))

    ran.assert_jobs(plan=PASSED, build=PASSED, publish=FAILED)
    assert ran.steps["publish", "Check that the token could publish"] == PASSED
    assert ran.steps["publish", "Fail a rehearsal whose runner cannot do the real build"] == FAILED


@pytest.mark.slow
def test_a_trial_on_another_runner_builds_the_branchs_recipe_and_publishes_nothing(set_up, relbot):
    project = set_up("cpu")
    hub, root = project.hub, project.act.root
    write(root, "recipes/mend.yml", "amends: cpu\nrules: [{id: mend, env: {MENDED: '1'}}]\n")
    hub.branches.add("mend")
    project.act.labels = ("spare",)
    assert relbot("dispatch", "--from-branch", "mend", "--runs-on", "spare", "--untested").code == 0

    ran = project.act.take(project.only_dispatch(BUILD_WORKFLOW))

    ran.assert_jobs(plan=PASSED, build=PASSED)
    manifest = Manifest.load(ran.artifact("wheels") / "manifest.json")
    assert manifest.plan.project("torch").recipe.env["MENDED"] == "1"
    assert manifest.verification
    assert (hub.releases, hub.tags, hub.issues) == ([], set(), [])


@pytest.mark.slow
def test_a_test_runner_without_a_gpu_blocks_the_release(set_up_stock, relbot):
    project = set_up_stock({"runs-on": "compiler", "test-runs-on": "card"})
    project.act.labels = ("compiler", "card")
    assert relbot("watch").code == 0

    ran = project.act.take(project.only_dispatch(BUILD_WORKFLOW))

    ran.assert_jobs(plan=PASSED, build=PASSED, test=FAILED, report=PASSED)
    assert ("build", "Verify") not in ran.steps
    (issue,) = project.hub.issues
    assert "GPU" in issue.body
    assert project.hub.releases == []


@pytest.mark.slow
def test_a_plan_that_the_runner_replaced_is_not_published(set_up, relbot):
    project = set_up("cpu")
    assert relbot("watch").code == 0

    ran = project.act.take(project.only_dispatch(BUILD_WORKFLOW), planted={"plan/plan.json": "{}"})

    ran.assert_jobs(plan=PASSED, build=PASSED, publish=FAILED, report=PASSED)
    assert ran.steps["publish", "Check the plan's seal"] == FAILED
    assert (project.hub.releases, len(project.hub.issues)) == ([], 1)


@pytest.mark.slow
def test_every_variant_at_once_publishes_where_attesting_is_refused_and_only_once(set_up, relbot):
    project = set_up("cpu")
    config = load(project.act.root / ".github/relbot.yml")
    config["targets"] += [
        {
            "arch": "gfx906",
            "python": "3.12",
            "rocm": "7.2",
            "toolchain": "container",
            "image": "acme/rocm:7.2",
        },
        {"arch": "cpu", "python": THIS_PYTHON, "os": "windows"},
    ]
    (project.act.root / ".github/relbot.yml").write_text(json.dumps(config))
    assert relbot("generate").code == 0
    project.act.env["STANDIN_NO_ATTESTATIONS"] = "1"
    assert relbot("dispatch", "--arch", "cpu", "--python", THIS_PYTHON, "--os", "linux").code == 0
    dispatch = project.only_dispatch(BUILD_WORKFLOW)

    project.act.take(dispatch).assert_jobs(plan=PASSED, build=PASSED, publish=PASSED, report=PASSED)
    shutil.rmtree(project.act.scratch / str(dispatch.run.id))
    project.act.take(dispatch).assert_jobs(plan=PASSED)

    assert (len(project.hub.releases), project.hub.issues) == (1, [])


@pytest.mark.slow
def test_a_scheduled_watch_leaves_the_deployment_to_a_dispatched_one(set_up):
    project = set_up("cpu", watch={"releases": False})
    project.hub.site.mkdir()  # this commit has been deployed before

    project.act.schedule().assert_jobs(watch=PASSED)
    project.act.take(project.only_dispatch(WATCH_WORKFLOW)).assert_jobs(watch=PASSED, deploy=PASSED)
    project.act.schedule().assert_jobs(watch=PASSED)

    assert (project.hub.site / "index.html").is_file()
    assert len(project.hub.dispatches) == 1


@pytest.mark.slow
def test_the_readmes_table_is_committed_by_a_job_of_its_own(set_up):
    project = set_up("cpu", publish={"pages": False})
    readme = with_markers("# Ours\n")
    write(project.act.root, "README.md", readme)
    project.hub.files["README.md"] = readme.encode()

    project.act.schedule().assert_jobs(watch=PASSED, refresh=PASSED)

    assert b"2.16.0" in project.hub.files["README.md"]


@pytest.mark.slow
def test_without_a_source_relbot_comes_from_the_checkout_or_not_at_all(set_up, relbot):
    project = set_up("cpu", publish={"pages": False})
    root = project.act.root
    config = load(root / ".github/relbot.yml")
    del config["relbot-source"]
    (root / ".github/relbot.yml").write_text(json.dumps(config))
    assert relbot("generate").code == 0

    refused = project.act.schedule()
    refused.assert_jobs(watch=FAILED)
    assert refused.steps["watch", "Install relbot"] == FAILED
    assert "Set relbot-source" in refused.log

    copy_relbot(root)
    project.act.schedule().assert_jobs(watch=PASSED)
    project.only_dispatch(BUILD_WORKFLOW)
