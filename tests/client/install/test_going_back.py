"""Older releases, offline folders, private repositories, moved environments, and leaving again."""

import shutil
from pathlib import Path

import pytest

from relbot.model.receipt import CONSTRAINTS_PATH, KERNELS_PATH, RECEIPT_PATH, STARTUP_FILES
from relbot.model.recipe import Advice
from relbot.stores.folder import FolderStore
from tests.client.install.test_installing import LABEL, OURS, PIP, variable
from tests.support.downloads import amd_runtime, make_release, packed_runtime, wheel, withdraw
from tests.support.installing import NEWER_CUDA_TORCH, PYTHON, Environment
from tests.support.tools import ROOT

VARIABLES = {"advice": Advice(runtime_env={"A": "1"})}


def test_a_named_release_is_installed_and_kept_until_another_is_asked_for(publish, install, environment):
    def chosen(*arguments, **options):
        return install("--dry-run", *arguments, **options).out.strip()

    publish(python="3.9")
    first, second = publish(), publish(revision=2, rebuilt=["torchaudio"])
    third, newest = publish(revision=3), publish("2.11.0")
    first, second, third, newest = (str(one.plan.tag) for one in (first, second, third, newest))
    for option in ("--release", "--torch"):
        assert [chosen(option, name) for name in (OURS["torch"], f"{OURS['torch']}.3", second)] == [
            first,
            third,
            second,
        ]
    install("--release", second)
    assert environment.versions["torchaudio"] == f"2.10.0{LABEL}.2"
    for fitting in ((), ("--torch", "2.10"), ("--arch", "RX 5700 XT"), ("--rocm", "7.2.4")):
        assert chosen(*fitting, source="") == second
    for *arguments, fields, reason in (
        ("--torch", "2.9.0", {"torch": "2.9.0"}, "it is not torch 2.9.0"),
        ("--arch", "gfx906", {"arch": "gfx906"}, "it has no code for gfx906"),
        ("--rocm", "6.4", {"rocm": "6.4"}, "it is for ROCm 7.2, not 6.4"),
    ):
        other, outcome = publish(**fields), install("--dry-run", *arguments)
        assert outcome.out.strip() == str(other.plan.tag)
        assert f"Leaving {second}, which you asked for: {reason}." in outcome.err
    assert chosen("--release", "latest") == newest
    install("--release", "latest")
    assert chosen() == newest


def test_a_named_release_may_be_withdrawn_or_lack_its_rocm_but_must_exist_and_fit(publish, install, machine):
    manifest, other_python = publish(rocm="6.4"), publish("2.9.0", python="3.9")
    withdraw(FolderStore(Path("store")), manifest, "Wrong sums.")
    shutil.rmtree(machine.root / "sys")  # as while an image is built
    log = install("--dry-run", "--release", manifest.plan.tag).err
    assert "was withdrawn: Wrong sums." in log and "until ROCm 6.4 is installed" in log
    assert "needs Python 3.9" in install("--release", other_python.plan.tag, code=1).err
    assert (
        f"Did you mean '{manifest.plan.tag}'" in install("--release", str(manifest.plan.tag)[:-1], code=2).err
    )


@pytest.mark.slow
def test_a_moved_environment_keeps_its_kernels_and_its_constraint(publish, install, environment, tmp_path):
    publish(kernels=True, packaged=True)
    install("--constraint")
    environment.path = environment.path.rename(tmp_path / "moved")
    folder = Path(variable(environment, "ROCBLAS_TENSILE_LIBPATH", XDG_CACHE_HOME=str(tmp_path)))
    kernel = folder / "gfx1010/TensileLibrary_lazy_gfx1010.dat"
    assert kernel.read_text() == "ours" and kernel.resolve().is_relative_to(environment.path)
    assert "(constraint) torch==" in environment.paste(f"{PIP} install plugin").stdout
    environment.run(f"{PIP} install plugin", RELBOT_NO_CONSTRAINT="1")


@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_what_relbot_0_1_left_in_an_environment_does_no_harm(publish, relbot, environment, command):
    (environment.path / KERNELS_PATH).mkdir(parents=True)
    shutil.copy(ROOT / "tests/data/released/schema-1/receipt.json", environment.path / RECEIPT_PATH)
    (environment.site_packages / STARTUP_FILES[0]).write_text("import os; os.environ.setdefault('A', '1')\n")
    (constraints := environment.path / CONSTRAINTS_PATH).write_text("torch==1\n")
    (environment.path / "pip.conf").write_text(f"[install]\nconstraint = {constraints.as_uri()}\n")
    publish()
    arguments = ["store", "--installer", "pip"] if command == "install" else []
    assert relbot(command, *arguments, "--python", environment.path, "--yes").code == 0
    assert variable(environment, "A") == "None" and not (environment.path / KERNELS_PATH).exists()
    environment.run(f"{PIP} install torch")
    assert environment.versions["torch"] == (OURS["torch"] if command == "install" else NEWER_CUDA_TORCH)


