"""The commands that a downloader pastes: for a POSIX shell, or for PowerShell if the build is for Windows."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from relbot.model.catalogue import Build, File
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


def one_line(build: Build, requirements_url: str, installer: str = PIP) -> str:
    """Installs a build from its requirements file. A release of relbot 0.1 may add steps to the line."""
    return _all_steps(build, f"{installer} -r {_quote(build, requirements_url)}", installer)


def install(build: Build, index_url: str, installer: str = PIP) -> str:
    """Installs a build from its pip index. AMD's packages, which are not in it, are named by address."""
    ours = not build.runtime or build.runtime.kind == "wheel"
    # pip takes the highest version of all its indexes. Only the full pins keep a newer torch out.
    pins = [*_given_torch(build), *(wheel.pin for wheel in (*build.main_wheels, *build.support))]
    pins += [package.pin if ours else package.link for package in build.runtime_packages]
    start = f"{installer}{_joint(build)}--extra-index-url {_quote(build, index_url)}"
    return _all_steps(build, _pip(build, pins, start), installer)


def public_relbot(configured: str | None, root: Path | None, repository_url: str) -> str | None:
    """Where anybody can get the maintainer's relbot, as `uvx --from` takes it. None if they cannot.

    `configured` is the config's `relbot-source`, and `root` the maintainer's checkout.
    """
    source = (configured or "").strip()
    if re.fullmatch(r"[\w./ +-]+\.whl", source):
        source = f"{repository_url}/raw/HEAD/{quote(source.removeprefix('./'))}"
    elif source:
        source = "git+" + source.removeprefix("git+")
    elif root and (root / "relbot" / "cli.py").is_file():
        source = f"git+{repository_url}"
    return source if re.fullmatch(r"(git\+)?https?://[^/@\s]+/\S+", source) else None


def reachable_relbot(relbot_source: str | None, repository_url: str, *, private: bool) -> str | None:
    """uv fetches a git source with the user's credentials, but not a wheel in a private repository."""
    hidden = private and relbot_source and relbot_source.startswith(f"{repository_url}/raw/")
    return None if hidden else relbot_source


def relbot(arguments: Iterable[str], relbot_source: str | None, *, windows: bool = False) -> str:
    """A relbot command that needs only uv. Without a source, relbot must be installed already."""
    words = [*(["uvx", "--from", relbot_source] if relbot_source else []), "relbot", *arguments]
    return " ".join(word if re.fullmatch(r"[\w.-]+", word) else _quoted(word, windows) for word in words)


def with_relbot(build: Build, source: str, relbot_source: str | None, *, exactly: bool = False) -> str:
    """Installs with relbot: the newest build that fits, or `exactly` this one."""
    choice = ["--release", build.tag] if exactly else ["--torch", build.key.torch] * build.key.preview
    return relbot(["install", source, *choice], relbot_source, windows=build.key.os == "windows")


def extras(build: Build) -> str:
    return _pip(build, (wheel.link for wheel in build.extra_wheels)) if build.extra_wheels else ""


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
    elif build.key.vulkan:
        shown += ", torch.is_vulkan_available()"
    return f'python -c "import torch; print({shown})"'


def _given_torch(build: Build) -> list[str]:
    """Names somebody else's torch. Without an address, the pin still stops pip from fetching another."""
    given = build.given_torch
    if given is None:
        return []
    return [f"{given.url}#sha256={given.sha256}" if given.url else f"{TORCH}=={given.version}"]


def _all_steps(build: Build, packages: str, installer: str) -> str:
    """Adds to the command for `packages` what the release has no package for."""
    steps = []
    if sdk := build.unpackaged_sdk:
        steps.append(
            f"{installer} --index-url {_quote(build, sdk.index)} {_quote(build, build.sdk_requirement)}"
        )
    steps.append(packages)
    if archive := build.unpackaged_kernels:
        steps += (_kernels_on_windows if build.key.os == "windows" else _kernels)(build, archive)
    steps += [_export(build, name, value) for name, value in build.unpackaged_variables.items()]
    return _chain(build, steps)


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
    """Joins steps into one command, which stops at the first step that fails."""
    if build.key.os != "windows":
        return " &&\n".join(steps)
    if len(steps) == 1:
        return steps[0]
    # Windows PowerShell has no &&, and runs pasted lines one by one unless they are a block.
    lines = [step if step.startswith(("$", "if ")) else f"{step}\n{_POWERSHELL_STOP}" for step in steps]
    return "\n".join([". {", *lines, "}"])


def _quote(build: Build, word: str) -> str:
    return _quoted(word, build.key.os == "windows")


def _quoted(word: str, windows: bool) -> str:
    return "'" + _POWERSHELL_QUOTES.sub(r"\g<0>\g<0>", word) + "'" if windows else shlex.quote(word)
