import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from relbot import wheelfile
from relbot.client.environment import transaction
from relbot.client.environment.installers import PackageManager
from relbot.model.plan import ProjectPlan
from relbot.model.receipt import CONSTRAINTS_PATH, RECEIPT_PATH
from relbot.model.recipe import Advice, Download
from relbot.presentation.notes import pip_files
from relbot.stores.builds import as_build
from relbot.stores.folder import FolderStore
from tests.support.downloads import (
    add_release,
    amd_runtime,
    make_release,
    packed_runtime,
    sha256,
    wheel,
    withdraw,
)
from tests.support.installing import NEWER_CUDA_TORCH, PYTHON, Environment
from tests.support.tools import ROOT

LABEL = "+rocm7.2.gfx1010"
OURS = {"torch": f"2.10.0{LABEL}", "torchvision": f"0.25.0{LABEL}", "torchaudio": f"2.10.0{LABEL}"}
PIP = "python -m pip"


def projects(environment):
    """The versions of all but relbot's own packages, which hold a digest."""
    return {name: one for name, one in environment.versions.items() if not name.startswith("relbot-")}


def variable(environment, name, **variables):
    return environment.run(f"python -c 'import os; print(os.getenv(\"{name}\"))'", **variables)


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_release_on_github_replaces_the_cuda_torch(hub, install, environment, installer, monkeypatch):
    manifest, assets = make_release(python=PYTHON, packaged=True, empty_settings=True)
    hub.add_release(str(manifest.plan.tag), assets)
    monkeypatch.delenv("GITHUB_TOKEN")
    environment.run("uv pip install torch")
    log = install(source=hub.repository, installer=installer).err
    assert f"replaces {NEWER_CUDA_TORCH}" in log and projects(environment) == OURS | {"filelock": "3.0"}
    assert f"torch @ {hub.web}/releases/download/" in environment.run("uv pip freeze")
    environment.run("uv pip uninstall torch")
    assert list(environment.site_packages.glob("torch-*")) == []


def test_a_release_of_relbot_0_2_is_protected_too_and_gives_way_to_a_later_line(
    publish, install, environment, tmp_path
):
    publish(packaged=False)
    install()
    assert "relbot: pip keeps torch" in environment.paste(f"{PIP} install plugin").stdout
    address = (environment.path / CONSTRAINTS_PATH).as_uri()
    assert "No solution" in environment.paste("uv pip install plugin", UV_CONSTRAINT=address).stdout
    assert projects(environment) == OURS | {"filelock": "3.0"}
    Path("line.txt").write_text(line_of(publish("2.11.0")))
    environment.run(f"{PIP} install -r line.txt")
    assert environment.versions["torch"] == f"2.11.0{LABEL}" and "relbot-guard" not in environment.versions


def line_of(manifest):
    return pip_files.requirements_txt(as_build(manifest, FolderStore(Path("store"))))


@pytest.mark.slow
@pytest.mark.parametrize("packaged", [True, False])
def test_no_constraint_lets_pip_replace_torch_until_the_next_install(publish, install, environment, packaged):
    publish(packaged=packaged)
    install(), install("--no-constraint"), install()
    assert environment.paste(f"{PIP} install plugin").returncode
    install("--no-constraint")
    environment.run(f"{PIP} install plugin")
    assert environment.run("python -c 'import torch; print(torch.__version__)'") == NEWER_CUDA_TORCH


def test_after_only_the_line_install_upgrades_and_repairs_with_no_arguments(
    publish, relbot, environment, monkeypatch
):
    Path("line.txt").write_text(line_of(publish()))
    environment.run("uv pip install -r line.txt")
    monkeypatch.setenv("VIRTUAL_ENV", str(environment.path))
    monkeypatch.setenv("UV_CONSTRAINT", (environment.path / CONSTRAINTS_PATH).as_uri())
    publish(revision=2, rebuilt=["torchvision"])
    log = relbot("install", "--installer", "uv").err
    assert " + torchvision==" in log and not re.search("[+~] torch==", log)
    environment.run("uv pip install -U torch", UV_CONSTRAINT="")
    assert relbot("install", "--installer", "uv").code == 0
    assert projects(environment) == OURS | {"torchvision": f"0.25.0{LABEL}.2", "filelock": "3.0"}


