import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from relbot.model.plan import ProjectPlan
from relbot.model.receipt import RECEIPT_PATH, Receipt
from relbot.model.recipe import Advice, Download
from tests.support.downloads import (
    add_release,
    amd_runtime,
    make_release,
    packed_runtime,
    sha256,
    wheel,
)
from tests.support.installing import NEWER_CUDA_TORCH, PYTHON, Environment

LABEL = "+rocm7.2.gfx1010"
OURS = {"torch": f"2.10.0{LABEL}", "torchvision": f"0.25.0{LABEL}", "torchaudio": f"2.10.0{LABEL}"}
PIP = "python -m pip"


def variable(environment, name, **variables):
    return environment.run(f"python -c 'import os; print(os.getenv(\"{name}\"))'", **variables)


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_release_on_github_replaces_the_cuda_torch(hub, install, environment, installer, monkeypatch):
    manifest, assets = make_release(python=PYTHON)
    hub.add_release(str(manifest.plan.tag), assets)
    monkeypatch.delenv("GITHUB_TOKEN")
    environment.run("uv pip install torch")
    log = install(source=hub.repository, installer=installer).err
    assert f"replaces {NEWER_CUDA_TORCH}" in log and "Downloading torch-" in log
    assert environment.versions == OURS | {"filelock": "3.0"}
    receipt = Receipt.find(environment.path)
    assert (receipt.versions, receipt.source, receipt.constraints) == (OURS, hub.repository, None)
    assert f"torch @ {hub.web}/releases/download/" in environment.run("uv pip freeze")
    environment.run("uv pip uninstall torch")
    assert list(environment.site_packages.glob("torch-*")) == []


def test_the_constraint_is_what_keeps_torch_in_place(publish, install, environment):
    publish()
    install("--yes")
    environment.run(f"{PIP} install --upgrade application torch")
    assert "ResolutionImpossible" in environment.paste(f"{PIP} install plugin").stdout
    address = Path(Receipt.find(environment.path).constraints).as_uri()
    assert "No solution" in environment.paste("uv pip install plugin", UV_CONSTRAINT=address).stdout
    assert environment.versions == OURS | {"filelock": "3.0", "application": "1.0"}

    install("--no-constraint")
    environment.run(f"{PIP} install plugin")
    assert environment.versions["torch"] == NEWER_CUDA_TORCH


def test_an_upgrade_moves_the_constraint_and_keeps_pips_other_settings(
    publish, install, environment, tmp_path
):
    (tmp_path / "theirs.txt").write_text("filelock==3.0\n")
    (tmp_path / "xdg/pip").mkdir(parents=True)
    (tmp_path / "xdg/pip/pip.conf").write_text(f"[global]\nconstraint = {tmp_path}/theirs.txt\n")
    (environment.path / "pip.conf").write_text("[global]\ntimeout = 7\n")
    publish()
    install("--constraint")
    publish(revision=2, rebuilt=["torchvision"])
    log = install(source="", installer="pip").err
    assert "Downloading torchvision-" in log and "Downloading torch-" not in log
    constraints = Path(Receipt.find(environment.path).constraints)
    assert f"torchvision==0.25.0{LABEL}.2\n" in constraints.read_text()
    settings = (environment.path / "pip.conf").read_text()
    assert settings == "[global]\ntimeout = 7\n"
    obeyed = environment.run(f"{PIP} config get :env:.constraint")
    assert obeyed == f"{tmp_path}/theirs.txt {constraints.as_uri()}"
    assert variable(environment, "PIP_CONSTRAINT") == "None"  # no other program sees it


def test_kernels_and_variables_live_in_the_environment(publish, install, environment, machine, tmp_path):
    def system():
        return {path: path.is_file() and path.read_bytes() for path in machine.root.rglob("*")}

    before = system()
    publish(kernels=True, packaged=True, plan={"advice": Advice(runtime_env={"A": "it's \\ é"})})
    assert "no rocBLAS kernels" not in install().err
    places = {"XDG_CACHE_HOME": str(tmp_path), "ROCM_PATH": str(machine.root / "opt/rocm")}
    folder = Path(variable(environment, "ROCBLAS_TENSILE_LIBPATH", **places))
    assert (folder / "gfx1010").resolve().is_relative_to(environment.path) and system() == before
    assert (folder / "gfx1010/TensileLibrary_lazy_gfx1010.dat").read_text() == "ours"
    assert (folder / "gfx1030/TensileLibrary_lazy_gfx1030.dat").read_text().startswith("system")
    assert variable(environment, "A") == "it's \\ é" and variable(environment, "A", A="mine") == "mine"

    publish("2.11.0")
    install()
    assert variable(environment, "ROCBLAS_TENSILE_LIBPATH") == "None"


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_no_index_is_asked_for_amds_packages(
    publish, install, environment, web, rival, installer, monkeypatch
):
    for name in ("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_INDEX"):
        monkeypatch.setenv(name, rival)
    publish(shipping=amd_runtime(web))
    install(installer=installer)
    assert (
        environment.versions["rocm-sdk-core"] == environment.versions["rocm-sdk-device-gfx1010"] == "7.14.0"
    )
    assert [path for path in web.requests if path.startswith("/rival/rocm")] == []


