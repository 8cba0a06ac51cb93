import io
import tarfile
import zipfile

import pytest

from relbot.errors import CheckError
from relbot.inspection.findings import UnreadableError
from relbot.rocm import kernel_archive as archives
from relbot.rocm import kernels
from tests.inspection.samples import compressed_bundle, plain_bundle, sample
from tests.support.machines import Machine, code_object, kernel_archive, kernel_names, kernel_set, write_files

TUNED = kernel_set("gfx906", tuned=True)
OWN_CODE = next(name for name in TUNED if name.endswith(".co"))
OWN_TABLE = OWN_CODE.replace(".co", ".dat")


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "root")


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


def test_a_link_between_two_members_becomes_a_file(tmp_path):
    archive = archive_of(
        tmp_path / "a.tgz", ("b.dat", tarfile.SYMTYPE, "a.dat"), ("a.dat", tarfile.REGTYPE, "index")
    )
    archives.unpack(archive, tmp_path / "k")
    copy = tmp_path / "k/b.dat"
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
def test_a_bad_archive_is_refused(tmp_path, monkeypatch, members, words):
    monkeypatch.setattr(archives, "MAX_BYTES", 1000)
    with pytest.raises(CheckError, match=words):
        archives.unpack(archive_of(tmp_path / "bad.tgz", *members), tmp_path / "env/k")
    assert list((tmp_path / "env").iterdir()) == [tmp_path / "env/k"]


@pytest.mark.parametrize("length", [0, 5, 150])
def test_a_truncated_archive_is_refused(tmp_path, length):
    archive = kernel_archive(tmp_path / "a.tgz", "gfx906")
    archive.write_bytes(archive.read_bytes()[:length])
    with pytest.raises(CheckError, match="damaged"):
        archives.unpack(archive, tmp_path / "k")


def test_a_zip_keeps_the_folders_of_its_gpus_apart(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("__MACOSX/._library", "litter")
        for gpu in ("gfx906", "gfx1010"):
            for name, content in kernel_set(gpu, gpu).items():
                archive.writestr(f"rocblas\\library\\{gpu}\\{name}", content)
    folder = tmp_path / "k"
    archives.unpack(tmp_path / "a.zip", folder)
    for gpu in ("gfx906", "gfx1010"):
        assert {path.name: path.read_bytes() for path in (folder / gpu).iterdir()} == kernel_set(gpu, gpu)


@pytest.mark.parametrize(
    "wrap", [bytes, lambda code: compressed_bundle(plain_bundle(["gfx906:xnack-"], code))]
)
def test_sound_files_pass_whether_plain_or_bundled(tmp_path, wrap):
    write_files(tmp_path, TUNED | {OWN_CODE: wrap(TUNED[OWN_CODE])})
    kernels.check(tmp_path, "gfx906")
    assert kernels.unusable_tables(tmp_path, "gfx906") == []


@pytest.mark.parametrize("name", sorted(TUNED))
@pytest.mark.parametrize("spoil", [lambda _: b"garbage", lambda _: b"", lambda content: content[:-9]])
def test_any_file_that_is_garbage_or_cut_short_is_named(tmp_path, name, spoil):
    write_files(tmp_path, TUNED | {name: spoil(TUNED[name])})
    with pytest.raises(UnreadableError, match=name):
        kernels.check(tmp_path, "gfx906")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({OWN_CODE: code_object("gfx908")}, "holds code for gfx908"),
        ({OWN_CODE: plain_bundle(["gfx1010"])}, "holds code for gfx1010"),
        ({OWN_CODE: sample("nogpu")}, "not code for an AMD GPU"),
        ({OWN_CODE: kernel_set("gfx906", "b", tuned=True)[OWN_CODE]}, "none of the code objects has"),
        ({OWN_CODE: None}, "none of the code objects has"),
        ({OWN_TABLE: None}, "which is missing"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(tmp_path, change, words):
    write_files(tmp_path, {name: content for name, content in (TUNED | change).items() if content})
    with pytest.raises(UnreadableError, match=words):
        kernels.check(tmp_path, "gfx906")