@pytest.mark.parametrize("has_pip", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_uninstall_leaves_the_environment_as_it_was(publish, relbot, rival, tmp_path, monkeypatch, has_pip):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    environment = Environment(tmp_path / "venv", pip=has_pip)
    (environment.path / ".lock").touch()  # uv's own, in any environment that it touches
    before = environment.snapshot()
    publish(kernels=True, packaged=True, plan=VARIABLES, shipping=packed_runtime())
    assert relbot("install", "store", "--python", environment.path, "--yes").code == 0
    assert variable(environment, "A", ROCM_PATH=str(tmp_path / "root/opt/rocm")) == "1"
    assert (tmp_path / "relbot-rocblas-kernels").exists()
    installed = environment.snapshot()
    assert relbot("uninstall", "--python", environment.path).code == 2
    assert "filelock 3.0" in relbot("uninstall", "--python", environment.path, "--dry-run").err
    assert environment.snapshot() == installed
    assert relbot("uninstall", "--python", environment.path, "--yes").code == 0
    assert environment.snapshot() == before and not (tmp_path / "relbot-rocblas-kernels").exists()
    assert "nothing of relbot's" in relbot("uninstall", "--python", environment.path).err


def test_uninstall_keeps_what_is_the_users(publish, install, relbot, environment, web):
    web.add_index("rival", wheel("cache", "1.0", "filelock"))
    publish(plan=VARIABLES, packaged=True)
    install()
    environment.run("uv pip install cache torch==2.99.0")
    assert relbot("uninstall", "--python", environment.path, "--yes").code == 0
    assert environment.versions == {"cache": "1.0", "filelock": "3.0", "torch": NEWER_CUDA_TORCH}


def test_uninstall_needs_no_receipt_and_finds_the_rocm_of_a_replaced_torch(
    publish, install, relbot, environment, web
):
    publish(shipping=amd_runtime(web), packaged=True, plan=VARIABLES)
    install()
    (environment.path / RECEIPT_PATH).unlink()  # as after a release's one line
    environment.run("uv pip install -U torch torchvision")
    assert relbot("uninstall", "--python", environment.path, "--yes").code == 0
    assert environment.versions == {"filelock": "3.0", "torch": NEWER_CUDA_TORCH, "torchvision": "0.99.0"}


@pytest.mark.parametrize(
    ("fields", "by_address"),
    [
        ({"arch": "vulkan", "rocm": None}, False),
        ({"arch": "vulkan", "rocm": None, "revision": 2}, False),
        ({"arch": "gfx1030,gfx90a", "revision": 12}, False),
        ({"arch": "cpu", "rocm": None, "revision": 2}, False),
        ({"arch": "cpu", "rocm": None}, True),
    ],
)
def test_uninstall_knows_every_label(publish, relbot, environment, fields, by_address):
    folder = f"store/releases/{publish(requires=[], packaged=False, **fields).plan.tag}"
    wheels = f"{folder}/*.whl" if by_address else f"--no-index -f {folder} torch torchvision torchaudio"
    environment.run(f"uv pip install {wheels}")
    assert len(environment.versions) == 3
    assert relbot("uninstall", "--python", environment.path, "--yes").code == 0
    assert environment.versions == {}


@pytest.mark.parametrize("label", ["cpu", "cpu.cxx11.abi", "rocm7.2", "rocm7.14.0", "cu130"])
def test_uninstall_leaves_other_peoples_labels(relbot, environment, web, label):
    environment.run(
        f"uv pip install torch --default-index {web.add_index('x', wheel('torch', f'2.10.0+{label}'))}"
    )
    assert "nothing of relbot's" in relbot("uninstall", "--python", environment.path, "--yes").err


def test_a_folder_of_one_releases_files_installs(publish, install, environment, web, tmp_path):
    manifest = publish(shipping=packed_runtime())
    shutil.copytree(tmp_path / "store/releases" / str(manifest.plan.tag), "files")
    assert "relbot_rocm_runtime" in install(source="files", code=3).err
    shutil.copytree(tmp_path / "store/releases" / manifest.runtime.tag, "files", dirs_exist_ok=True)
    assert "the package index is asked" in install(source="files").err  # for filelock
    environment.run("uv pip uninstall torch")
    web.stop()
    install(source="files")
    assert environment.versions["torch"] == manifest.wheels[0].version
    Path("files/manifest.json").unlink()
    assert "no manifest.json" in install(source="files", code=2).err


@pytest.mark.slow
def test_download_makes_a_folder_that_installs_offline_with_or_without_relbot(
    publish, install, relbot, environment, web, tmp_path
):
    web.add_index("rival", wheel("setuptools", "80"))
    manifest = publish(shipping=amd_runtime(web), packaged=True, plan=VARIABLES)
    (tmp_path / "mine").mkdir(), (tmp_path / "mine/requirements.txt").write_text("flask\n")
    assert "holds other files" in install("--download", "mine", code=2).err
    install("--download", "made")
    assert environment.versions == {}
    web.stop()
    shutil.rmtree("store")
    Path("made").rename("usb stick")
    wanted = {
        "filelock",
        *(package.project for package in (*manifest.local_files, *manifest.runtime.packages)),
    }
    install(source="usb stick")
    assert environment.versions.keys() == wanted
    for name, installer in (("pip", PIP), ("uv", "uv pip")):
        other = Environment(tmp_path / name)
        other.run(f"{installer} install -r 'usb stick/requirements.txt'")
        assert other.versions.keys() == wanted


def test_a_private_repository_works_with_a_token(hub, install, environment, monkeypatch):
    shipping = packed_runtime()
    manifest, assets = make_release(python=PYTHON, shipping=shipping)
    hub.add_release(manifest.runtime.tag, shipping[-1])
    release = hub.add_release(str(manifest.plan.tag), assets)
    hub.private = True
    install(source=f"{hub.web}/releases/tag/{manifest.plan.tag}")
    assert environment.versions["relbot-rocm-runtime"] == manifest.runtime.packages[0].version
    assert "file:" not in environment.run("uv pip freeze")
    environment.run("uv pip uninstall torch")
    release.assets[0].path.write_bytes(b"other")
    assert "has SHA-256" in install(source=hub.repository, code=5).err
    monkeypatch.delenv("GITHUB_TOKEN")
    assert "needs a valid token" in install(source=hub.repository, code=3).err
