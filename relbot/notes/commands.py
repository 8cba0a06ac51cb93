"""The commands that a downloader pastes: for a POSIX shell, or for PowerShell if the build is for Windows."""

import re
import shlex
from collections.abc import Iterable

from relbot.model.catalogue import Build, File, Wheel
from relbot.model.names import TORCH
from relbot.model.receipt import KERNELS_PATH, KERNELS_VARIABLE

_PIP = "python -m pip install"
_PREFIX = 'python -c "import sys; print(sys.prefix)"'
_POWERSHELL_QUOTES = re.compile("['\u2018-\u201b]")
_POWERSHELL_STOP = "if ($LASTEXITCODE) { throw 'The last command failed.' }"


def shell(build: Build) -> str:
    return "powershell" if build.key.os == "windows" else "sh"


def install(build: Build) -> str:
    """Everything a build needs, straight from the release's assets, so it works without the site."""
    steps = _sdk(build)
    steps.append(_pip(build, [*given_torch(build), *map(_link, build.main_wheels)]))
    if build.kernels:
        steps += (_kernels_on_windows if build.key.os == "windows" else _kernels)(build, build.kernels)
    steps += [_export(build, name, value) for name, value in build.runtime_env.items()]
    return _chain(build, steps)


def from_index(build: Build, index_url: str, installer: str = _PIP) -> str:
    """pip takes the highest version of all its indexes. Only the full pins keep a newer torch out."""
    pins = [*given_torch(build), *(wheel.pin for wheel in build.main_wheels)]
    wheels = _pip(build, pins, f"{installer} --extra-index-url {_quote(build, index_url)}")
    return _chain(build, [*_sdk(build, installer), wheels])


def extras(build: Build) -> str:
    return _pip(build, map(_link, build.extra_wheels)) if build.extra_wheels else ""


def guarded(build: Build, constraints_url: str) -> str:
    return f"{_PIP} -c {_quote(build, constraints_url)} -r requirements.txt"


def new_environment(build: Build) -> str:
    if build.key.os == "windows":
        return f"py -{build.key.python} -m venv .venv; .venv\\Scripts\\Activate.ps1"
    return f"python{build.key.python} -m venv .venv && . .venv/bin/activate"


def check(build: Build) -> str:
    shown = "torch.__version__"
    if build.key.gpus:
        shown += ", torch.version.hip, torch.cuda.is_available(), torch.cuda.get_device_name()"
    return f'python -c "import torch; print({shown})"'


def given_torch(build: Build) -> list[str]:
    """Without an address the pin still stops pip from fetching some other torch."""
    given = build.given_torch
    if given is None:
        return []
    return [f"{given.url}#sha256={given.sha256}" if given.url else f"{TORCH}=={given.version}"]


def _sdk(build: Build, installer: str = _PIP) -> list[str]:
    if build.sdk is None:
        return []
    return [
        f"{installer} --index-url {_quote(build, build.sdk.index)} {_quote(build, build.sdk_requirement)}"
    ]


def _link(wheel: Wheel) -> str:
    return f"{wheel.url}#sha256={wheel.sha256}"


def _pip(build: Build, requirements: Iterable[str], start: str = _PIP) -> str:
    joint = " `\n  " if build.key.os == "windows" else " \\\n  "
    return joint.join([start, *(_quote(build, requirement) for requirement in requirements)])


def _kernels(build: Build, archive: File) -> list[str]:
    # rocBLAS reads one folder only, so the system's files are linked in beside the new ones.
    system = '"${ROCM_PATH:-/opt/rocm}"'
    if build.sdk:
        system = '"$prefix"/lib/python*/site-packages/_rocm_sdk_libraries*'
    return [
        f'prefix="$({_PREFIX})"',
        f'kernels="$prefix/{KERNELS_PATH.as_posix()}"',
        'mkdir -p "$kernels"',
        f'curl -fL -o "$kernels.tar.gz" {shlex.quote(archive.url)}',
        f'echo "{archive.sha256}  $kernels.tar.gz" | sha256sum -c',
        f'for f in {system}/lib/rocblas/library/*; do test ! -e "$f" || ln -sf "$f" "$kernels"; done',
        'tar -xzf "$kernels.tar.gz" -C "$kernels"',
        f'export {KERNELS_VARIABLE}="$kernels"',
    ]


def _kernels_on_windows(build: Build, archive: File) -> list[str]:
    return [
        f"$kernels = Join-Path ({_PREFIX}) '{KERNELS_PATH.as_posix()}'",
        "$null = New-Item -ItemType Directory -Force $kernels",
        f'curl.exe -fL -o "$kernels.tar.gz" {_quote(build, archive.url)}',
        f"if ((Get-FileHash \"$kernels.tar.gz\").Hash -ne '{archive.sha256}') {{ throw 'Wrong hash.' }}",
        'tar -xzf "$kernels.tar.gz" -C $kernels',
        f"$env:{KERNELS_VARIABLE} = $kernels",
    ]


def _export(build: Build, name: str, value: str) -> str:
    quoted = _quote(build, value)
    return f"$env:{name} = {quoted}" if build.key.os == "windows" else f"export {name}={quoted}"


def _chain(build: Build, steps: list[str]) -> str:
    """One command, which stops at the first step that fails."""
    if build.key.os != "windows":
        return " &&\n".join(steps)
    if len(steps) == 1:
        return steps[0]
    # Windows PowerShell has no &&, and runs pasted lines one by one unless they are a block.
    lines = [step if step.startswith(("$", "if ")) else f"{step}\n{_POWERSHELL_STOP}" for step in steps]
    return "\n".join([". {", *lines, "}"])


def _quote(build: Build, word: str) -> str:
    if build.key.os == "windows":
        return "'" + _POWERSHELL_QUOTES.sub(r"\g<0>\g<0>", word) + "'"
    return shlex.quote(word)
