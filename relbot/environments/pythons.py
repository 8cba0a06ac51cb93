"""Finds the Python that the wheels are for, or has uv download it."""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from relbot import process
from relbot.environments import programs
from relbot.environments.installer import Installer
from relbot.errors import BuildError, RemoteError, UsageError, is_transient

_DESCRIBE = """
import json, platform, sys, sysconfig
print(json.dumps([
    getattr(sys, "_base_executable", sys.executable), platform.python_version(),
    sysconfig.get_path("include"), sysconfig.get_platform(),
    sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED"),
]))
"""


@dataclass(frozen=True)
class Python:
    path: Path
    version: str  # 3.12.4
    include: Path
    platform: str  # as in a wheel's name

    @property
    def has_headers(self) -> bool:
        return (self.include / "Python.h").is_file()


def require(
    series: str,
    installer: Installer,
    work_dir: Path,
    *,
    chosen: Path | None = None,
    download: bool = True,
    headers: bool = True,
) -> Python:
    """Finds the Python to build or test with. One that the machine lacks is downloaded into `work_dir`."""
    managed, env = work_dir / "pythons", installer.env
    python = find(series, chosen, managed, env)
    unfit = python is None or (headers and not python.has_headers and not chosen)
    if unfit and download and env.get("UV_PYTHON_DOWNLOADS") not in ("never", "manual"):
        _download(series, installer, managed)
        python = find(series, None, managed, env)
    if python is None:
        raise installer.error(
            f"There is no Python {series} on this machine.",
            f"Run `uv python install {series}`, or install python{series}-dev."
            + (" --interpreter names one that relbot does not find." if headers else ""),
        )
    if headers and not python.has_headers:
        raise installer.error(
            f"{python.path} has no headers: {python.include / 'Python.h'} is missing.",
            f"Install them (`apt-get install python{series}-dev`), or run `uv python install {series}`.",
        )
    return python


def _download(series: str, installer: Installer, managed: Path) -> None:
    arguments = ["python", "install", "--no-bin", "--no-registry", "--install-dir", str(managed), series]
    try:
        installer.run(arguments, f"There is no Python {series} with headers here, and uv cannot download it")
    except RemoteError as problem:
        raise RemoteError(problem.message, f"Check the network, or install python{series}-dev.") from None
    except installer.error as problem:
        if is_transient(problem):
            raise
        # uv offers no such Python, and the caller says what to do then.


def find(series: str, chosen: Path | None, managed: Path, env: Mapping[str, str]) -> Python | None:
    """Finds a CPython of `series`, with headers if any has them. `managed` holds relbot's downloads."""
    if chosen:
        if python := _describe(chosen, series, env):
            return python
        raise BuildError(f"{chosen} is not CPython {series}.", "Correct --interpreter or --python.")
    without_headers = None
    for candidate in _candidates(series, managed, env):
        if python := _describe(candidate, series, env):
            if python.has_headers:
                return python
            without_headers = without_headers or python
    return without_headers


def _candidates(series: str, managed: Path, env: Mapping[str, str]) -> Iterator[Path]:
    if series == f"{sys.version_info.major}.{sys.version_info.minor}":
        yield Path(sys.executable)
    for folder in env.get("PATH", os.defpath).split(os.pathsep):
        if found := shutil.which(f"python{series}", path=folder):
            yield Path(found)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path("~/.pyenv").expanduser())
    yield from sorted(pyenv.glob(f"versions/{series}.*/bin/python"), reverse=True)
    for program in ("bin/python3", "python.exe"):
        yield from sorted(managed.glob(f"cpython-{series}.*/{program}"), reverse=True)
    # uv knows the rest: its own Pythons, and Windows's registry.
    search = [*programs.uv(), "python", "find", "--no-project", "--no-python-downloads", series]
    if (result := process.run(search, env=env, timeout=60)).ok:
        yield Path(result.stdout.strip())


def _describe(path: Path, series: str, env: Mapping[str, str]) -> Python | None:
    if not shutil.which(path):
        return None
    try:
        result = process.run([path, *process.ISOLATED, "-c", _DESCRIBE], env=env, timeout=60)
        base, version, include, platform, usual = json.loads(result.stdout)
    except (UsageError, ValueError):  # no program, or no Python
        return None
    if not usual or not version.startswith(f"{series}."):
        return None
    return Python(Path(base).resolve(), version, Path(include), platform.replace("-", "_").replace(".", "_"))
