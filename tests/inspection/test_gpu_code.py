import pytest

from relbot.inspection.wheels import inspect_wheels
from tests.inspection.samples import (
    LABEL,
    TORCH_HIP,
    VISION_C,
    fatbin,
    library_with,
    make_wheel,
    plain_bundle,
    sample,
    section_of,
    torch_wheel,
)


def ids(*wheels, archs=()):
    return [problem.id for problem in inspect_wheels(wheels, archs).problems]


@pytest.mark.parametrize(
    ("library", "archs", "bundles"),
    [
        ("hip52_gfx906", "gfx906", 1),
        ("hip52_gfx1010", "gfx1010", 1),
        ("hip52_multi", "gfx1010 gfx1030 gfx803 gfx906", 1),
        ("hip52_xnack", "gfx906 gfx90a", 1),
        ("hip52_two_tu", "gfx906", 2),
        ("hip64_compressed", "gfx1150 gfx1201 gfx906", 1),
        ("hip64_compressed_two_tu", "gfx1201", 2),
        ("hip64_compressed_v3", "gfx1010", 1),
        ("hip64_generic", "gfx11-generic", 1),
        ("nogpu", "", 0),
    ],
)
def test_real_libraries(tmp_path, library, archs, bundles):
    inspection = inspect_wheels([torch_wheel(tmp_path, library, label="")])
    (wheel,) = inspection.files
    assert (list(wheel.archs), len(wheel.binaries[0].bundles)) == (archs.split(), bundles)
    assert not inspection.problems


@pytest.mark.parametrize(
    ("library", "label", "expected"),
    [
        ("hip52_gfx906", LABEL, []),
        ("hip52_gfx906", f"{LABEL}.2", []),
        ("hip52_gfx1010", LABEL, ["wrong-gpu"]),
        ("hip52_gfx906", "rocm7.2.gfx1010.gfx906", ["wrong-gpu"]),
        ("hip52_multi", "rocm7.2.gfx1010.gfx906", []),
        ("hip64_generic", "rocm7.2.gfx1151", []),
        ("hip64_generic", "rocm7.2.gfx1201", ["wrong-gpu"]),
        ("nogpu", LABEL, ["no-gpu-code"]),
        ("nogpu", "rocm6.3", ["no-gpu-code"]),
        ("nogpu", "cpu", []),
        ("nogpu", "vulkan", []),
    ],
)
def test_the_label_must_be_true(tmp_path, library, label, expected):
    assert ids(torch_wheel(tmp_path, library, label)) == expected


def test_an_arch_that_is_asked_for_adds_to_the_label(tmp_path):
    assert ids(torch_wheel(tmp_path), archs=["gfx1010"]) == ["wrong-gpu"]
    assert ids(torch_wheel(tmp_path, "hip52_gfx1010"), archs=["gfx1010"]) == ["wrong-gpu"]
    assert ids(torch_wheel(tmp_path, "nogpu", "cpu"), archs=["cpu"]) == []


def test_a_name_in_the_host_code_proves_nothing(tmp_path):
    assert ids(torch_wheel(tmp_path, sample("nogpu") + plain_bundle(["gfx906"]))) == ["no-gpu-code"]


def test_an_empty_entry_is_no_code(tmp_path):
    assert ids(torch_wheel(tmp_path, library_with(plain_bundle(["gfx906"], code=b"")))) == ["no-gpu-code"]


def test_says_how_many_bundles_cover_the_gpu(tmp_path):
    section = section_of([fatbin("hip52_two_tu"), fatbin("hip64_compressed_v3")])
    (problem,) = inspect_wheels([torch_wheel(tmp_path, library_with(section))]).problems
    assert problem.id == "partial-gpu-code"
    assert "only 2 of the 3 bundles" in problem.message


