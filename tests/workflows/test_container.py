"""The build job's own steps, as root in a bare Debian with hipcc, and then as a user on the same folders.

bubblewrap stands in for Docker, and tests/support/runner.py for GitHub's runner.
"""

import html
import json
import os
import re
import shutil
import subprocess
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from relbot import containers
from relbot.inspection.wheels import inspect_wheels
from relbot.model.manifest import Failure, Manifest
from relbot.rehearsal import history
from tests.support import debian, miniature
from tests.support.github_standin import GitHubStandIn
from tests.support.runner import HOME, USER, Runner
from tests.support.tools import need_tool
from tests.workflows.repositories import BUILD, load, write

pytestmark = pytest.mark.slow

# What ROCm-docker's Dockerfile-ubuntu-24.04-complete installs, with hipcc for rocm-dev and rocm-libs.
IMAGE = ("ca-certificates", "curl", "libnuma-dev", "gnupg", "sudo", "kmod", "file")
IMAGE += ("python3-dev", "python3-pip", "build-essential", "hipcc")
PYTHON, ROCM = "3.13", "5.7"  # Debian 13's
BARE, FULL = "acme/rocm:bare", "acme/rocm:with-tools"
HANGING = "the miniature hangs on purpose"


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """The bare root, and a copy with the tools, which is both a second image and the runner's machine."""
    kept = os.environ.get("RELBOT_TEST_ROOTS")
    folder = Path(kept) if kept else tmp_path_factory.mktemp("roots")
    bare, full = debian.create(folder / "bare", *IMAGE), folder / "full"
    assert debian.inside(bare, "for x in git ccache cmake uv; do command -v $x; done").stdout == ""
    # Local folders stand in for servers, so both root and the user must trust them.
    trust = f"[safe]\ndirectory = {tmp_path_factory.getbasetemp()}/*\n"
    if not full.exists():
        set_up = f"{containers.install_command()} && useradd --uid {USER} runner"
        made = debian.inside(debian.copy(bare, full), set_up)
        assert made.returncode == 0, made.stdout
    for root in (bare, full):
        write(root, "etc/gitconfig", trust)
    yield {BARE: bare, FULL: full}
    if not kept:
        shutil.rmtree(folder)


class Project:
    """A repository with a gfx906 target in a container and a cpu target on the host, and its one runner."""

    def __init__(self, relbot, hub, images, wheel, folder, monkeypatch, target):
        self.relbot, self.hub, self.folder, self.monkeypatch = relbot, hub, folder, monkeypatch
        self.upstream = miniature.create_upstream(folder / "upstream", rocm=f"{ROCM}.0")
        self.root, self.numbers = folder / "wheels", count(1)
        history.start(self.root)
        shutil.copy(wheel, self.root)
        settings = {"relbot-source": wheel.name, "build": {"work-dir": f"{HOME}/work"}}
        path = self.upstream.write_repository(
            self.root, arch="gfx906", python=PYTHON, rocm=ROCM, target=target, settings=settings
        )
        config = load(path)
        config["targets"].append({"arch": "cpu", "python": PYTHON})
        path.write_text(json.dumps(config))
        monkeypatch.chdir(self.root)
        assert relbot("generate").code == 0
        history.commit(self.root, "Build wheels")
        self.runner = Runner(folder / "runner", images[FULL], images, self.root, folder / "upstream")

    def build(self, arch, *flags, rehearse=False, stop=None, then=()):
        """Plans here, and has the runner take the build job, with the steps `then` added before its last."""
        number = next(self.numbers)
        run = self.folder / f"run-{number}"
        self.artifacts = run / "artifacts"
        self.plan = self.artifacts / "plan/plan.json"
        self.monkeypatch.setenv("GITHUB_OUTPUT", str(write(run, "outputs", "")))
        planned = self.relbot("plan", "--arch", arch, "--python", PYTHON, "--out", self.plan, *flags)
        assert planned.code == 0, planned.err
        outputs = re.findall(r"^([\w-]+)<<\w+\n(.*)\n", (run / "outputs").read_text(), re.MULTILINE)
        env = dict(self.hub.env, GITHUB_RUN_ID=str(number))
        context = {f"needs.plan.outputs.{name}": value for name, value in outputs}
        context |= {"inputs.arch": arch, "inputs.rehearse": rehearse}
        context |= {"github.token": env.pop("GITHUB_TOKEN"), "github.run_attempt": 1}
        workflow = load(self.root / BUILD)
        workflow["jobs"]["build"]["steps"][-1:-1] = then
        self.take = partial(self.runner.take, workflow, run=run, context=context, env=env)
        return self.take("build", stop=stop)

    def not_the_users(self):
        return [path for path in self.runner.home.rglob("*") if path.lstat().st_uid != USER][:10]

    def hang(self):
        setup = self.upstream.torch / "setup.py"
        setup.write_text(f"import time; print({HANGING!r}); time.sleep(600)\n{setup.read_text()}")
        miniature.add_release(self.upstream.torch, "2.16.1")

    def assert_the_host_builds(self):
        """From a new commit, which git must write into the clone that the container left."""
        write(self.root, "recipes/README", "changed")
        history.commit(self.root, "Change a file")
        ran = self.build("cpu", "--torch", "2.16.0")
        ran.assert_status("success")
        assert Manifest.load(self.artifacts / "wheels/manifest.json").verification
        assert f" in {HOME}/work\n" in ran.logs["Build"]
        cleaned = self.runner.as_user("rm -rf work .cache _work/wheels _work/_tool")
        assert cleaned.returncode == 0, cleaned.stdout


