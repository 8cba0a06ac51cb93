"""What excuses a failed check, and what counts as a slower build."""

import pytest

from relbot.model import checks
from relbot.model.manifest import Measurement, Verification
from relbot.model.runtime import LibraryGap
from relbot.presentation.notes.release import slowdowns


def gap(library, ids, gpu="gfx906"):
    return LibraryGap(gpu=gpu, library=library, operations="some", checks=ids)


def excused(known=(), gaps=()):
    ids = [*checks.EXCUSABLE, *checks.NEVER_EXCUSED]
    return {name for name in ids if checks.find_excuse(name, dict.fromkeys(known, "Why."), gaps, "gfx906")}


@pytest.mark.parametrize("old", ["matmul-fp32", "matmul-fp16"])
def test_a_known_failure_of_matmul_still_covers_products_with_a_vector(old):
    assert excused([old]) == {old, "matrix-vector"}


def test_a_known_failure_of_a_part_does_not_cover_the_whole():
    assert excused(["matrix-vector", "convolution-rgb"]) == {"matrix-vector", "convolution-rgb"}


def test_a_gap_excuses_only_what_it_predicts_and_its_library_serves():
    everything = [*checks.EXCUSABLE, *checks.NEVER_EXCUSED]
    assert excused(gaps=[gap("rocSPARSE", everything)]) == {"integer-scans", "unique"}
    assert excused(gaps=[gap("rocSOLVER", ["solve"])]) == {"solve"}
    assert not excused(gaps=[gap("rocSOLVER", ["solve"], gpu="gfx900"), gap("torch", everything)])
    assert not {"matmul-fp32", "training", "import"} & excused(gaps=[gap("rocBLAS", everything)])


def test_nothing_excuses_an_unusable_gpu_or_a_foreign_rocm():
    assert not excused(["gpu", "shipped-runtime"])


def timed(gflops, ms, memory=16, card="Radeon VII"):
    values = {"GFLOPS": gflops, "ms": ms, "GiB": memory}
    found = [Measurement(name=f"in {unit}", value=value, unit=unit) for unit, value in values.items()]
    return Verification(checks=(), benchmark=found, card=card, card_arch="gfx906")


@pytest.mark.parametrize(
    ("now", "factors"),
    [
        (timed(500, 30), {"GFLOPS": 2, "ms": 3}),
        (timed(800, 12), {}),
        (timed(4000, 1, memory=64), {}),
        (timed(1000, 10, memory=1), {}),
        (timed(500, 30, card="Instinct MI50"), {}),
        (timed(0, 0), {}),
        (None, {}),
    ],
)
def test_slowdowns(now, factors):
    assert {found.now.unit: found.factor for found in slowdowns(now, timed(1000, 10))} == factors
