"""The commands that a downloader pastes: for a POSIX shell, or for PowerShell if the build is for Windows."""

import re
import shlex
from collections.abc import Iterable

from relbot.model.catalogue import Build, File, Wheel
from relbot.model.names import TORCH
from relbot.model.receipt import KERNELS_VARIABLE

PIP = "python -m pip install"
UV = "uv pip install"
_KERNELS = "share/rocblas-kernels"  # in the environment, apart from the folder that `relbot install` manages
_PREFIX = 'python -c "import sys; print(sys.prefix)"'
_POWERSHELL_QUOTES = re.compile("['\u2018-\u201b]")
_POWERSHELL_STOP = "if ($LASTEXITCODE) { throw 'The last command failed.' }"


def shell(build: Build) -> str:
    return "powershell" if build.key.os == "windows" else "sh"


def install(build: Build, index_url: str | None = None, installer: str = PIP) -> str:
    """Everything a build needs. Without `index_url` it comes straight from the release's assets."""
    steps = [*_sdk(build, installer), _wheels(build, index_url, installer)]
    if build.kernels:
        steps += (_kernels_on_windows if build.key.os == "windows" else _kernels)(build, build.kernels)
    steps += [_export(build, name, value) for name, value in build.runtime_env.items()]
    return _chain(build, steps)


def from_index(build: Build, index_url: str) -> str:
    """The packages alone, without kernels or variables."""
    return _chain(build, [*_sdk(build, PIP), _wheels(build, index_url, PIP)])


def with_relbot(build: Build, source: str, relbot_source: str | None) -> str:
    fetch = f"uvx --from {_quote(build, relbot_source)}{_joint(build)}" if relbot_source else ""
    return (
        f"{fetch}relbot install {_quote(build, source)}" + f" --torch {build.key.torch}" * build.key.preview
    )


def extras(build: Build) -> str:
    return _pip(build, map(_link, build.extra_wheels)) if build.extra_wheels else ""


def guarded(build: Build, constraints_url: str) -> str:
    return f"{PIP} -c {_quote(build, constraints_url)} -r requirements.txt"


def new_environment(build: Build) -> str:
    if build.key.os == "windows":
        return f"py -{build.key.python} -m venv .venv; .venv\\Scripts\\Activate.ps1"
    return f"python{build.key.python} -m venv .venv && . .venv/bin/activate"


def check(build: Build) -> str:
    shown = "torch.__version__"
    if build.key.gpus:
        shown += ", torch.version.hip, torch.cuda.is_available(), torch.cuda.get_device_name()"
    return f'python -c "import torch; print({shown})"'


def _given_torch(build: Build) -> list[str]:
    """Without an address the pin still stops pip from fetching some other torch."""
    given = build.given_torch
    if given is None:
        return []
    return [f"{given.url}#sha256={given.sha256}" if given.url else f"{TORCH}=={given.version}"]


def _wheels(build: Build, index_url: str | None, installer: str) -> str:
    if index_url is None:
        return _pip(build, [*_given_torch(build), *map(_link, build.main_wheels)], installer)
    # pip takes the highest version of all its indexes. Only the full pins keep a newer torch out.
    pins = [*_given_torch(build), *(wheel.pin for wheel in build.main_wheels)]
    return _pip(build, pins, f"{installer}{_joint(build)}--extra-index-url {_quote(build, index_url)}")


def _sdk(build: Build, installer: str) -> list[str]:
    if build.sdk is None:
        return []
    return [
        f"{installer} --index-url {_quote(build, build.sdk.index)} {_quote(build, build.sdk_requirement)}"
    ]


def _link(wheel: Wheel) -> str:
    return f"{wheel.url}#sha256={wheel.sha256}"


def _pip(build: Build, requirements: Iterable[str], start: str = PIP) -> str:
    return _joint(build).join([start, *(_quote(build, requirement) for requirement in requirements)])


def _joint(build: Build) -> str:
    return " `\n  " if build.key.os == "windows" else " \\\n  "


def _kernels(build: Build, archive: File) -> list[str]:
    # rocBLAS reads one folder only, so the system's files are linked in beside the new ones.
    system = '"${ROCM_PATH:-/opt/rocm}"'
    if build.sdk:
        system = '"$prefix"/lib/python*/site-packages/_rocm_sdk_libraries*'
    return [
        f'prefix="$({_PREFIX})"',
        f'kernels="$prefix/{_KERNELS}"',
        'mkdir -p "$kernels"',
        f'curl -fL -o "$kernels.tar.gz" {shlex.quote(archive.url)}',
        f'echo "{archive.sha256}  $kernels.tar.gz" | sha256sum -c',
        f'for f in {system}/lib/rocblas/library/*; do test ! -e "$f" || ln -sf "$f" "$kernels"; done',
        'tar -xzf "$kernels.tar.gz" -C "$kernels"',
        f'export {KERNELS_VARIABLE}="$kernels"',
    ]


def _kernels_on_windows(build: Build, archive: File) -> list[str]:
    return [
        f"$kernels = Join-Path ({_PREFIX}) '{_KERNELS}'",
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
