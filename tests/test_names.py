import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from relbot.errors import UsageError
from relbot.model.names import BuildKey, Ledger, ReleaseTag
from relbot.model.plan import Plan

KEYS = st.builds(
    BuildKey,
    torch=st.sampled_from(["2.6.0", "2.16.1", "2.17.0rc2", "2.17.0.dev20261225"]),
    rocm=st.sampled_from([None, "7.2", "7.14", "10.0"]),
    archs=st.lists(st.sampled_from(["gfx906", "gfx90c", "gfx1010", "cpu"]), min_size=1, unique=True).map(
        tuple
    ),
    python=st.sampled_from(["3.9", "3.10", "3.15"]),
    os=st.sampled_from(["linux", "windows"]),
)


@given(KEYS, st.integers(1, 99))
def test_a_tag_reads_back_as_it_was_written(key, revision):
    tag = ReleaseTag(key, revision, "3fa9c1d2")
    assert ReleaseTag.parse(str(tag)) == tag
    assert Version(f"{key.torch}+{key.label}").local == key.label


def test_the_stored_forms():
    key = BuildKey(torch="2.10.0", rocm="7.2", archs=("gfx906",), python="3.12")
    tag = str(ReleaseTag(key, 1, "3fa9c1d2"))
    assert (tag, key.index_path) == ("torch2.10.0-rocm7.2-gfx906-cp312-r1-3fa9c1d2", "gfx906/rocm7.2/simple/")
    assert subprocess.run(["git", "check-ref-format", f"refs/tags/{tag}"], check=False).returncode == 0


def test_the_ledger_knows_yanks_and_passes_over_other_tags():
    tag = "torch2.10.0-cpu-cp312-r1-3fa9c1d2"
    ledger = Ledger.from_tags([tag, f"{tag}-yanked", "torch-notes", "v1.0", f"{tag}\n"])
    assert [str(found) for found in (*ledger.published, *ledger.yanked)] == [tag, tag]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[", "not JSON"),
        ("[]", "no schema number"),
        ('{"schema": 3}', "newer relbot"),
        ('{"schema": 2}', "key: Field required"),
        (" " * (9 << 20), "larger than 8 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_stored_file_is_refused_with_the_reason(content, words):
    with pytest.raises(UsageError, match=words):
        Plan.from_json(content, "plan.json")