@pytest.fixture
def set_up(relbot, images, wheel, tmp_path, monkeypatch):
    with GitHubStandIn() as hub:
        for name, value in hub.env.items():
            monkeypatch.setenv(name, value)

        def make(image, target=None):
            target = {"toolchain": "container", "image": image, **(target or {})}
            return Project(relbot, hub, images, wheel, tmp_path, monkeypatch, target)

        yield make
    shutil.rmtree(tmp_path / "runner", ignore_errors=True)


def cache_hits(folder):
    return sum(step.cache_hits for step in Manifest.load(folder / "manifest.json").steps)


def assert_the_dockerfile_installs(project, image):
    """Runs the RUN and ENV lines of the download page's Dockerfile."""
    project.hub.site.mkdir()
    assert project.relbot("index", "--out", project.hub.site).code == 0
    page = html.unescape((project.hub.site / "index.html").read_text())
    lines = re.findall(r"(?m)^(?:RUN|ENV) [^<\n]+", page)
    script = [line.removeprefix("RUN ").replace("ENV ", "export ") for line in lines]
    program = "import torch, torchvision, torchaudio; print(torch.__version__)"
    script.append(f"python -c '{program}'")
    ran = debian.inside(debian.copy(image, project.runner.folder / "image"), " && ".join(script))
    assert (ran.returncode, ran.stdout.split()[-1]) == (0, f"2.16.0+rocm{ROCM}.gfx906"), ran.stdout[-4000:]


# The miniature needs less than PyTorch. Preflight takes a source that it cannot see for the real one.
REAL_PREFLIGHT = {
    "name": "Real preflight",
    "continue-on-error": True,
    "run": """sed 's|"url": "/|"url": "http://127.0.0.1:9/|' relbot-plan/plan.json > /tmp/plan.json
        relbot build --plan /tmp/plan.json --dry-run --work-dir /tmp/work""",
}


def test_a_bare_image_builds_a_release_and_leaves_the_runner_fit_for_a_host_job(set_up, relbot, images):
    project = set_up(BARE)

    ran = project.build("gfx906", then=[REAL_PREFLIGHT])

    ran.assert_status("success")
    assert project.not_the_users() == []
    assert not (project.runner.home / "work").exists()
    wheels = project.artifacts / "wheels"
    inspected = inspect_wheels(sorted(wheels.glob("torch*.whl")))
    assert [list(file.archs) for file in inspected.files] == [["gfx906"], [], ["gfx906"]]
    assert relbot("publish", wheels, "--plan", project.plan).code == 0
    assert [release.draft for release in project.hub.releases] == [False]
    lacking = ran.logs["Real preflight"]
    assert "RCCL" in lacking  # the real image has ROCm's libraries, and this one has not
    assert re.findall(r"pkg-config|libdrm|libpng|libjpeg", lacking) == []
    assert_the_dockerfile_installs(project, images[BARE])

    # A new container has only the volume to remember the first by.
    miniature.add_release(project.upstream.torch, "2.16.1")
    project.build("gfx906").assert_status("success")
    assert (cache_hits(wheels), cache_hits(project.artifacts / "wheels") > 0) == (0, True)

    project.assert_the_host_builds()