def test_a_release_installed_from_saved_files_still_knows_its_repository(hub, install, environment):
    fields = {"python": PYTHON, "packaged": True, "empty_settings": True, "plan": {"repository": hub.web}}
    for torch in ("2.11.0", "2.10.0"):
        manifest, assets = make_release(torch, **fields)
        hub.add_release(str(manifest.plan.tag), assets)
    for name, content in assets.items():
        Path(name).write_bytes(content)
    environment.run("uv pip install *.whl && rm *.whl && uv pip install -U torch")
    line = f"install -r {hub.web}/releases/download/{manifest.plan.tag}/requirements.txt"
    assert line in environment.run("python -c 'import torch'")
    assert install("--dry-run", source="").out.startswith("torch2.11.0-")


def test_an_application_that_pins_another_torch_gets_ours(publish, install, environment, web):
    needs = ("torch~=2.8.0", "torchaudio", "nvidia-cudnn-cu12", "nvidia-ml-py", "bitsandbytes")
    others = (wheel(name, "1") for name in needs[2:])
    web.add_index("rival", wheel("speech", "3.8", *needs), wheel("torch", "2.8.0"), *others)
    Path("base.txt").write_text("torchvision==0.21.0  # pinned\ntorch==1; sys_platform == 'darwin'\n")
    Path("my app.txt").write_text("-r base.txt\nspeech\n")
    manifest = publish(
        shipping=amd_runtime(web), projects=["torch", "torchvision", "torchaudio", "bitsandbytes"]
    )
    install("--extras")
    ours, _ = environment.versions, publish("2.11.0")
    assert "speech==3.8" in install("-r", "my app.txt", "--dry-run", source="").err
    assert environment.versions == ours
    log = install("-r", "my app.txt", source="").err
    added = {"speech": "3.8", "nvidia-ml-py": "1"}
    assert environment.versions == ours | added and ours["bitsandbytes"] == manifest.wheels[-1].version
    assert re.findall(r"warning: (.*), and gets", log) == [
        "my app.txt asks for torchvision==0.21.0",
        "speech 3.8 asks for torch~=2.8.0",
    ]
    assert "Leaving out nvidia-cudnn-cu12" in log
    assert [path for path in web.requests if re.match(r"/rival/(torch|rocm).*\.whl", path)] == []


def test_requirements_as_people_save_them_install_and_keep_the_release(publish, install, environment, web):
    web.add_index("rival", wheel("tqdm", "4.67"))
    extra = web.add_index("extra", wheel("speech", "1"), wheel("speech", "2"))
    (environment.path / "pip.conf").write_text(f"[global]\nextra-index-url = {extra}\n")
    cuda = web.add_index("cuda", wheel("tqdm", "4.66"), wheel("torch", "2.8.0+cu128"))
    Path("app/local").mkdir(parents=True)
    wheelfile.create(Path("app/local"), "mine", "1", "Mine", {})
    Path("app/pins.txt").write_text("torch==2.8.0\nspeech<2\n")
    lines = [f"--extra-index-url {cuda}", "-c pins.txt", "-f local", "tqdm \\", " >=4.67", "mine  # ours"]
    lines += [f"torchvision==0.23.0 --index-url {cuda}", f"speech --extra-index-url={cuda}"]
    Path("app/needs.txt").write_text("\n".join(lines), encoding="utf-16", newline="\r\n")
    publish(), install(), publish("2.11.0")
    environment.run("uv pip install -U torch")
    log = install("-r", "app/needs.txt", source="").err
    assert projects(environment) == OURS | {"filelock": "3.0", "tqdm": "4.67", "speech": "1", "mine": "1"}
    assert re.findall(r"asks for (.*), and gets", log) == ["torch==2.8.0", "torchvision==0.23.0"]


