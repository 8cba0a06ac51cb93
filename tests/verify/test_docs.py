import re

from relbot.model.checks import EXCUSABLE, NEVER_EXCUSED
from relbot.verify.probe.tolerances import TOLERANCES
from tests.support.tools import ROOT

PAGE = (ROOT / "docs/checks.md").read_text()


def test_the_page_names_every_check():
    assert not [name for name in EXCUSABLE | NEVER_EXCUSED if f"`{name}`" not in PAGE]


def test_the_page_states_the_tolerances():
    stated = re.findall(r"(?m)^\| `(\w+)` \| (0|\de-\d) \|", PAGE)
    assert {kind: float(limit) for kind, limit in stated} == TOLERANCES
