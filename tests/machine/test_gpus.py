import os

import pytest

from relbot.datafiles import DataFiles
from relbot.machine import gpus
from relbot.recipes.registry import Recipes


@pytest.mark.parametrize(
    ("number", "arch"),
    [
        (80003, "gfx803"),
        (90006, "gfx906"),
        (90010, "gfx90a"),
        (90012, "gfx90c"),
        (90402, "gfx942"),
        (100100, "gfx1010"),
        (110501, "gfx1151"),
    ],
)
def test_the_kernels_numbers_become_architectures(machine, number, arch):
    machine.add_gpu("gfx900", gfx_target_version=number)
    assert [gpu.arch for gpu in gpus.find_gpus()] == [arch]


def test_gpus_are_named_and_counted_without_the_processor(machine):
    machine.add_gpu("gfx1036")
    machine.add_gpu("gfx1010", "AMD Radeon RX 5700 XT", unique_id=0xABC, atomics=False)
    assert gpus.find_gpus() == [
        gpus.Gpu("gfx1036", 0, True, "AMD GPU (gfx1036)", "0000:03:00.0", node=1),
        gpus.Gpu(
            "gfx1010",
            1,
            False,
            "AMD Radeon RX 5700 XT",
            "0000:04:00.0",
            "GPU-0000000000000abc",
            False,
            node=2,
        ),
    ]
    assert (gpus.access_problem(), gpus.cards_without_compute()) == (None, [])


def test_the_tenth_node_comes_after_the_ninth(machine):
    for _ in range(10):
        machine.add_gpu("gfx906")
    machine.add_gpu("gfx908")
    assert gpus.find_gpus()[10].arch == "gfx908"


def test_the_recipes_agree_on_what_is_integrated(machine):
    known = Recipes(DataFiles()).gpus()
    for gpu in known:
        machine.add_gpu(gpu.arch)
    assert [(gpu.arch, gpu.integrated) for gpu in gpus.find_gpus()] == [
        (gpu.arch, gpu.integrated) for gpu in known
    ]


def test_a_container_counts_only_the_gpus_that_it_was_given(machine):
    machine.add_gpu("gfx1036", devices=False)
    machine.add_gpu("gfx906")
    assert [(gpu.arch, gpu.index) for gpu in gpus.find_gpus()] == [("gfx906", 0)]
    assert gpus.access_problem() is None


def test_a_gpu_out_of_reach_is_still_found(machine):
    machine.add_gpu("gfx906", devices=False)
    assert [gpu.arch for gpu in gpus.find_gpus()] == ["gfx906"]
    assert "--device /dev/kfd" in gpus.access_problem()
    assert "modprobe" not in gpus.access_problem()
    machine.write("dev/kfd")
    assert gpus.access_problem().startswith("There is no /dev/dri/renderD128.")


@pytest.mark.parametrize("device", ["dev/kfd", "dev/dri/renderD128"])
def test_a_forbidden_device_names_the_groups_to_join(machine, monkeypatch, device):
    machine.add_gpu("gfx906")
    # File modes would not stop root.
    monkeypatch.setattr(os, "access", lambda path, mode: path != machine.root / device)
    assert f"may not use /{device}. Run `sudo usermod -aG render,video" in gpus.access_problem()


def test_a_machine_without_the_compute_driver(machine):
    address = machine.add_card(driver="radeon")
    assert gpus.find_gpus() == []
    assert "modprobe amdgpu" in gpus.access_problem()
    assert (gpus.cards_without_compute(), gpus.driver_of(address)) == ([address], "radeon")