def test_requirements_do_not_bring_back_a_withdrawn_torch(publish, install, environment):
    Path("app.txt").write_text("filelock\n")
    bad = publish()
    install()
    good = publish(revision=2)
    withdraw(FolderStore(Path("store")), bad, "Wrong sums.")
    environment.run("uv pip install -U torch")
    assert install("-r", "app.txt", "--dry-run", source="").out.strip() == str(good.plan.tag)


def test_uv_alone_overrides_with_the_releases_own_file(publish, environment, web):
    web.add_index("rival", wheel("speech", "3.8", "torch~=2.8.0"), wheel("torch", "2.8.0"))
    Path("ADDRESS").write_text(line_of(publish(shipping=amd_runtime(web))))
    Path("requirements.txt").write_text("speech\ntorchvision==0.21.0\n")
    (command,) = re.findall(
        r"^uv pip .*--override.*", (ROOT / "docs/installing.md").read_text(), re.MULTILINE
    )
    environment.run(command)
    assert environment.versions["torch"] == "2.10.0+rocm7.14.gfx1010" and "speech" in environment.versions


def test_a_second_install_waits_for_the_first(publish, environment):
    publish(), publish("2.11.0")
    command = [sys.executable, "-m", "relbot", "install", "store", "--python", environment.path]
    with transaction.alone_in(environment.python):
        second = subprocess.Popen([*command, "--installer", "uv"], stderr=subprocess.PIPE, text=True)
        assert "Waiting for another relbot" in second.stderr.readline()
        environment.run("uv pip install torch")
    assert f"replaces {NEWER_CUDA_TORCH}" in second.communicate()[1] and second.returncode == 0


def test_a_closed_terminal_puts_back_even_data_files(
    publish, install, environment, web, monkeypatch, request
):
    def interrupted(*arguments, run=PackageManager.run):
        run(*arguments)
        assert signal.getsignal(signal.SIGHUP) != signal.SIG_DFL
        signal.raise_signal(signal.SIGHUP)

    for version in ("1", "2"):  # as sympy has a manual page
        data = {
            f"sympy-{version}.data/data/{folder}/{version}": b"" for folder in ("share/man", "etc", "include")
        }
        path = wheelfile.create(Path(), "sympy", version, "Data", data)
        web.add_index("rival", (path.name, path.read_bytes(), b""))
    environment.run("uv pip install sympy==1")
    before = environment.snapshot()
    publish(requires=["sympy>1"])
    monkeypatch.setattr(PackageManager, "run", interrupted)
    handler = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # nohup would have it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, handler))
    install(code=130)
    assert environment.snapshot() == before


def test_after_a_kill_every_package_is_installed_again(relbot, publish, install, environment):
    publish()
    install()
    (environment.path / ".relbot-unfinished").touch()
    (environment.site_packages / "torch/__init__.py").unlink()
    Path("app.txt").write_text("absent-package\n")
    install("-r", "app.txt", code=2)  # which puts the damage back
    Path("app.txt").write_text("filelock\n")
    assert relbot("install", "--python", environment.path, "-r", "app.txt").code == 0
    assert (environment.site_packages / "torch/__init__.py").exists()
    (environment.path / ".relbot-unfinished").touch()
    (environment.site_packages / "torch/__init__.py").unlink()
    install()
    assert environment.run("python -c 'import torch; print(torch.__version__)'") == OURS["torch"]
    assert list(environment.path.glob(".relbot-*")) == []


def test_after_a_kill_a_half_unpacked_dependency_is_installed_again(publish, install, environment):
    (environment.path / ".relbot-unfinished").touch()
    environment.run("uv pip install filelock")
    module = environment.site_packages / "filelock/__init__.py"
    whole = module.read_bytes()
    module.unlink(), module.write_bytes(whole[:1])
    (aside := environment.site_packages / "~orch-2.99.0.dist-info").mkdir()  # as pip leaves the old torch
    (aside / "METADATA").write_text("Name: torch\nVersion: 2.99.0\n")
    publish(), install()
    assert module.read_bytes() == whole and not aside.exists()


