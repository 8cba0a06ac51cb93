import shutil
from pathlib import Path

import pytest

from relbot.model.manifest import Requirements
from relbot.model.plan import ProjectPlan
from relbot.model.receipt import Receipt
from relbot.model.recipe import Advice, Download
from relbot.model.runtime import LibraryGap
from relbot.rocm import gaps
from relbot.stores.folder import FolderStore
from relbot.stores.github.faults import RateLimitError
from tests.support.downloads import amd_runtime, make_release, packed_runtime, sdk_build, withdraw
from tests.support.installing import PYTHON
from tests.support.tools import ROOT


def chosen(install, *arguments, **options):
    return install("--dry-run", *arguments, **options).out.strip()


def tag(manifest):
    return str(manifest.plan.tag)


def test_the_newest_build_that_fits_wins_from_every_kind_of_source(publish, install, relbot, environment):
    publish("2.9.1")
    publish("2.10.0")
    wanted = publish("2.10.0", revision=2)
    withdraw(FolderStore(Path("store")), publish("2.10.0", revision=3), "Wrong sums.")
    broken = publish("2.11.0", replace={"manifest.json": b"{"})
    publish("2.12.0", python="3.9")
    publish("2.12.0", rocm="7.14")
    publish("2.12.0", os="windows")
    publish("2.12.0", arch="gfx1036")  # only the integrated GPU's
    publish("2.12.0", requirements=Requirements(glibc="2.99"))
    publish("2.13.0", wheel_tag="py3-none-linux_riscv64")
    publish("2.14.0rc1")
    relbot("index", "--store", "store")
    before = environment.snapshot()
    for source in ("store", "store/site", Path("store/site/catalogue.json").absolute().as_uri()):
        outcome = install("--dry-run", source=source)
        assert outcome.out.strip() == tag(wanted)
        assert "withdrawn: Wrong sums." in outcome.err and f"{tag(broken)}: it cannot be read" in outcome.err
    assert environment.snapshot() == before


def test_options_stand_in_for_what_was_found(publish, install):
    publish()
    for option, value, fields in (
        ("--torch", "v2.9", {"torch": "2.9.0"}),
        ("--torch", "2.11.0rc1", {"torch": "2.11.0rc1"}),
        ("--rocm", "6.4", {"rocm": "6.4"}),
        ("--arch", "mi50", {"arch": "gfx1030,gfx906"}),
        ("--arch", "cpu", {"arch": "cpu", "rocm": None}),
        ("--arch", "gfx942", {"arch": "gfx942"}),
    ):
        assert tag(publish(**fields)) == chosen(install, option, value)


def test_a_pip_sdk_build_needs_no_rocm_on_the_system(publish, install, web):
    publish()
    assert tag(publish(shipping=amd_runtime(web))) == chosen(install)


@pytest.mark.parametrize(
    "unpackaged",
    [{"kernels": True}, {"plan": {"advice": Advice(runtime_env={"A": "1"})}}, sdk_build("http://127.0.0.1/")],
    ids=["kernels", "variables", "sdk"],
)
def test_a_release_with_steps_by_hand_stays_listed_and_points_to_its_notes(
    publish, install, relbot, unpackaged
):
    old = tag(publish("2.11.0", packaged=False, **unpackaged))
    notes = Path("store/releases", old).absolute().as_uri()
    assert notes in install(code=1).err and notes in install("--release", old, code=1).err
    assert relbot("index", "--store", "store").code == 0
    page = Path("store/site/index.html").read_text()
    assert f'{notes}/README.md">Its own notes' in page and f"{old}/requirements.txt" not in page
    usable = tag(publish())
    outcome = install("--dry-run")
    assert outcome.out.strip() == usable and f"Passing over {old}" in outcome.err


def test_with_two_cards_a_build_for_both_is_preferred(publish, install, machine):
    machine.add_gpu("gfx906")
    publish()
    assert "no code for your gfx906" in install("--dry-run").err
    assert tag(publish("2.9.1", "gfx1010,gfx906")) == chosen(install)


def test_a_repository_needs_no_token_and_few_requests(hub, install, monkeypatch):
    for torch in ("2.8.0", "2.9.0", "2.10.0"):
        manifest, assets = make_release(torch, python=PYTHON)
        hub.add_release(tag(manifest), assets)
    monkeypatch.delenv("GITHUB_TOKEN")
    for source in (hub.repository, f"{hub.web}/releases", ""):
        hub.requests.clear()
        assert chosen(install, source=source) == tag(manifest)
        assert [request.host for request in hub.requests] == ["api", "web", "blobs"]


def test_when_nothing_fits_the_nearest_are_explained(publish, install):
    publish(python="3.9")
    publish(rocm="6.4")
    publish(python="3.9", rocm="6.3", os="windows")
    publish(python="3.9", rocm="6.4")
    message = install(code=1).err
    assert "gfx1010 (AMD Radeon RX 5700 XT), ROCm 7.2.4" in message
    assert f"it needs Python 3.9, and this environment has {PYTHON}" in message
    assert "it needs ROCm 6.4, and this machine has 7.2.4" in message
    assert "Windows" not in message and "An official wheel serves gfx1010" in message


