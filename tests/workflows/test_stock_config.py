"""What `relbot init --arch gfx906 --python 3.12` writes, from a watch to a downloader's one line.

act runs the generated workflows, and every job installs relbot from its wheel. What differs from real use:

- There is no GPU, so the target has `gpu-test: false`. Verify runs only the checks for the CPU, and the
  downloader computes on the CPU. The GPU code is compiled and loaded, but never run.
- PyTorch is the miniature, whose own recipe drops the download of MKL.
- GitHub, its actions and AMD's index are stand-ins. The SDK's hipcc hands its work to this machine's.
"""

import json
import re
import subprocess
import sys

from relbot.model.names import BUILD_WORKFLOW, WATCH_WORKFLOW
from tests.support.sdk import NIGHTLY
from tests.support.tools import TOOLS, need_tool
from tests.workflows.projects import PASSED, hub, set_up_stock

__all__ = ["hub", "set_up_stock"]

PROGRAM = """
import json, torch, torchaudio, torchvision
matrix = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
hip = {line.split()[-1] for line in open("/proc/self/maps") if "libamdhip64" in line}
print(json.dumps([torch.__version__, torch.cuda.get_arch_list(), (matrix @ matrix).tolist(), list(hip)]))
"""


def install(folder, requirements):
    """Runs the one line in a new environment of Python 3.12, and returns that environment's Python."""
    uv = need_tool("uv")
    subprocess.run([uv, "venv", "--quiet", "--python", TOOLS / "python3.12", folder], check=True)
    python = folder / "bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--no-cache-dir", "-r", requirements], check=True)
    return python


def test_a_watch_leads_to_a_release_that_installs_after_amd_has_deleted_the_nightly(set_up_stock, tmp_path):
    need_tool(TOOLS / "python3.12")
    project = set_up_stock({"gpu-test": False})
    hub, act = project.hub, project.act

    act.schedule().assert_jobs(watch=PASSED, refresh=PASSED)
    dispatch = project.only_dispatch(BUILD_WORKFLOW)
    assert dispatch.inputs["rocm"] == NIGHTLY

    built = act.take(dispatch)
    built.assert_jobs(plan=PASSED, build=PASSED, publish=PASSED, report=PASSED)
    assert built.steps["build", "Verify"] == PASSED
    copy, release = hub.releases
    assert copy.tag.startswith(f"runtime-rocm{NIGHTLY}-gfx906-")
    assert project.amd.files_for(NIGHTLY, ["gfx906"]).items() <= copy.files.items()
    assert (release.tag, release.draft, hub.issues) == (dispatch.inputs["tag"], False, [])
    attested = set((built.folder / "attested").read_text().split())
    assert {name for name in release.files if name.endswith(".whl")} <= attested
    assert any(name.startswith("relbot_links-") for name in attested)
    assert not attested & set(copy.files)  # AMD made those
    assert [path.name for path in built.artifact("wheels").iterdir()] == ["manifest.json"]

    project.amd.expire(NIGHTLY)
    project.amd.requests.clear()
    requirements = re.search(r"pip install .*?-r (\S+)", release.body)[1]
    python = install(tmp_path / "downloader", requirements)
    assert project.amd.requests == []
    version, archs, square, (hip,) = json.loads(subprocess.check_output([python, "-I", "-c", PROGRAM]))
    assert version.startswith("2.16.0+rocm10.3")
    assert (archs, square) == (["gfx906"], [[7, 10], [15, 22]])
    assert hip == f"{tmp_path}/downloader/lib/python3.12/site-packages/_rocm_sdk_core/lib/libamdhip64.so.7"

    hub.site.mkdir()  # Pages was off until now
    act.take(project.only_dispatch(WATCH_WORKFLOW)).assert_jobs(watch=PASSED, refresh=PASSED, deploy=PASSED)
    assert (len(hub.dispatches), hub.issues) == (2, [])
    assert release.tag in (hub.site / "index.html").read_text()
    assert "pip install -r" in hub.files["README.md"].decode()
