import io
import tarfile

import pytest

from relbot.errors import CheckError, UsageError
from relbot.machine import kernels
from tests.support.machines import kernel_archive, kernel_names


def archive_of(path, *members):
    with tarfile.open(path, "w:gz") as tar:
        for name, kind, detail in members:
            member = tarfile.TarInfo(name)
            member.type = kind
            member.size, member.linkname = (len(detail), "") if kind == tarfile.REGTYPE else (0, detail)
            tar.addfile(member, io.BytesIO(detail.encode()))
    return path


def test_a_gpus_files_include_the_shared_tables_but_no_other_gpus(machine):
    folder = kernels.kernel_folder(machine.add_rocm("6.3.4", kernels=["gfx900", "gfx90a", "gfx1010"]))
    (folder / "Kernels.so-000-gfx90a-xnack+.hsaco").touch()
    assert [path.name for path in kernels.kernel_files(folder, "gfx1010")] == kernel_names("gfx1010")
    assert len(kernels.kernel_files(folder, "gfx90a")) == 5
    assert kernels.kernel_files(folder, "gfx101") == kernels.kernel_files(None, "gfx906") == []


def test_code_objects_without_their_index_do_not_count(machine):
    folder = kernels.kernel_folder(machine.add_rocm("6.3.4", kernels=["gfx906"]))
    assert kernels.has_kernels(folder, "gfx906")
    (folder / "TensileLibrary_lazy_gfx906.dat").unlink()
    assert not kernels.has_kernels(folder, "gfx906")


def test_debians_newest_folder_and_a_folder_for_each_gpu_are_found(machine):
    for version in ("4.9.0", "4.10.0"):
        machine.write(
            f"usr/lib/x86_64-linux-gnu/rocblas/{version}/library/gfx906/TensileLibrary_lazy_gfx906.dat"
        )
    folder = kernels.kernel_folder(machine.root / "usr")
    assert folder.parent.name == "4.10.0"
    assert kernels.has_kernels(folder, "gfx906")


def test_the_archives_files_win_and_the_systems_others_are_linked(machine, tmp_path):
    system = kernels.kernel_folder(machine.add_rocm("7.2.0", kernels=["gfx1030", "gfx1010"]))
    kernels.assemble(kernel_archive(tmp_path / "old.tgz", "gfx803"), system, tmp_path / "k")
    folder = kernels.assemble(
        kernel_archive(tmp_path / "new.tgz", "gfx1010", "./library/"), system, tmp_path / "k"
    )
    assert (folder / "TensileLibrary_lazy_gfx1010.dat").read_text().startswith("archived")
    assert (folder / "TensileLibrary_lazy_gfx1030.dat").is_symlink()
    assert not kernels.has_kernels(folder, "gfx803")
    assert (system / "TensileLibrary_lazy_gfx1010.dat").read_text().startswith("system")


def test_a_link_between_two_members_becomes_a_file(tmp_path):
    archive = archive_of(
        tmp_path / "a.tgz", ("b.dat", tarfile.SYMTYPE, "a.dat"), ("a.dat", tarfile.REGTYPE, "index")
    )
    copy = kernels.assemble(archive, None, tmp_path / "k") / "b.dat"
    assert (copy.read_text(), copy.is_symlink()) == ("index", False)


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([("../outside", tarfile.REGTYPE, "x")], "outside its folder"),
        ([("/outside", tarfile.REGTYPE, "x")], "outside its folder"),
        ([("..\\outside", tarfile.REGTYPE, "x")], "outside its folder"),
        ([("a.dat", tarfile.SYMTYPE, "../outside")], "outside its folder"),
        ([("a.dat", tarfile.LNKTYPE, "absent")], "does not hold"),
        ([("pipe", tarfile.FIFOTYPE, "")], "not a file"),
        ([("a/x.dat", tarfile.REGTYPE, "1"), ("b/x.dat", tarfile.REGTYPE, "2")], "twice"),
        ([("big.dat", tarfile.REGTYPE, "x" * 2000)], "unpacks to more than"),
        ([], "holds no files"),
    ],
)
def test_a_bad_archive_is_refused_and_the_earlier_folder_kept(tmp_path, monkeypatch, members, words):
    monkeypatch.setattr(kernels, "MAX_BYTES", 1000)
    target = kernels.assemble(kernel_archive(tmp_path / "good.tgz", "gfx906"), None, tmp_path / "env/k")
    with pytest.raises(CheckError, match=words):
        kernels.assemble(archive_of(tmp_path / "bad.tgz", *members), None, target)
    assert list(target.parent.iterdir()) == [target]
    assert kernels.has_kernels(target, "gfx906")


@pytest.mark.parametrize("length", [0, 5, 150])
def test_a_truncated_archive_is_refused(tmp_path, length):
    archive = kernel_archive(tmp_path / "a.tgz", "gfx906")
    archive.write_bytes(archive.read_bytes()[:length])
    with pytest.raises(CheckError, match="damaged"):
        kernels.assemble(archive, None, tmp_path / "k")


def test_somebody_elses_folder_is_not_replaced(tmp_path):
    with pytest.raises(UsageError, match="did not make it"):
        kernels.assemble(kernel_archive(tmp_path / "a.tgz", "gfx906"), None, tmp_path)
