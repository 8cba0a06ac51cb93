"""relbot's own errors, raised by the real code, so that a change of wording shows here."""

import zipfile

import pytest
import requests

from relbot import net
from relbot.building.preflight import checks
from relbot.errors import RelbotError
from relbot.inspection.wheels import inspect_wheels
from relbot.machine.limits import GB, Limits
from tests.client.explain.samples import explained, ids, provoked
from tests.support.tools import linux_only

KILLED = provoked("out-of-memory.gcc-killed")


def message_of(step, *arguments):
    with pytest.raises(RelbotError) as raised:
        step(*arguments)
    return f"error: Preflight found 1 problem.\n1. {raised.value}"


def test_preflight(tmp_path):
    assert ids(message_of(checks.disk_space, tmp_path, 1 << 60)) == ["disk-full"]
    assert ids(message_of(checks.memory, Limits(cores=1, memory=GB, swap=0), 2500)) == ["out-of-memory"]


@linux_only
def test_preflight_of_rocm(tmp_path):
    rocm = {"ROCM_PATH": str(tmp_path), "CMAKE_PREFIX_PATH": str(tmp_path)}
    (finding,) = explained(message_of(checks.rocm_packages, rocm, {"hipblaslt"})).findings
    assert finding.id == "missing-rocm-package"
    assert "hipblaslt" in finding.cause


def test_downloads(tmp_path):
    (tmp_path / "kernels").write_text("changed")
    changed = message_of(net.download, (tmp_path / "kernels").as_uri(), tmp_path / "copy", "0" * 64)
    assert ids(changed) == ["download-hash-mismatch"]
    for fault in (requests.Timeout(), requests.ConnectionError(), requests.exceptions.ChunkedEncodingError()):
        assert ids(f"error: {net.unreachable('https://git.example/x', fault)}") == ["network"]
    assert ids(f"error: {net.unreachable('https://git.example/x', requests.exceptions.SSLError())}") == []


@pytest.mark.parametrize(
    ("name", "version", "kind"),
    [
        (
            "torch-2.6.0+rocm6.4.gfx906-cp311-cp311-linux_x86_64.whl",
            "2.6.0+rocm6.4.gfx906",
            "no-code-for-gpu",
        ),
        ("torch-2.6.0+cpu-cp311-cp311-linux_x86_64.whl", "2.6.0", "version-mismatch"),
        ("torch-2.6.0+cpu-gfx906-cp311-cp311-linux_x86_64.whl", "2.6.0+cpu", "invalid-wheel-name"),
    ],
)
def test_inspection(tmp_path, name, version, kind):
    with zipfile.ZipFile(tmp_path / name, "w") as wheel:
        wheel.writestr(f"torch-{version}.dist-info/METADATA", f"Name: torch\nVersion: {version}\n")
        wheel.writestr(
            f"torch-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: cp311-cp311-linux_x86_64\n"
        )
    problems = inspect_wheels([tmp_path / name]).problems
    assert kind in ids("\n".join(f"[{problem.id}] {problem.message}" for problem in problems))


@pytest.mark.parametrize(
    ("words", "kinds"),
    [
        ("ran out of memory with a single job", ["out-of-memory"]),
        ("configuration found no ROCm", ["out-of-memory", "missing-rocm-package"]),
        (": patch does not apply: ", ["out-of-memory", "patch-conflict"]),
        ("torch.version.hip is not set, so", ["out-of-memory", "not-a-rocm-torch"]),
        ("was short of memory; carrying on", []),
        ("is left out of this release.", []),
    ],
)
def test_words_that_take_a_whole_build_to_raise(words, kinds):
    assert ids(f"{KILLED}torch {words}\n") == kinds


def test_a_known_failure_of_verification_is_not_the_cause():
    log = (
        "RuntimeError: HIP error: invalid device function\n"
        "known     rnn: RuntimeError: HIP error: invalid device function\n"
        "error: 1 of 21 checks failed:\n"
        "[lapack] RuntimeError: Calling torch.linalg.solve requires compiling PyTorch with LAPACK.\n"
    )
    assert ids(log) == ["no-lapack"]
