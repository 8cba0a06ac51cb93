"""Ends a rehearsal: installs from the store's index with real pip, and computes with the result."""

import json
import os
from pathlib import Path

from relbot import console, host, process
from relbot.building import environment
from relbot.environments.installer import Installer
from relbot.errors import CheckError
from relbot.model.manifest import Manifest

_MATRIX = [[1.0, 2.0], [3.0, 4.0]]
_SQUARE = [[7.0, 10.0], [15.0, 22.0]]
_PROGRAM = f"""
import json, torch, torchaudio, torchvision
matrix = torch.tensor({_MATRIX})
print(json.dumps([(matrix @ matrix).tolist(), torch.__version__, torch.cuda.get_arch_list()]))
"""
_REMEDY = "This is a fault in relbot, or in this machine's pip. Report it with the lines above."


def install_and_compute(index: str, manifest: Manifest, python: Path, scratch: Path) -> str:
    """Returns what the installed torch computed, as a sentence."""
    env = environment.inherited()
    venv = scratch / "downloader"
    installer = Installer(env, scratch)
    installer.create(venv, python)
    installer.install(venv, ["pip"])
    pins = [f"{wheel.project}=={wheel.version}" for wheel in manifest.wheels]
    pins += [f"{package.project}=={package.version}" for package in manifest.with_role("settings", "kernels")]
    install = ["pip", "install", "--index-url", index, *pins]
    console.log("$ " + " ".join(install))
    # With none of the machine's settings, pip has no other place to find a torch.
    quiet = ["--no-cache-dir", "--disable-pip-version-check"]
    _run(
        venv,
        ["-m", *install, *quiet],
        env | {"PIP_CONFIG_FILE": os.devnull},
        "pip could not install the wheels",
    )
    square, version, archs = json.loads(_run(venv, ["-c", _PROGRAM], env, "The installed wheels do not run"))
    if square != _SQUARE or tuple(archs) != manifest.plan.key.gpus:
        raise CheckError(
            f"The installed torch is built for {archs} and squares {_MATRIX} to {square}.", _REMEDY
        )
    code = f" It holds GPU code for {' and '.join(archs)}, which was not run." if archs else ""
    return f"pip installed the miniature torch {version}, which squares {_MATRIX} to {square}.{code}"


def _run(venv: Path, arguments: list[str], env: dict[str, str], failure: str) -> str:
    command: process.Command = [host.venv_python(venv), *process.ISOLATED, *arguments]
    result = process.run(command, cwd=venv, env=env, timeout=600)
    if not result.ok:
        raise CheckError(f"{failure}:\n{result.stderr.strip()}", _REMEDY)
    return result.stdout