def test_a_failed_build_hands_over_its_log_and_the_workspace(set_up, relbot, images):
    project = set_up(FULL)
    miniature.break_build(project.upstream.torch)
    miniature.add_release(project.upstream.torch, "2.16.1")
    broken = history.git(project.upstream.torch, "grep", "-l", miniature.COMPILER_ERROR)

    ran = project.build("gfx906")

    ran.assert_status("failure")
    assert "Reading package lists" not in "".join(ran.logs.values())
    log, plan = project.artifacts / "log-1", project.plan
    assert miniature.COMPILER_ERROR in (log / "build.log").read_text()
    assert project.not_the_users() == []
    project.assert_the_host_builds()

    # The issue's own commands lead from a new container to the failed tree, and from there to a patch.
    assert relbot("report", log, "--plan", plan, "--job", "build=failure").code == 0
    enter, _, shell, patch, *_ = re.findall(r"```sh\n(.*)\n", project.hub.issues[0].body)
    volume, cache = re.search(r"-v ([\w-]+):(\S+)", enter).groups()
    mounts = ["--bind", project.runner.volumes / volume, cache, "--bind", project.root, "/repo"]
    mounts += ["--ro-bind", need_tool("uv"), "/mnt/uv"]
    subprocess.run(["chown", "-R", str(USER), project.root], check=True)
    mended = debian.inside(
        debian.copy(images[FULL], project.runner.folder / "entered"),
        f"""set -e; cd /repo; /mnt/uv tool install --quiet ./relbot-*.whl
        {shell} -- sed -i /^#error/d {broken}; {shell} -- python setup.py build; {patch}""",
        *mounts,
        UV_TOOL_BIN_DIR="/usr/local/bin",
        RELBOT_CACHE_DIR=cache,
    )
    assert mended.returncode == 0, mended.stdout
    (saved,) = project.root.glob("patches/*.patch")
    assert f'-#error "{miniature.COMPILER_ERROR}"' in saved.read_text()


def test_a_cancelled_build_is_stopped_before_its_log_is_handed_over(set_up):
    project = set_up(FULL)
    project.hang()

    project.build("gfx906", stop=("cancelled", HANGING)).assert_status("cancelled")

    assert "interrupted" in Failure.load(project.artifacts / "log-1/failure.json").message
    assert project.not_the_users() == []


def test_a_runner_that_is_lost_during_the_build_can_take_a_host_job(set_up):
    project = set_up(FULL)
    project.hang()

    project.build("gfx906", stop=("lost", HANGING)).assert_status("lost")

    assert project.not_the_users()
    project.assert_the_host_builds()


def test_a_separate_test_job_finds_no_gpu_and_hands_the_workspace_back(set_up):
    project = set_up(FULL, {"gpu-test": True, "test-runs-on": "card"})
    project.build("gfx906").assert_status("success")

    ran = project.take("test")

    ran.assert_status("failure")
    assert [name for name, outcome in ran.steps.items() if outcome != "success"] == ["Verify"]
    assert "GPU" in Failure.load(project.artifacts / "log-1/failure.json").message
    assert project.not_the_users() == []


def test_a_rehearsal_compiles_with_the_images_hipcc(set_up):
    project = set_up(FULL)

    ran = project.build("gfx906", "--trial", rehearse=True)

    ran.assert_status("success")
    assert set(ran.steps.values()) == {"success"}
    plan = Manifest.load(project.artifacts / "wheels/manifest.json").plan
    assert (plan.rehearsal, plan.key.archs) == (True, ("gfx906",))
    assert project.not_the_users() == []
