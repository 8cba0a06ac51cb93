"""Reads the examples out of the manual's pages."""

import re

from tests.support.tools import ROOT


def examples(page, language):
    """The page's code blocks in that language, in order."""
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"))