def test_uninstall_after_a_kill_removes_the_half_unpacked_torch(relbot, publish, install, environment):
    publish(), install()
    (environment.path / ".relbot-unfinished").touch()
    next(environment.site_packages.glob("torch-*/INSTALLER")).unlink()
    assert relbot("uninstall", "--python", environment.path, "--yes").code == 0
    assert list(environment.site_packages.glob("torch*")) == []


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
    assert "relbot_rocm_runtime" in log and "will not import" not in log
    assert environment.versions.keys() == {"filelock", *(file.project for file in manifest.local_files)}
    assert variable(environment, "A") == "1"
    publish("2.11.0", shipping=packed_runtime())
    log = install(installer=installer).err
    assert "torch-2.11" in log and "relbot_rocm_runtime" not in log
    publish("2.12.0")
    install(installer=installer)
    assert environment.versions.keys() == {"filelock", "relbot-settings", *OURS}


def test_amds_files_come_by_address(publish, install, environment, web, monkeypatch):
    monkeypatch.setenv("ROCM_SDK_TARGET_FAMILY", "gfx942")
    shipping = amd_runtime(web)
    for torch in ("2.10.0", "2.11.0"):
        publish(torch, shipping=shipping)
        install()
        assert environment.versions["rocm"] == environment.versions["rocm-sdk-device-gfx1010"] == "7.14.0"
        assert any(path.startswith("/amd-sdk/") for path in web.requests) == (torch == "2.10.0")
        web.requests.clear()


def test_companions_bring_their_torch(publish, install, environment, web):
    name, content, _ = wheel("torch", "2.10.0+theirs")
    (web.root / name).write_bytes(content)
    given = Download(name=name, url=f"{web.url}/{name}", sha256=sha256(content))
    torch = ProjectPlan(
        name="torch", upstream_version="2.10.0", version="2.10.0+theirs", fingerprint="0" * 8, prebuilt=given
    )
    publish(projects=["torchvision"], plan={"projects": (torch,)})
    install()
    assert projects(environment) == {"torch": "2.10.0+theirs", "torchvision": OURS["torchvision"]}
    (environment.path / RECEIPT_PATH).write_text("damaged")
    web.requests.clear()
    assert "Going on without it" in install().err and web.requests == []


def test_extras_are_opt_in_and_then_follow_torch(publish, install, environment):
    publish(projects=["torch", "triton"])
    assert "--extras would add triton" in install().err and "triton" not in environment.versions
    install("--extras")
    publish("2.11.0", projects=["torch", "triton"])
    install()
    assert environment.versions["triton"] == f"2.11.0{LABEL}"
    publish("2.12.0", projects=["torch"])
    assert "This release has no triton" in install("--dry-run").err


def test_another_builders_wheel_of_the_same_version_is_replaced(publish, install, environment, tmp_path):
    add_release(tmp_path / "other", python=PYTHON, requires=[])
    install(source="other")
    publish()
    install(installer="pip")
    (metadata,) = environment.site_packages.glob("torch-*/METADATA")
    assert "filelock" in metadata.read_text() and "filelock" in environment.versions


def test_on_a_terminal_the_installer_shows_its_own_progress(publish, rival, tmp_path):
    publish()
    environment = Environment(tmp_path / "no-pip", pip=False)
    keyboard, terminal = pty.openpty()
    active = os.environ | {"VIRTUAL_ENV": str(environment.path), "TERM": "xterm"}
    command = [sys.executable, "-m", "relbot", "install", "store"]
    subprocess.run(command, stdin=terminal, stderr=terminal, env=active, check=True, timeout=120)
    screen = os.read(keyboard, 4096).decode(errors="replace")
    os.close(keyboard), os.close(terminal)
    assert "\x1b[" in screen and environment.versions["torch"] == OURS["torch"]
