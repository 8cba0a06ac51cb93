"""Writes docs/gpus.md from the recipes: `python -m tools.gpu_table`."""

import textwrap

from relbot.datafiles import DataFiles
from relbot.model.spelling import series
from relbot.recipes.query import Query
from relbot.recipes.registry import Recipes
from relbot.upstream.table import known_releases
from tests.support.tools import ROOT

PAGE = ROOT / "docs/gpus.md"
TORCHES = [series(version) for version in sorted(known_releases("torch")) if version.micro == 0]
ROCMS = ["6.1", "6.2", "6.3", "6.4", "7.0", "7.1", "7.2", "7.14", "10.0", "10.1", "10.2"]

INTRODUCTION = """\
# GPUs

<!-- Generated from recipes/ by `python -m tools.gpu_table`. Edit the recipes, not this page. -->

`--arch` and the config's `arch` take an architecture or a card's name:
`gfx1010`, `"RX 5700 XT"`, `mi50`, `890M`.
`cpu` and `vulkan` build without ROCm; Vulkan is deprecated upstream. `relbot recipe --arch NAME` shows a
GPU's flags and notes, each with its evidence. [Where ROCm comes from](rocm.md) explains the keys that
`init` writes, and [another page](how-to-describe-a-new-gpu.md) covers one that is not listed.

The evidence here is that the recipe gives a working wheel. It comes from other people's builds;
[What has run](evidence.md) says what relbot itself has run.

- **documented**: a published guide or release builds this GPU this way.
- **reported**: someone reports such a build, with extra work or without running it.
- **inferred**: it follows from a related GPU and from upstream's own builds.

| GPU | Cards | Evidence | What `init` writes | Flash attention | Patched for torch \
| AMD's system ROCm that lacks its kernels | Rerouted | Official wheel |
|---|---|---|---|---|---|---|---|---|
"""


def render():
    catalogue = Recipes(DataFiles())
    officials = list(dict.fromkeys(gpu.official_wheel for gpu in catalogue.gpus() if gpu.official_wheel))
    rows = ["| " + " | ".join(_cells(catalogue, gpu, officials)) + " |\n" for gpu in catalogue.gpus()]
    footnotes = [f"{number}. {text}\n" for number, text in enumerate(officials, 1)]
    scope = f"\nRanges cover torch {_span(TORCHES)} and AMD's packages of ROCm {_span(ROCMS)}.\n"
    advice = {catalogue.recommended([gpu.arch]).advice for gpu in catalogue.gpus()}
    scope += "".join(f"\n{textwrap.fill(text, 110)}\n" for text in sorted(filter(None, advice)))
    return "".join([INTRODUCTION, *rows, scope, "\n## Official wheels\n\n", *footnotes])


def _cells(catalogue, gpu, officials):
    default = catalogue.recommended([gpu.arch]).rocm

    def recipe(torch=TORCHES[-1], rocm=default):
        return catalogue.resolve(Query([gpu.arch], torch, "3.12", rocm))

    by_rocm = {rocm: _rerouted(recipe(rocm=rocm)) for rocm in ROCMS}
    by_torch = {torch: _rerouted(recipe(torch)) for torch in TORCHES}
    return [
        gpu.arch,
        ", ".join(card.replace("Radeon RX", "RX") for card in gpu.cards) + (" (integrated)" * gpu.integrated),
        gpu.evidence,
        _keys(catalogue.recommended([gpu.arch])),
        "yes" if recipe().projects["torch"].env["USE_FLASH_ATTENTION"] == "ON" else "no",
        _span([torch for torch in TORCHES if recipe(torch).projects["torch"].patches]),
        _span([rocm for rocm in ROCMS if recipe(rocm=rocm).kernels]),
        _reroutes(by_rocm, by_torch),
        f"yes ({officials.index(gpu.official_wheel) + 1})" if gpu.official_wheel else "no",
    ]


def _rerouted(recipe):
    return [reroute.operator for reroute in recipe.advice.reroutes]


def _reroutes(by_rocm, by_torch):
    """Each rerouted operator, with the ROCms or else the torches that have it, unless all do."""
    groups = {}
    for operator in sorted({name for names in [*by_rocm.values(), *by_torch.values()] for name in names}):
        table, what = by_torch, "torch"
        if any(operator in names for names in by_rocm.values()):
            table, what = by_rocm, "ROCm"
        versions = [version for version, names in table.items() if operator in names]
        where = "" if versions == list(table) else f" ({what} {_span(versions)})"
        groups.setdefault(where, []).append(f"`{operator}`")
    return "; ".join(", ".join(groups[where]) + where for where in sorted(groups))


def _keys(recommended):
    runtime = ", `runtime: wheel`" if recommended.runtime == "wheel" else ""
    return f"`{recommended.toolchain}`, `{recommended.rocm}`{runtime}"


def _span(versions):
    return " to ".join(dict.fromkeys(versions[:1] + versions[-1:]))


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
