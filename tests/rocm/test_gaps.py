"""Which libraries of a ROCm lack a GPU, in each of the forms that ROCm comes in."""

import pytest

from relbot.errors import CheckError
from relbot.rocm import gaps
from tests.inspection.samples import library_with, plain_bundle, sample, section_of
from tests.support.machines import kernel_set, kpack, library_for, write_files

KERNELS, FALLBACK = "rocBLAS's kernel folder", "rocBLAS's set of fallback tables"


def lacking(prefix, gpu, kernels=None):
    return [gap.library for gap in gaps.find(prefix, [gpu], kernels)]


@pytest.mark.parametrize(
    ("library", "served", "unserved"),
    [
        (sample("hip52_multi"), "gfx1010", "gfx1012"),
        (sample("hip52_xnack"), "gfx906", "gfx900"),
        (sample("hip64_compressed"), "gfx1150", "gfx1151"),
        (sample("hip64_compressed_v3"), "gfx1010", "gfx906"),
        (sample("hip64_generic"), "gfx1103", "gfx1201"),
        (
            library_with(section_of([plain_bundle(["gfx906", "gfx900"]), plain_bundle(["gfx906"])])),
            "gfx906",
            "gfx900",
        ),
    ],
    ids=["plain", "modes", "compressed", "compressed-v3", "generic", "one-source-file-short"],
)
@pytest.mark.parametrize("name", ["lib/librocsolver.so.0.7", "lib/x86_64-linux-gnu/librocsolver.so"])
def test_a_librarys_own_code_decides(tmp_path, name, library, served, unserved):
    write_files(tmp_path, {name: library})
    assert (lacking(tmp_path, served), lacking(tmp_path, unserved)) == ([], ["rocSOLVER"])


def test_a_dll_is_read_too(tmp_path):
    write_files(tmp_path, {"bin/rocsolver.dll": sample("hip52_windows.dll")})
    assert (lacking(tmp_path, "gfx906"), lacking(tmp_path, "gfx1100")) == ([], ["rocSOLVER"])


def test_absent_libraries_and_those_for_any_gpu_are_no_gap(tmp_path):
    write_files(
        tmp_path, {"lib/librocrand.so": sample("nogpu"), "lib/librccl.so": library_for("amdgcnspirv")}
    )
    assert lacking(tmp_path, "gfx906") == []


def test_kernel_files_mend_the_matrix_products_only(tmp_path):
    names = ("rocblas", "rocsolver", "rocsparse", "rocrand", "rccl")
    rocm = write_files(tmp_path / "rocm", {f"lib/lib{name}.so": library_for("gfx908") for name in names})
    libraries = ["rocBLAS", "rocSOLVER", "rocSPARSE", "rocRAND", "RCCL"]
    found = gaps.find(rocm, ["gfx906"])
    assert [gap.library for gap in found] == [KERNELS, *libraries]
    assert [gap.library for gap in found if gaps.is_fatal(gap)] == [KERNELS]
    assert [gap.library for gap in found if gaps.is_minor(gap)] == ["rocRAND", "RCCL"]
    assert found[1].checks == ("matrix-vector", "triangular-solve", "solve", "factorisations", "cholesky")
    assert lacking(rocm, "gfx906", write_files(tmp_path / "archive", kernel_set("gfx906"))) == libraries
    said = gaps.describe(found[1])
    assert said.startswith("rocBLAS has no code for gfx906. That costs speed, since `torch.mv`")


@pytest.mark.parametrize(("tuned", "expected"), [(False, KERNELS), (True, FALLBACK)])
def test_fallback_tables_of_another_build(tmp_path, tuned, expected):
    folder = write_files(tmp_path / "lib/rocblas/library", kernel_set("gfx906", "old", tuned=tuned))
    assert lacking(tmp_path, "gfx906") == []
    write_files(folder, kernel_set("gfx1030", "new"))
    assert (lacking(tmp_path, "gfx906"), lacking(tmp_path, "gfx1030")) == ([expected], [])


@pytest.mark.parametrize("package", ["_rocm_sdk_devel", "_rocm_sdk_core", "_rocm_sdk_libraries"])
def test_the_pip_sdk_keeps_its_code_in_kpack_archives(tmp_path, package):
    files = {f"lib/{name}": library_for(split=True) for name in ("librocblas.so.5", "librocsolver.so.0")}
    files[".kpack/blas_lib_gfx1010.kpack"] = kpack("gfx1010", ["librocblas.so.5.4", "librocsolver.so.0.9"])
    files[".kpack/blas_lib_gfx906.kpack"] = kpack("gfx906:xnack-", ["librocblas.so.5.4"])
    libraries = write_files(tmp_path / "_rocm_sdk_libraries", files)
    for gpu in ("gfx906", "gfx1010"):
        write_files(libraries / "lib/rocblas/library" / gpu, kernel_set(gpu))
    found = {gpu: lacking(tmp_path / package, gpu) for gpu in ("gfx1010", "gfx906", "gfx900")}
    assert found == {"gfx1010": [], "gfx906": ["rocSOLVER"], "gfx900": [KERNELS, "rocBLAS", "rocSOLVER"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("lib/librocsolver.so", b"garbage"),
        ("lib/librocsolver.so", sample("hip52_gfx906")[:9000]),
        (".kpack/blas_lib_gfx906.kpack", kpack("gfx906", ["librocblas.so.5"])[:-9]),
        (".kpack/blas_lib_gfx906.kpack", b"KPAK"),
    ],
    ids=["garbage", "cut-library", "cut-table", "cut-header"],
)
def test_a_damaged_file_is_named(tmp_path, name, content):
    write_files(tmp_path, {"lib/librocblas.so": library_for(split=True), name: content})
    with pytest.raises(CheckError, match=f"{name.rpartition('/')[2]} cannot be read"):
        gaps.find(tmp_path, ["gfx906"])