GIVEN = Download(name="torch-2.10.0+theirs-py3-none-any.whl", url="", sha256="0" * 64)
THEIR_TORCH = ProjectPlan(
    name="torch", upstream_version="2.10.0", version="", fingerprint="0" * 8, prebuilt=GIVEN
)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"arch": "gfx906"}, "It has builds for: gfx906."),
        ({"torch": "2.11.0rc1"}, "takes --torch 2.11.0rc1"),
        ({"requirements": Requirements(glibc="2.100")}, "needs glibc 2.100"),
        (
            {"requirements": Requirements(glibcxx="3.4.32")},
            "GLIBCXX_3.4.32, and this system's ends at 3.4.30",
        ),
        ({"projects": ["torchvision"], "plan": {"projects": (THEIR_TORCH,)}}, "must be installed first"),
    ],
)
def test_each_misfit_is_named(publish, install, machine, fields, reason):
    machine.write("usr/lib64/libstdc++.so.6", "GLIBCXX_3.4.9\0GLIBCXX_3.4.30\0")
    publish(**fields)
    assert reason in install(code=1).err


def test_what_would_still_stop_torch_is_said(publish, install, machine, monkeypatch):
    publish()
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "10.3.0")
    (machine.root / "dev/kfd").unlink()
    message = install("--dry-run").err
    for words in ("not tested on a GPU", "no rocBLAS kernels for gfx1010", "HSA_OVERRIDE", "no /dev/kfd"):
        assert words in message
    machine.add_rocm("7.2.4", kernels=["gfx1010"])
    assert "no rocBLAS kernels" not in install("--dry-run").err


@pytest.mark.parametrize("source", ["", "no such thing", "./absent", "x" * 5000], ids=lambda text: text[:9])
def test_a_bad_source_gets_a_remedy(install, source):
    assert "OWNER/NAME" in install(source=source, code=2).err


def test_the_gaps_of_the_rocm_that_will_be_used_are_named(publish, install, machine):
    shutil.copy(ROOT / "tests/data/gpu-code/hip52_gfx906.so", machine.root / "opt/rocm/lib/librocsolver.so.0")
    publish()
    assert "A gap in ROCm: rocSOLVER has no code for gfx1010" in install("--dry-run").err
    gap = LibraryGap(gpu="gfx1010", library="RCCL", operations="several GPUs")
    publish("2.11.0", shipping=packed_runtime(), library_gaps=(gap,))
    message = install("--dry-run").err
    assert "RCCL has no code for gfx1010" in message and "rocSOLVER" not in message


def test_wsl_gets_advice_of_its_own(publish, install, machine):
    publish()
    shutil.rmtree(machine.root / "sys")
    (machine.root / "dev/kfd").rename(machine.root / "dev/dxg")
    message = install(code=2).err
    assert "This is WSL" in message and "--arch" in message and "Found no AMD GPU" not in message
    message = install("--dry-run", "--arch", "gfx1010").err
    assert "In WSL" in message and "/dev/kfd" not in message


def test_an_expired_token_does_not_keep_a_public_repository_shut(hub, install, monkeypatch):
    manifest, assets = make_release(python=PYTHON)
    hub.add_release(tag(manifest), assets)
    monkeypatch.setenv("GITHUB_TOKEN", "expired")
    outcome = install("--dry-run", source=hub.repository)
    assert outcome.out.strip() == tag(manifest) and "may have expired" in outcome.err
    hub.private = True
    assert "needs a valid token" in install("--dry-run", source=hub.repository, code=3).err


def test_a_device_0_without_code_is_warned_of(publish, install, monkeypatch):
    publish()
    message = install("--dry-run").err
    assert "Device 0 is a gfx1036" in message and "`export ROCR_VISIBLE_DEVICES=1`" in message
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "1")
    assert "Device 0" not in install("--dry-run").err


def test_libraries_that_the_machine_lacks_are_warned_of(publish, install, machine, environment):
    names = ("libjpeg.so.8", "libpng16.so.16", "libomp.so")
    publish(requirements=Requirements(other_libraries=names, search_paths=("/opt/llvm/lib",)))
    for there in ("usr/lib64/libjpeg.so.62", "usr/lib64/libpng16.so.16", "opt/llvm/lib/libomp.so"):
        machine.write(there)
    assert "link against libjpeg.so.8, which this machine lacks" in install().err
    assert Receipt.find(environment.path).requirements.other_libraries == names


def test_a_build_with_kernels_has_its_own_kernel_gaps_and_the_machines_library_gaps(
    publish, install, monkeypatch
):
    def gap(library, whose):
        return LibraryGap(gpu="gfx1010", library=library, operations=f"{whose} {library}")

    libraries = ("rocBLAS's set of fallback tables", "rocSOLVER")
    monkeypatch.setattr(gaps, "find", lambda *_: tuple(gap(name, "the machine's") for name in libraries))
    for torch, kernels, tables in (("2.10.0", False, "the machine's"), ("2.11.0", True, "the build's")):
        publish(
            torch,
            kernels=kernels,
            packaged=True,
            library_gaps=tuple(gap(name, "the build's") for name in libraries),
        )
        costs = [part.partition(".")[0] for part in install("--dry-run").err.split("That costs ")[1:]]
        assert costs == [f"{tables} {libraries[0]}", "the machine's rocSOLVER"]


def test_a_rate_limit_during_a_download_keeps_its_remedy(publish, install, monkeypatch):
    def refuse(*_):
        raise RateLimitError("download the file", 403, 600)

    publish()
    monkeypatch.setattr("relbot.client.choosing.sources.ReleaseSource.save", refuse)
    monkeypatch.setattr("relbot.client.choosing.sources.ReleaseSource.needs_token", lambda *_: True)
    assert "Try again in 10 minutes." in install(code=3).err
