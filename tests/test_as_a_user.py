"""The real program, from a rehearsal's release to a downloader's commands. CI runs this on Windows too."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from relbot import host
from relbot.model.manifest import Manifest
from tests.conftest import Outcome
from tests.inspection.samples import make_wheel
from tests.support.tools import ROOT

PYTHON = f"cp3{sys.version_info.minor}"
PLATFORM = "win_amd64" if host.WINDOWS else "manylinux_2_"
PROJECTS = ["torch", "torchaudio", "torchvision"]


class User:
    """A user's folder, with a space in its name and letters that Windows' code page lacks."""

    def __init__(self, root):
        self.folder = root / "my wörk 日本"
        self.folder.mkdir()
        # Users' Pythons are not in UTF-8 mode, as the job's is.
        hidden = ("GITHUB_", "GH_", "PYTHONUTF8", "VIRTUAL_ENV")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
        self.env |= {"RELBOT_CACHE_DIR": str(root / "cäche"), "RELBOT_SYSROOT": str(root / "no-gpu")}
        self.env["GITHUB_API_URL"] = "http://127.0.0.1:9"

    def run(self, *command, code=0, **variables):
        ran = subprocess.run(
            command, cwd=self.folder, env=self.env | variables, input=b"", capture_output=True
        )
        outcome = Outcome(ran.returncode, *(out.decode(errors="replace") for out in (ran.stdout, ran.stderr)))
        assert outcome.code == code, outcome.out + outcome.err
        return outcome

    def relbot(self, *arguments, **options):
        return self.run(sys.executable, "-m", "relbot", *arguments, **options)


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def test_the_miniature_is_built_published_installed_and_examined(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("user"))  # short, for Windows' limit on paths
    assert "passed" in user.relbot("rehearse", "--arch", "cpu", "--store", "store", "--out", "dist").out
    manifest = Manifest.load(user.folder / "dist/manifest.json")
    tag = str(manifest.plan.tag)
    assert tag.startswith(f"torch2.16.0-cpu-{PYTHON}{'-win' * host.WINDOWS}-r1-")
    assert [f"-{PYTHON}-{PYTHON}-{PLATFORM}" in wheel.name for wheel in manifest.wheels] == [True] * 3
    assert [check.id for check in manifest.verification.checks if check.outcome != "passed"] == [
        "image-decoding"
    ]

    inspected = user.relbot("inspect", "--json", Path("dist/*.whl")).json
    names = sorted(Path(file["path"]).name.partition("-")[0] for file in inspected["files"])
    assert names == ["relbot_settings", *PROJECTS]
    assert inspected["problems"] == []

    venv.create(user.folder / "app", with_pip=True)
    python = host.venv_python(user.folder / "app")
    assert user.relbot("doctor", "--python", "app", "--json", code=5).json["findings"]
    installed = user.relbot("install", "store", "--python", "app", "--arch", "cpu", "--yes")
    assert installed.out.strip() == tag
    assert ('doctor --python "' if host.WINDOWS else "doctor --python '") in installed.err
    program = "import torch, torchaudio, torchvision; print((torch.ones(1, 3) @ torch.ones(3, 1)).item())"
    assert user.run(python, "-c", program).out.strip() == "3.0"
    refused = user.run(python, "-m", "pip", "install", "--no-index", "--dry-run", "torch==2.10.0", code=1)
    assert "(constraint) torch==2.16.0+cpu" in refused.out

    make_wheel(user.folder, "speech", "1", {"speech.py": b""}, tag="py3-none-any")
    (user.folder / "pins.txt").write_text("torch==2.8.0\n")
    needs = "--no-index\n-f .\n-c pins.txt\ntorchvision==0.23.0\nspeech\n"
    (user.folder / "needs.txt").write_text(needs, encoding="utf-16")  # as PowerShell saves it
    assert "asks for torch==2.8.0" in user.relbot("install", "--python", "app", "-r", "needs.txt").err

    examined = user.relbot("doctor", "--python", "app").out
    assert tag in examined and "right on the CPU" in examined and "No problem found" in examined

    library = "torch_cpu.dll" if host.WINDOWS else "libtorch_cpu.so"
    next(user.folder.glob(f"app/**/torch/lib/{library}")).unlink()
    broken = user.relbot("doctor", "--python", "app", "--json", code=5).json
    assert [finding["id"] for finding in broken["findings"]] == ["missing-shared-library"]
    user.relbot("uninstall", "--python", "app", "--yes")
    assert user.run(python, "-m", "pip", "freeze").out.split() == ["speech==1"]


def test_the_doctor_speaks_the_users_shell(user):
    venv.create(user.folder / "app")
    found = user.relbot("doctor", "--python", "app", "--json", code=5, HSA_OVERRIDE_GFX_VERSION="x").json
    (fix,) = (finding["fix"] for finding in found["findings"] if finding["id"] == "hsa-override")
    assert ("Remove-Item Env:HSA" in fix, "unset HSA" in fix) == (host.WINDOWS, not host.WINDOWS)
    assert ("bashrc" in fix) != host.WINDOWS


@pytest.mark.parametrize("command", [["doctor"], ["install", "store"]])
def test_a_file_that_is_no_python_is_called_so(user, command):
    (user.folder / "notes.exe").write_text("hello")
    (user.folder / "notes.exe").chmod(0o755)
    said = user.relbot(*command, "--python", "notes.exe", code=2).err
    assert "notes.exe: it is not a program for this machine" in said and "--python" in said


def test_inspect_reads_the_gpu_code_in_a_dll(user):
    files = {"torch/lib/torch_hip.dll": (ROOT / "tests/data/gpu-code/hip52_windows.dll").read_bytes()}
    wheel = make_wheel(user.folder, "torch", "2.10.0", files, tag="cp312-cp312-win_amd64")
    found = user.relbot("inspect", "--json", "--arch", "gfx1151", wheel, code=5).json
    assert found["files"][0]["archs"] == ["gfx1010", "gfx906"]
    assert ["gfx1151" in problem["message"] for problem in found["problems"]] == [True]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])  # as PowerShell and cmd save output
def test_explain_reads_a_log_from_windows(user, encoding):
    error = (
        r'OSError: [WinError 126] Error loading "C:\José\torch\lib\c10_hip.dll" or one of its dependencies.'
    )
    (user.folder / "log.txt").write_bytes(f"Traceback:\r\n{error}\r\n".encode(encoding))
    (finding,) = user.relbot("explain", "--json", "log.txt").json["findings"]
    assert (finding["id"], finding["line"]) == ("missing-shared-library", 2)
    assert "Windows cannot load c10_hip.dll" in finding["cause"]


def test_the_recipe_is_for_this_system(user):
    choice = ["--arch", "RX 7900 XTX", "--toolchain", "pip", "--rocm", "10.2.0", "--torch", "2.14.0"]
    recipe = user.relbot("recipe", "--json", *choice).json
    env = recipe["projects"]["torch"]["env"]
    assert (recipe["os"], env["PYTORCH_ROCM_ARCH"]) == (host.SYSTEM, "gfx1100")
    assert ("libomp140" in env["SKBUILD_WHEEL_FORCE_INCLUDE"], "CXXFLAGS" in env) == (
        host.WINDOWS,
        not host.WINDOWS,
    )
