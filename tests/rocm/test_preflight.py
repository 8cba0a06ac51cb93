"""What `relbot build` makes of a ROCm's libraries and of the kernel files that it is given."""

import zipfile

import pytest

from relbot import disk
from relbot.model.recipe import Download, Kernels
from tests.building.bench import fake_rocm
from tests.building.conftest import bench as bench
from tests.support.machines import kernel_set, library_for, write_files

TUNED, PLAIN = kernel_set("gfx906", "archive", tuned=True), kernel_set("gfx906", "archive")
TABLE = next(name for name in PLAIN if name.endswith("_fallback.dat"))
INDEX, HELPERS = "TensileLibrary_lazy_gfx906.dat", "Kernels.so-000-gfx906.hsaco"


@pytest.fixture(autouse=True)
def no_folder_named(monkeypatch):
    monkeypatch.delenv("ROCBLAS_TENSILE_LIBPATH", raising=False)


def plan_with(bench, system, *, libraries="", runtime="system", **kernels):
    """`system` is the ROCm's kernel files, and `libraries` the GPU that its libraries have code for."""
    toolchain = fake_rocm(bench.root / "rocm").model_copy(
        update={"route": "packed" if runtime == "wheel" else "system"}
    )
    write_files(bench.root / "rocm/lib/rocblas/library", system)
    for name in ("rocblas", "rocsolver") if libraries else ():
        write_files(bench.root / "rocm/lib", {f"lib{name}.so": library_for(libraries)})
    wanted = Kernels(archs=("gfx906",), **kernels) if kernels else None
    torch = bench.project("torch", env={"USE_ROCM": "1"})
    return bench.plan(torch, arch="gfx906", rocm="7.2", toolchain=toolchain, kernels=wanted)


def archive_of(bench, files, url=None, sha256=None):
    path = bench.root / "kernels.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(f"library/{name}", content)
    return Download(name=path.name, url=url or path.as_uri(), sha256=sha256 or disk.sha256(path))


def without(files, *names):
    return {name: content for name, content in files.items() if name not in names}


def attached(bench, manifest):
    """The files in the wheel of kernels."""
    (package,) = manifest.with_role("kernels")
    assert disk.sha256(bench.out / package.name) == package.sha256
    folder = "relbot_rocblas_kernels/library/gfx906/"
    with zipfile.ZipFile(bench.out / package.name) as wheel:
        return {
            name.removeprefix(folder): wheel.read(name)
            for name in wheel.namelist()
            if name.startswith(folder)
        }


def test_kernels_come_from_the_archive_else_from_the_runner(bench, monkeypatch):
    runners, named = kernel_set("gfx906", "runner"), kernel_set("gfx906", "named")
    plan = plan_with(bench, kernel_set("gfx1030", "runner") | runners, where_to_get="")
    assert attached(bench, bench.build(plan)) == runners

    monkeypatch.setenv("ROCBLAS_TENSILE_LIBPATH", str(write_files(bench.root / "own", named)))
    assert attached(bench, bench.build(plan)) == named

    archive = archive_of(bench, kernel_set("gfx1010", "archive") | PLAIN, url="kernels.zip")
    plan = plan.model_copy(update={"kernels": Kernels(archs=("gfx906",), archive=archive)})
    assert attached(bench, bench.build(plan)) == PLAIN


def test_the_guides_route_publishes_with_its_gaps_stated(bench):
    archive = archive_of(bench, without(PLAIN, TABLE))
    plan = plan_with(bench, kernel_set("gfx908", "archive"), libraries="gfx908", archive=archive)
    manifest = bench.build(plan)
    assert attached(bench, manifest) == PLAIN  # the ROCm's fallback tables fit, and so travel with the rest
    assert [gap.library for gap in manifest.library_gaps] == ["rocBLAS", "rocSOLVER"]
    assert "warning: [rocm-library-lacks-gpu] rocSOLVER has no code for gfx906" in bench.log


def test_tuned_kernels_do_without_fallback_tables_at_a_stated_cost(bench):
    plan = plan_with(bench, kernel_set("gfx908", "system"), archive=archive_of(bench, without(TUNED, TABLE)))
    (gap,) = bench.build(plan).library_gaps
    assert "BF16" in gap.operations and gap.checks == ("bf16",)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (kernel_set("gfx1010"), "Neither kernels.zip nor this ROCm"),
        ({f"../../{INDEX}": b""}, "leads outside"),
        (PLAIN | {INDEX: b"garbage"}, f"{INDEX} is not one of Tensile's tables"),
        (without(PLAIN, TABLE), "tables are missing, or belong to another build"),
    ],
)
def test_a_wrong_archive_stops_preflight(bench, files, words):
    outcome = bench.attempt(
        plan_with(bench, kernel_set("gfx908", "system"), archive=archive_of(bench, files))
    )
    assert words in outcome.err and "found 1 problem" in outcome.err
    assert bench.failure.step == "preflight"


def test_an_archive_with_another_hash_stops_preflight(bench):
    archive = archive_of(bench, PLAIN, sha256="0" * 64)
    assert "has SHA-256" in bench.attempt(plan_with(bench, {}, archive=archive)).err


@pytest.mark.parametrize(
    ("system", "libraries", "runtime", "words"),
    [
        (kernel_set("gfx908"), "gfx908", "system", ["cannot serve gfx906", "nightly pip SDK", "'kernels'"]),
        (PLAIN, "gfx908", "wheel", ["cannot be the wheels' runtime", "`torch.mv`", "'runtime: system'"]),
        (PLAIN | {HELPERS: b"garbage"}, "gfx906", "wheel", [f"{HELPERS} cannot be loaded"]),
    ],
)
def test_a_rocm_that_will_not_do_gets_one_message(bench, system, libraries, runtime, words):
    outcome = bench.attempt(plan_with(bench, system, libraries=libraries, runtime=runtime), "--dry-run")
    assert outcome.code == 4 and "found 1 problem" in outcome.err
    assert [part for part in words if part not in outcome.err] == []


def test_a_runtime_that_has_the_card_needs_no_other_kernels(bench):
    plan = plan_with(bench, PLAIN, libraries="gfx906", runtime="wheel", where_to_get="")
    outcome = bench.attempt(plan, "--dry-run")
    assert outcome.code == 0 and "no others are attached" in outcome.err
