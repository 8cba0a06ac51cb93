import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relbot.datafiles import DataFiles
from relbot.errors import UsageError
from relbot.recipes.catalogue import Catalogue

CATALOGUE = Catalogue(DataFiles())


@pytest.mark.parametrize(
    ("name", "archs"),
    [
        ("GFX906", "gfx906"),
        ("mi50", "gfx906"),
        ("MI 60", "gfx906"),
        ("Radeon VII", "gfx906"),
        ("RX 5700 XT", "gfx1010"),
        ("rx5700xt", "gfx1010"),
        ("AMD Radeon™ RX 5700\N{NO-BREAK SPACE}XT 8GB", "gfx1010"),
        ("AMD Radeon(TM) 890M Graphics", "gfx1150"),
        ("890M", "gfx1150"),
        ("RX 580", "gfx803"),
        ("RX 6800", "gfx1030"),
        ("RX 6800M", "gfx1031"),
        ("RX 7900", "gfx1100"),
        ("Ryzen AI Max+ 395", "gfx1151"),
        ("gfx906:sramecc+:xnack-", "gfx906"),
        ("gfx1100, RX 6800;gfx1030", "gfx1030 gfx1100"),
        ("gfx1030+gfx1100", "gfx1030 gfx1100"),
        ("gfx1100 gfx1030", "gfx1030 gfx1100"),
        ("gfx1030.gfx1100", "gfx1030 gfx1100"),
        ("V620", "gfx1030"),
        ("R9700", "gfx1201"),
        ("5700G", "gfx90c"),
        ("CPU", "cpu"),
    ],
)
def test_names(name, archs):
    assert CATALOGUE.archs([name]) == tuple(archs.split())


def test_every_listed_name_means_its_own_gpu():
    for gpu in CATALOGUE.gpus():
        assert gpu.cards
        for name in (*gpu.cards, *gpu.aliases):
            assert CATALOGUE.archs([name]) == (gpu.arch,)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("Vega", "fits several.*gfx900.*gfx906"),
        ("gfx9006", "no recipe.*Did you mean.*gfx906"),
        ("gfx90", "no recipe"),
        ("RX 680", "no recipe.*Did you mean"),
        ("RTX 4090", "no recipe.*gfx803.*gfx1201, cpu, vulkan"),
        ("Quadro K5500", "no recipe"),
        ("Radeon HD 7700", "no recipe"),
        ("RX 5000 series", "no recipe"),
        ("RX 9000", "no recipe"),
        ("Ryzen 5", "no recipe"),
        ("Radeon", "no recipe"),
        (" , ", "No GPU is named"),
        ("cpu,gfx906", "cpu cannot share a wheel with gfx906"),
        ("x" * 100_000, "over 1000 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_names_that_are_refused(name, said):
    with pytest.raises(UsageError, match=f"(?s){said}"):
        CATALOGUE.archs([name])


@given(st.text(max_size=40))
def test_any_text_is_a_gpu_or_a_message(name):
    with contextlib.suppress(UsageError):
        archs = CATALOGUE.archs([name])
        assert CATALOGUE.archs(archs) == archs
