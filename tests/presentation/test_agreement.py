"""The notes, the site, the README's table and `install` name the same build and give the same warnings."""

import html
import re
from pathlib import Path

import pytest

from relbot.flow.readme import with_markers
from relbot.model.manifest import CheckResult
from relbot.model.recipe import Advice
from relbot.model.runtime import LibraryGap
from tests.publish.builds import make_dist
from tests.support.downloads import ON_A_CARD, WITHOUT_A_CARD, packed_runtime, with_operators
from tests.support.installing import PYTHON, environment, rival, web  # noqa: F401
from tests.support.machines import Machine
from tests.support.stores import hub, pauses  # noqa: F401
from tests.support.upstream import world  # noqa: F401

FLAKY = CheckResult(id="fft", title="FFT", on_gpu=True, outcome="passed", flaky="It hung.")
BLEMISHED = {
    "verification": with_operators(samples_missing="they moved").model_copy(
        update={"checks": (*ON_A_CARD.checks, FLAKY)}
    ),
    "library_gaps": (LibraryGap(gpu="gfx1010", library="RCCL", operations="work on several GPUs"),),
}
UNTESTED = "This build was not tested on a GPU. Nobody has seen it compute a right result on a real card."
WARNINGS = [
    UNTESTED,
    "own operator samples did not run. So rarely used operators were not tested. The reason: they moved.",
    "A gap in ROCm: RCCL has no code for gfx1010. That costs work on several GPUs.",
    "Known to fail: RNN. The release's test results say why.",
    "Flaky: FFT failed once, and passed when run again.",
]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>|\*\*|\u2060", "", markup)).split())


@pytest.fixture
def publish(relbot, hub, world, tmp_path, monkeypatch):  # noqa: F811
    Machine(tmp_path / "root").use(monkeypatch).add_gpu("gfx1010")
    world.release_until()
    world.rocm.add("rocm-6.4.3")
    world.configure({"arch": "gfx1010", "python": PYTHON, "rocm": "6.4", "runtime": "wheel"})
    hub.files["README.md"] = with_markers("# Wheels").encode()
    Path("README.md").write_bytes(hub.files["README.md"])

    def run(torch, gpu_test=True, **fields):
        dist = tmp_path / f"dist-{torch}-{fields.get('revision')}"
        plan = {"advice": Advice(known_failures={"rnn": "MIOpen lacks it."}), "gpu_test": gpu_test}
        wheel_tag = "cp{0}-cp{0}-linux_x86_64".format(PYTHON.replace(".", ""))
        manifest = make_dist(
            dist,
            torch=torch,
            python=PYTHON,
            wheel_tag=wheel_tag,
            shipping=packed_runtime(),
            plan=plan,
            **fields,
        )
        outcome = relbot("publish", dist)
        assert outcome.code == 0, outcome.err
        return str(manifest.plan.tag)

    return run


@pytest.mark.parametrize(
    ("fields", "expected"),
    [(BLEMISHED, WARNINGS[1:]), ({"verification": WITHOUT_A_CARD, "gpu_test": False}, [UNTESTED])],
    ids=["tested", "untested"],
)
def test_all_four_agree(relbot, publish, hub, environment, fields, expected):  # noqa: F811
    publish("2.10.0")
    best = publish("2.10.0", revision=2, **fields)
    publish("2.9.1")
    publish("2.12.0rc1")
    assert relbot("yank", publish("2.11.0"), "--reason", "Wrong sums.").code == 0

    for command in (["index", "--out", "site"], ["watch", "--refresh"]):
        outcome = relbot(*command)
        assert outcome.code == 0, outcome.err
    installing = relbot("install", hub.repository, "--python", environment.path, "--dry-run")
    page = Path("site/index.html").read_text()
    shown = {
        "notes": hub.published(best).body.partition("<details>")[0],
        "site": re.search(r'<article data-rank="1".*?</article>', page, re.DOTALL)[0],
        "readme": next(line for line in hub.files["README.md"].decode().splitlines() if "| gfx1010" in line),
        "install": installing.out + installing.err.partition("into ")[2],
    }
    lasting = Path(f"site/gfx1010/cp{PYTHON.replace('.', '')}/requirements.txt").read_text()
    for place, content in (shown | {"lasting address": lasting}).items():
        assert set(re.findall(r"torch2[\w.-]+-r\d+-[0-9a-f]{8}", content)) == {best}, place
    for place, content in shown.items():
        assert [warning for warning in WARNINGS if warning in words(content)] == expected, place
