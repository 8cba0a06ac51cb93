import pytest

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


def test_a_healthy_machine_has_no_finding(healthy, relbot, environment):
    outcome = relbot("doctor", "--python", environment.prefix)
    assert outcome.code == 0
    assert "AMD Radeon RX 5700 XT (gfx1010)" in outcome.out
    assert outcome.out.endswith("No problem found.\n")


def test_a_bare_machine(doctor):
    assert list(doctor()) == ["no-gpu", "no-torch"]


def test_no_access_explains_why_torch_sees_nothing(healthy, machine, environment, doctor):
    environment.install_torch(sees=False)
    assert list(doctor()) == ["gpu-not-seen"]
    (machine.root / "dev/kfd").unlink()
    assert list(found := doctor()) == ["no-gpu-access"]
    assert "--device /dev/kfd" in found["no-gpu-access"]["fix"]


def test_wsl_needs_no_kfd(machine, environment, doctor):
    machine.write("dev/dxg")
    machine.add_rocm("7.2.0")
    environment.install_torch()
    assert doctor() == {}


@pytest.mark.parametrize(
    ("value", "stale"), [("10.3.0", True), ("gfx1010", True), ("10.1.0", False), ("", False)]
)
def test_an_override_is_stale_beside_a_native_build(healthy, doctor, monkeypatch, value, stale):
    monkeypatch.setenv(OVERRIDE, value)
    assert list(doctor()) == (["hsa-override"] if stale else [])


@pytest.mark.parametrize(
    ("arch", "value", "findings"),
    [
        ("gfx1031", "10.3.0", []),
        ("gfx90c", "9.0.0", []),
        ("gfx1031", "", ["no-code-for-gpu", "missing-rocblas-kernels"]),
        ("gfx1010", "10.3.0", ["hsa-override", "no-code-for-gpu", "missing-rocblas-kernels"]),
        ("gfx906", "9.0.10", ["hsa-override", "no-code-for-gpu", "missing-rocblas-kernels"]),
    ],
)
def test_an_override_may_lend_a_close_relatives_code(
    machine, environment, doctor, monkeypatch, arch, value, findings
):
    machine.add_gpu(arch)
    machine.add_rocm("7.2.0", kernels=["gfx900", "gfx90a", "gfx1030"])
    environment.install_torch("2.10.0+rocm7.2", targets="gfx900 gfx90a:xnack- gfx1030")
    monkeypatch.setenv(OVERRIDE, value)
    assert list(doctor()) == findings


def test_an_integrated_gpu_in_the_way_and_the_fix_for_it(machine, environment, doctor, monkeypatch):
    machine.add_gpu("gfx1036")
    machine.add_gpu("gfx1010", unique_id=0xABC)
    machine.add_rocm("7.2.0", kernels=["gfx1010"])
    environment.install_torch()
    assert list(found := doctor()) == ["integrated-gpu"]
    assert "export ROCR_VISIBLE_DEVICES=1`" in found["integrated-gpu"]["fix"]
    for choice in ("1", "GPU-0000000000000abc"):
        monkeypatch.setenv("ROCR_VISIBLE_DEVICES", choice)
        assert doctor() == {}
    # HIP counts among those that ROCR left.
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    environment.install_torch(sees=False)
    assert list(doctor()) == ["gpu-hidden"]


def test_an_integrated_gpu_that_torch_was_built_for_is_not_in_the_way(machine, environment, doctor):
    machine.add_gpu("gfx1036")
    machine.add_gpu("gfx1010")
    machine.add_rocm("7.2.0", kernels=["gfx1036"])
    environment.install_torch("2.10.0+rocm7.2.gfx1036", targets="gfx1036")
    assert doctor() == {}


@pytest.mark.parametrize(
    ("linux", "warned"), [("6.17.0-8-generic", True), ("7.0.1", True), ("6.9.12", False)]
)
def test_a_kernel_known_to_freeze(healthy, machine, doctor, linux, warned):
    machine.write("proc/sys/kernel/osrelease", linux)
    assert list(doctor()) == (["freezing-kernel"] if warned else [])


def test_missing_atomics_on_a_gpu_that_another_kernel_suits(machine, environment, doctor):
    machine.write("proc/sys/kernel/osrelease", "6.17.0")
    machine.add_gpu("gfx906", atomics=False)
    machine.add_rocm("7.2.0", kernels=["gfx906"])
    environment.install_torch("2.10.0+rocm7.2.gfx906", targets="gfx906")
    assert [(id_, found["severity"]) for id_, found in doctor().items()] == [("pcie-atomics", "warning")]


@pytest.mark.parametrize(
    ("driver", "id_"), [("amdgpu", "pcie-atomics"), ("vfio-pci", "no-gpu-driver"), (None, "no-gpu-driver")]
)
def test_a_card_that_the_compute_driver_left_out(machine, doctor, driver, id_):
    machine.add_card(driver=driver)
    machine.write("dev/kfd")
    assert list(doctor()) == [id_, "no-torch"]


def test_a_card_without_code_as_device_0(machine, environment, doctor, monkeypatch):
    machine.add_gpu("gfx1100")
    machine.add_gpu("gfx1010")
    machine.add_rocm("7.2.0", kernels=["gfx1010"])
    environment.install_torch()
    assert list(found := doctor()) == ["unsupported-first-gpu"]
    assert "`export ROCR_VISIBLE_DEVICES=1`" in found["unsupported-first-gpu"]["fix"]
    for choice in ("1", "1,0"):
        monkeypatch.setenv("ROCR_VISIBLE_DEVICES", choice)
        assert doctor() == {}
