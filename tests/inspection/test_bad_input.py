"""Whatever the bytes, the answer is a result or one refusal. benchmarks/fuzz_inspection.py goes further."""

import errno
import io
import random
import struct
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relbot.inspection import bundles
from relbot.inspection.findings import UnreadableError
from relbot.inspection.member import Member
from relbot.inspection.region import Region
from relbot.inspection.wheels import inspect_wheels
from tests.inspection import fuzzing
from tests.inspection.samples import (
    compressed_bundle,
    fatbin,
    library_with,
    make_wheel,
    plain_bundle,
    sample,
    section_of,
    torch_wheel,
)

TARGETS = st.frozensets(
    st.sampled_from(["gfx803", "gfx906:xnack-", "gfx90a:sramecc+:xnack+", "gfx1010", "gfx10-3-generic"])
)
FORMATS = st.none() | st.tuples(st.sampled_from([1, 2, 3]), st.sampled_from([0, 1]))
CODE = st.binary(min_size=1, max_size=50) | st.sampled_from([plain_bundle(["gfx1201"]), b"CCOB" * 3000])


def refusal(wheel):
    (problem,) = inspect_wheels([wheel]).problems
    assert problem.id == "unreadable"
    return problem.message


def encoded(targets, code, form):
    plain = plain_bundle(sorted(targets), code)
    return compressed_bundle(plain, *form) if form else plain


@given(st.lists(st.tuples(TARGETS, CODE, FORMATS), max_size=5))
def test_every_bundle_is_found_in_any_mix_of_formats(described):
    section = section_of(encoded(*parts) for parts in described)
    assert bundles.walk(Region.of(section)) == tuple(targets for targets, _, _ in described)


@given(TARGETS.filter(bool), CODE, st.sampled_from([None, (2, 0), (2, 1), (3, 1)]), st.data())
def test_a_bundle_that_is_cut_short_is_refused(targets, code, form, data):
    bundle = encoded(targets, code, form)
    with pytest.raises(UnreadableError):
        bundles.walk(Region.of(bundle[: data.draw(st.integers(1, len(bundle) - 1))]))


@pytest.mark.parametrize(("target", "rounds"), [("bundles", 3000), ("binaries", 200), ("wheels", 200)])
def test_mutations(target, rounds, tmp_path):
    outcomes = {fuzzing.attempt(target, seed, tmp_path) for seed in range(rounds)}
    assert outcomes == {"read", "refused"}


@settings(max_examples=15)
@given(st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]), st.integers(0, 5), st.integers(-1, 1))
def test_a_member_reads_the_same_at_any_offset(method, spans, more):
    chance = random.Random(spans)
    content = (chance.randbytes(100_000) + bytes(300_000)) * 4
    content = content[: max(0, spans * (256 << 10) + more)]
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method, compresslevel=1) as archive:
        archive.writestr("file", content)
    member = Member(stream, archive.getinfo("file"))
    assert b"".join(member.chunks()) == content
    for _ in range(20):
        offset, length = chance.randrange(len(content) + 1), chance.choice([1, 5000, 300_000])
        assert member.content().peek(offset, length) == content[offset : offset + length]


def test_a_bundle_larger_than_a_zstd_block(tmp_path):
    large = compressed_bundle(plain_bundle(["gfx906"], random.Random(0).randbytes(3 << 20)), version=3)
    inspection = inspect_wheels([torch_wheel(tmp_path, library_with(section_of([large, large])))])
    assert inspection.files[0].binaries[0].targets == {"gfx906": 2}


def patched(content, offset, layout, *values):
    changed = bytearray(content)
    struct.pack_into(layout, changed, offset, *values)
    return bytes(changed)


@pytest.mark.parametrize(
    ("section", "words"),
    [
        (patched(fatbin("hip52_gfx906"), 24, "<Q", 2**63), "claims 9223372036854775808 entries"),
        (patched(fatbin("hip52_gfx906"), 48, "<Q", 2**40), "entry name"),
        (patched(fatbin("hip64_compressed"), 8, "<I", 0), "cut short"),
        (patched(fatbin("hip64_compressed"), 4, "<H", 9), "format 9"),
        (patched(fatbin("hip64_compressed"), 12, "<I", 5), "about its size"),
        (patched(fatbin("hip64_compressed"), 24, "<Q", 0), "does not unpack"),
        (patched(fatbin("hip64_compressed_v3"), 16, "<Q", 2**50), "claims to unpack"),
        (fatbin("hip52_gfx906") + b"rubbish", "not a bundle"),
        (plain_bundle([]) * (bundles.MAX_BUNDLES + 1), "more than 20000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_corrupt_sections(tmp_path, section, words):
    assert words in refusal(torch_wheel(tmp_path, library_with(section)))


def test_truncated_files(tmp_path):
    assert "libtorch_hip.so: its ELF" in refusal(torch_wheel(tmp_path, sample("hip52_gfx906")[:20_000]))
    wheel = torch_wheel(tmp_path)
    content = wheel.read_bytes()
    for length in (0, 10, len(content) // 2, len(content) - 1):
        wheel.write_bytes(content[:length])
        assert "cut short" in refusal(wheel)


# At the archive's end, which only some Pythons read with `readall`, and at its directory.
@pytest.mark.parametrize("failing", [("readall", "readinto"), ("readinto",)])
def test_a_failing_disk_is_not_called_a_damaged_wheel(tmp_path, monkeypatch, failing):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    wheel = torch_wheel(tmp_path)
    monkeypatch.setattr(io, "FileIO", type("FailingFile", (io.FileIO,), dict.fromkeys(failing, fail)))
    with pytest.raises(OSError, match="Input/output error"):
        inspect_wheels([wheel])


def test_a_flipped_byte(tmp_path):
    wheel = torch_wheel(tmp_path)
    content = wheel.read_bytes()
    wheel.write_bytes(patched(content, 2000, "B", content[2000] ^ 1))
    assert "libtorch_hip.so" in refusal(wheel)


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [(24, 0xFFFF_FFF0, "absurdly large"), (20, 1 << 30, "overlap"), (24, 5, "size or checksum")],
)
def test_false_sizes_in_the_directory(tmp_path, field, value, words):
    wheel = make_wheel(tmp_path, "demo", "1", {"zeros": bytes(1 << 20)})
    content = wheel.read_bytes()
    wheel.write_bytes(patched(content, content.index(b"PK\1\2") + field, "<I", value))
    assert words in refusal(wheel)


def test_an_absurd_directory_is_not_read(tmp_path):
    wheel = tmp_path / "demo-1-py3-none-any.whl"
    with wheel.open("wb") as file:
        file.seek(1 << 30)
        file.write(struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, 1 << 30, 0, 0))
    assert "list of files is larger" in refusal(wheel)


@pytest.mark.parametrize("path", ["../x", "/etc/x", "a/../../x", "C:/x", "a\\..\\..\\x"])
def test_paths_that_lead_outside(tmp_path, path):
    assert "leads outside" in refusal(make_wheel(tmp_path, "demo", "1", {path: ""}))


def test_a_file_that_is_there_twice(tmp_path):
    wheel = torch_wheel(tmp_path)
    with zipfile.ZipFile(wheel, "a") as archive, pytest.warns(UserWarning):
        archive.writestr("torch/__init__.py", "")
    assert "twice" in refusal(wheel)
