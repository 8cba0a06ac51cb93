"""A maintainer's repository on the miniature upstream, with its GitHub and act to run its workflows."""

import json
import shutil
from dataclasses import dataclass

import pytest

from relbot.commands import init
from relbot.model.names import BUILD_WORKFLOW, WATCH_WORKFLOW
from relbot.rehearsal import history
from relbot.rehearsal.miniature import Miniature
from relbot.workflows.origin import Origin
from tests.support import miniature
from tests.support.act import Act
from tests.support.github_standin import GitHubStandIn
from tests.support.sdk import SdkIndex
from tests.support.tools import ROOT
from tests.workflows.repositories import BUILD, load

PASSED, FAILED = "success", "failure"


@dataclass
class Project:
    upstream: Miniature
    hub: GitHubStandIn
    act: Act
    amd: SdkIndex | None = None

    @classmethod
    def push(cls, root, upstream, hub, amd=None):
        """Commits the repository, and shows GitHub its workflows' inputs and its README."""
        history.commit(root, "Build wheels")
        hub.workflow_inputs[BUILD_WORKFLOW] = list(load(root / BUILD)["on"]["workflow_dispatch"]["inputs"])
        hub.workflow_inputs[WATCH_WORKFLOW] = []
        if (root / "README.md").exists():
            hub.files["README.md"] = (root / "README.md").read_bytes()
        return cls(upstream, hub, Act(hub, root, root.parent / "runs"), amd)

    def only_dispatch(self, workflow):
        (dispatch,) = [each for each in self.hub.dispatches if each.run.status == "queued"]
        assert dispatch.workflow == workflow
        return dispatch


@pytest.fixture
def hub(monkeypatch):
    with GitHubStandIn() as hub:
        for name, value in hub.env.items():
            monkeypatch.setenv(name, value)
        yield hub


@pytest.fixture
def set_up_stock(relbot, hub, wheel, tmp_path, monkeypatch):
    """Makes a repository with `relbot init`, and points its upstream at the stand-ins."""
    with SdkIndex(compiles=True).release_recommended() as amd:

        def make(more_keys):
            upstream = miniature.create_upstream(tmp_path / "upstream")
            root = tmp_path / "wheels"
            history.start(root)
            monkeypatch.chdir(root)
            monkeypatch.setattr(init, "find_origin", lambda: Origin(wheel=wheel))
            assert relbot("init", "--arch", "gfx906", "--python", "3.12").code == 0

            addresses = {name: str(path) for name, path in vars(upstream).items()}
            addresses |= {"index": "none", "rocm-index": amd.url}
            with (root / ".github/relbot.yml").open("a") as config:  # its target comes last
                config.writelines(f"    {key}: {json.dumps(value)}\n" for key, value in more_keys.items())
                config.write(f"upstream: {json.dumps(addresses)}\n")
            shutil.copytree(ROOT / "relbot/rehearsal/sources/maintainer", root, dirs_exist_ok=True)
            assert relbot("generate").code == 0
            return Project.push(root, upstream, hub, amd)

        yield make
