"""docs/first-install.md, run command by command. Only the two that need a GPU are left out."""

import re
import sys
from pathlib import Path

import pytest

from tests.publish.builds import make_dist
from tests.support.downloads import packed_runtime
from tests.support.installing import PYTHON
from tests.support.tools import ROOT


@pytest.mark.slow
def test_the_tutorials_commands_work(relbot, hub, environment):
    wheel_tag = "cp{0}-cp{0}-linux_x86_64".format(PYTHON.replace(".", ""))
    manifest = make_dist(Path("dist"), python=PYTHON, wheel_tag=wheel_tag, shipping=packed_runtime())
    assert relbot("publish").code == 0
    Path("requirements.txt").write_text("application\n")
    page = (ROOT / "docs/first-install.md").read_text()
    page = page.replace("https://github.com/OWNER/NAME", hub.web).replace("TAG", str(manifest.plan.tag))
    blocks = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    runnable = [block for block in blocks if "/dev/kfd" not in block and "cuda" not in block]
    assert len(blocks) - len(runnable) == 2 and runnable[1] in hub.published(str(manifest.plan.tag)).body
    output = environment.run("set -e\n" + "".join(runnable).replace("python3.12", sys.executable))
    assert f"\n{manifest.wheels[0].version}\n" in output
    assert output.endswith("Successfully installed application-1.0")