@pytest.mark.parametrize("installer", [pytest.param("pip", marks=pytest.mark.slow), "uv"])
def test_a_runtime_is_fetched_once_and_goes_when_no_build_needs_it(publish, install, environment, installer):
    manifest = publish(
        shipping=packed_runtime(), packaged=True, plan={"advice": Advice(runtime_env={"A": "1"})}
    )
    log = install(installer=installer).err  # this machine's ROCm is another
    assert "Downloading relbot_rocm_runtime" in log and "will not import" not in log
    assert environment.versions.keys() == {"filelock", *(file.project for file in manifest.local_files)}
    assert variable(environment, "A") == "1"
    publish("2.11.0", shipping=packed_runtime())
    log = install(installer=installer).err
    assert "Downloading torch-2.11" in log and "Downloading relbot_rocm_runtime" not in log
    publish("2.12.0")
    install(installer=installer)
    assert environment.versions.keys() == {"filelock", *OURS}


def test_amds_files_come_by_address(publish, install, environment, web, monkeypatch):
    monkeypatch.setenv("ROCM_SDK_TARGET_FAMILY", "gfx942")
    shipping = amd_runtime(web)
    for torch in ("2.10.0", "2.11.0"):
        publish(torch, shipping=shipping)
        install()
    assert environment.versions["rocm"] == environment.versions["rocm-sdk-device-gfx1010"] == "7.14.0"
    assert len([path for path in web.requests if path.startswith("/amd-sdk/")]) == 3


def test_companions_bring_their_torch(publish, install, environment, web):
    name, content, _ = wheel("torch", "2.10.0+theirs")
    (web.root / name).write_bytes(content)
    given = Download(name=name, url=f"{web.url}/{name}", sha256=sha256(content))
    torch = ProjectPlan(
        name="torch", upstream_version="2.10.0", version="", fingerprint="0" * 8, prebuilt=given
    )
    publish(projects=["torchvision"], plan={"projects": (torch,)})
    install()
    assert environment.versions == {"torch": "2.10.0+theirs", "torchvision": OURS["torchvision"]}
    (environment.path / RECEIPT_PATH).write_text("damaged")
    assert "Downloading" not in install().err  # the installer's record of its address vouches for it too
    (environment.path / RECEIPT_PATH).write_text("damaged")
    next(environment.site_packages.glob("torchvision-*/direct_url.json")).unlink()
    log = install().err
    assert "Downloading torchvision-" in log and "Downloading torch-" not in log


def test_extras_are_opt_in_and_then_follow_torch(publish, install, environment):
    publish(projects=["torch", "triton"])
    assert "--extras would add triton" in install().err and "triton" not in environment.versions
    install("--extras")
    publish("2.11.0", projects=["torch", "triton"])
    install()
    assert environment.versions["triton"] == f"2.11.0{LABEL}"


def test_another_builders_wheel_of_the_same_version_is_replaced(publish, install, environment, tmp_path):
    add_release(tmp_path / "other", python=PYTHON, requires=[])
    install(source="other")
    publish()
    install(installer="pip")
    (metadata,) = environment.site_packages.glob("torch-*/METADATA")
    assert "filelock" in metadata.read_text() and "filelock" in environment.versions


def test_on_a_terminal_it_shows_progress_and_offers_the_constraint(publish, rival, tmp_path):
    publish()
    environment = Environment(tmp_path / "no-pip", pip=False)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"what?\n\n")
    active = os.environ | {"VIRTUAL_ENV": str(environment.path), "TERM": "xterm"}
    command = [sys.executable, "-m", "relbot", "install", "store"]
    subprocess.run(command, stdin=terminal, stderr=terminal, env=active, check=True, timeout=120)
    screen = os.read(keyboard, 1 << 16).decode(errors="replace")
    os.close(keyboard), os.close(terminal)
    assert screen.count("Prevent that? [Y/n]") == 2 and "━" in screen
    assert Receipt.find(environment.path).constraints and environment.versions["torch"] == OURS["torch"]