def test_vision_needs_code_and_audio_does_not(tmp_path):
    vision = make_wheel(tmp_path, "torchvision", f"0.25.0+{LABEL}", {VISION_C: sample("nogpu")})
    audio = make_wheel(tmp_path, "torchaudio", f"2.10.0+{LABEL}", {"torchaudio/lib/a.so": sample("nogpu")})
    assert ids(vision) == ["no-gpu-code"]
    assert ids(audio, archs=["gfx906"]) == []


def test_other_projects(tmp_path):
    plain = make_wheel(tmp_path, "triton", f"3.0+{LABEL}", {"triton/a.so": sample("nogpu")})
    wrong = make_wheel(tmp_path, "kernels", f"1.0+{LABEL}", {"kernels/a.so": sample("hip52_gfx1010")})
    assert ids(plain) == ids(plain, torch_wheel(tmp_path), archs=["gfx906"]) == []
    assert ids(plain, archs=["gfx906"]) == ["no-gpu-code"]
    assert ids(wrong) == ["wrong-gpu"]


@pytest.mark.parametrize(("own", "archs"), [("nogpu", ()), ("hip52_gfx1010", ("gfx1010",))])
def test_bundled_rocm_libraries_do_not_count(tmp_path, own, archs):
    files = {TORCH_HIP: sample(own), "torch/lib/librocblas.so": sample("hip52_multi")}
    inspection = inspect_wheels([make_wheel(tmp_path, "torch", f"2.10.0+{LABEL}", files)])
    assert inspection.files[0].archs == archs
    assert len(inspection.problems) == 1


def test_a_side_library_for_other_gpus_is_only_noted(tmp_path):
    files = {TORCH_HIP: sample("hip52_gfx906"), "torch/lib/libtorch_rocshmem.so": sample("hip52_gfx1010")}
    inspection = inspect_wheels([make_wheel(tmp_path, "torch", f"2.10.0+{LABEL}", files)])
    assert not inspection.problems
    assert "libtorch_rocshmem.so has no code for gfx906" in inspection.notes[0]


def test_code_for_one_mode_is_noted(tmp_path):
    assert "gfx906:xnack-" in inspect_wheels([torch_wheel(tmp_path, "hip52_xnack")]).notes[0]


def test_split_wheels(tmp_path):
    host = torch_wheel(tmp_path, library_with(b"", nobits=True), "rocm7.14.0")
    pack = {"torch/.kpack/torch_gfx1201.kpack": b"KPAK" + bytes(60)}
    device = make_wheel(tmp_path, "amd_torch_device_gfx1201", "2.10.0+rocm7.14.0", pack)
    alone = inspect_wheels([host])
    assert alone.files[0].split and "split" in alone.notes[0] and not alone.problems
    assert inspect_wheels([device], ["gfx1201"]).files[0].archs == ("gfx1201",)
    assert ids(host, archs=["gfx1201"]) == ids(host, device, archs=["gfx906"]) == ["split-wheel"]
    assert ids(host, device, archs=["gfx1201"]) == ids(device, archs=["gfx1201"]) == []


def windows_torch(folder, content, label=LABEL):
    files = {"torch/lib/torch_hip.dll": content}
    return make_wheel(folder, "torch", f"2.10.0+{label}", files, tag="cp312-cp312-win_amd64")


def test_a_windows_dll(tmp_path):
    dll = sample("hip52_windows.dll")
    inspection = inspect_wheels([windows_torch(tmp_path, dll)])
    assert not inspection.problems
    assert inspection.files[0].binaries[0].targets == {"gfx1010": 2, "gfx906": 2}
    assert inspection.requirements.rocm_libraries == ("amdhip64_6.dll",)  # loaded at first use
    assert inspection.requirements.other_libraries == ("vcruntime140.dll",)
    assert inspection.requirements.glibc is None
    assert ids(windows_torch(tmp_path, dll, "rocm7.2.gfx1100")) == ["wrong-gpu"]
    assert ids(windows_torch(tmp_path, dll.replace(b".hip_fat", b".kpackrf", 1))) == ["split-wheel"]
    assert ids(windows_torch(tmp_path, dll[:5000])) == ["unreadable"]
