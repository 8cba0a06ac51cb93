import re
from dataclasses import asdict

import pytest
from pydantic import TypeAdapter

from relbot.client.explain import signatures
from tests.client.explain.samples import SAMPLES, explained, ids, provoked
from tests.support.tools import ROOT

KINDS = signatures.load().signatures


def in_actions(log):
    return "".join(f"2026-03-17T07:33:48.5802545Z {line}\r\n" for line in log.splitlines())


def in_colour(log):
    return re.sub(r"(?<= )[\w.-]+:?", "\x1b[1;31m\\g<0>\x1b[0m", log)


def from_pip(log):
    return "".join(f"      {line}\n" for line in log.splitlines())


@pytest.mark.parametrize("sample", SAMPLES, ids=str)
def test_a_sample_gives_exactly_its_findings_in_every_dress(sample):
    assert ids(sample.log) == sample.ids
    assert ids(from_pip(sample.log).replace(" ", "\N{NO-BREAK SPACE}")) == sample.ids
    assert ids(in_actions(in_colour(sample.log)).encode("utf-16")) == sample.ids


def test_every_value_of_the_file_has_its_declared_type():
    loaded = signatures.load()  # which checks only the keys
    assert TypeAdapter(signatures.SignatureFile).validate_python(asdict(loaded)) == loaded


def test_each_kind_has_a_sample_that_a_tool_really_printed():
    real = {kind for sample in SAMPLES if sample.origin != "written" for kind in sample.ids}
    assert real == {kind.id for kind in KINDS}


def test_the_docs_list_every_kind():
    page = (ROOT / "docs/troubleshooting.md").read_text(encoding="utf-8")
    assert [kind.id for kind in KINDS if f"`{kind.id}`" not in page] == []


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.id)
def test_every_pattern_compiles_and_every_name_has_a_stand_in(kind):
    conditions = [pattern for variant in kind.variants for pattern in (variant.near, variant.unless)]
    conditions += [pattern for case in kind.cases for pattern in (case.name, case.shows, case.unless)]
    for pattern in [*conditions, kind.unless, *(variant.match for variant in kind.variants)]:
        re.compile(pattern)
    assert all("name" in re.compile(pattern).groupindex for pattern in kind.name_nearby)
    assert bool(kind.unnamed) == ("{name}" in kind.cause + kind.fix)
    assert set(kind.explains) <= {other.id for other in KINDS}


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("missing-rocm-package.cmake", "miopen"),
        ("missing-system-package.check", "libdrm"),
        ("missing-system-package.search", "liblzma"),
        ("missing-shared-library.import", "libmpi_cxx.so.20"),
        ("system-library-too-old.libstdcxx", "GLIBCXX_3.4.99"),
        ("warning-as-error.clang", "unused-variable"),
    ],
)
def test_what_is_missing_is_named(log, name):
    assert name in explained(provoked(log)).findings[0].cause


def test_only_faults_of_infrastructure_are_worth_a_retry():
    transient = {kind.id for kind in KINDS if kind.transient}
    assert transient == {"disk-full", "out-of-memory", "network", "clone-refused", "runner-lost", "no-wheel"}
