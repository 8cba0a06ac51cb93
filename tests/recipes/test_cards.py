import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relbot.datafiles import DataFiles
from relbot.errors import UsageError
from relbot.recipes.registry import Recipes
from tests.recipes.card_names import SPELLINGS, answer

CATALOGUE = Recipes(DataFiles())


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
        ("RX 580, Radeon VII + 5700", "gfx1010 gfx803 gfx906"),
        ("Navi 21 [Radeon RX 6800, 6800 XT], Instinct MI50", "gfx1030 gfx906"),
    ],
)
def test_names(name, archs):
    assert CATALOGUE.archs([name]) == tuple(archs.split())


@pytest.mark.parametrize(("typed", "expected"), SPELLINGS.items())
def test_real_spellings(typed, expected):
    assert answer(typed) == expected
    if expected.startswith("gfx"):
        assert CATALOGUE.archs([typed]) == (expected,)
    else:
        with pytest.raises(UsageError):
            CATALOGUE.archs([typed])


def test_a_maintainers_recipe_adds_cards_and_settles_names(tmp_path):
    (tmp_path / "recipes").mkdir()
    (tmp_path / "recipes/mine.yml").write_text(
        "extends: gfx90c\n"
        "gpus:\n  gfx902: {cards: [Radeon Vega 8]}\n  gfx1250: {cards: [Radeon RX 10800 XT]}\n"
    )
    mine = Recipes(DataFiles(tmp_path))
    for typed in ("AMD Radeon Vega 8 Graphics", "Ryzen 5 3400G", "1002:15d8"):
        assert mine.archs([typed]) == ("gfx902",)
    for typed in ("XFX Radeon RX 10800 XT 32GB", "rx10800", "gfx1250"):
        assert mine.archs([typed]) == ("gfx1250",)


@pytest.mark.parametrize(
    ("name", "chips"),
    [
        ("RX 6750 GRE", "gfx1031.*gfx1032"),
        ("Radeon 840M", "gfx1152.*gfx1153"),
        ("AMD Radeon 840M Graphics", "gfx1152.*gfx1153"),
    ],
)
def test_a_name_for_two_chips_is_refused_with_both(name, chips):
    with pytest.raises(UsageError, match=f"fits several GPUs.\nName one of: {chips}"):
        CATALOGUE.archs([name])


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
        ("gfx906, gfx9006", "no recipe for 'gfx9006'"),
        ("gfx906, banana", "no recipe for 'banana'"),
        ("MI50, RX 680", "no recipe for 'RX 680'"),
        ("Ryzen 5 5600", "no graphics"),
        ("RTX 4090", "not AMD's"),
        ("MI100", r"cannot serve.*gfx908 \(Instinct MI100"),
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
