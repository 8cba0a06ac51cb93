"""The names in tests/data/cards, which the commands' matcher and the page's are both tested with."""

import json
import re

from relbot.datafiles import DataFiles
from relbot.recipes.cards import CardIndex
from relbot.recipes.registry import Recipes
from tests.support.tools import ROOT

DATA = ROOT / "tests/data/cards"
SPELLINGS = json.loads((DATA / "spellings.json").read_bytes())
CARDS = CardIndex(Recipes(DataFiles()).gpus())


def answer(typed):
    match = CARDS.match(typed)
    return match.archs[0] if match.verdict == "found" else match.verdict


def pci_devices(vendor):
    section = re.search(rf"(?m)^{vendor}  .*\n((?:[\t#].*\n)*)", (DATA / "pci.ids").read_text("utf-8"))[1]
    return dict(re.findall(r"(?m)^\t([0-9a-f]{4})  (.*)", section))


def amd_names():
    """Each (device id, name): pci.ids' whole and between its brackets, and libdrm's."""
    devices = pci_devices("1002")
    names = {*devices.items()}
    names |= {(device, inner) for device, name in devices.items() for inner in re.findall(r"\[(.*)\]", name)}
    listed = re.findall(r"(?m)^(\w{4}),\s*\w+,\s*(.*)", (DATA / "amdgpu.ids").read_text("utf-8"))
    return sorted(names | {(device.lower(), name) for device, name in listed})
