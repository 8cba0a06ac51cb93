"""Finds the Python environment that wheels go into, which is seldom the one that relbot runs in."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from relbot import host, process
from relbot.errors import UsageError
from relbot.startup.shipped import environment

_REMEDY = "Activate the environment, or name its interpreter with --python."
_MOVED = "A moved environment's `activate` still names the old folder. Name the new one with --python."
_TIMEOUT = 60
_MARK = "relbot-interpreter:"  # start-up hooks may print too
# Runs in any Python from 3.8.
_PROBE = f"""
import sys
sys.path[:] = [entry for entry in sys.path if entry]
import json, os, platform, sysconfig
from importlib import metadata
installed = []
for found in metadata.distributions():
    try:
        if not os.path.basename(getattr(found, "_path", "")).startswith("~"):  # left by an interrupted pip
            installed.append([found.metadata["Name"], found.version])
    except Exception:
        pass
try:
    glibc = os.confstr("CS_GNU_LIBC_VERSION").split()[1]
except Exception:
    glibc = None
print("\\n{_MARK}" + json.dumps(dict(
    version="%d.%d" % sys.version_info[:2],
    prefix=sys.prefix,
    site_packages=sysconfig.get_path("platlib"),
    scripts=sysconfig.get_path("scripts"),
    glibc=glibc,
    platform=sysconfig.get_platform().replace("-", "_").replace(".", "_"),
    in_venv=sys.prefix != sys.base_prefix or os.path.isdir(os.path.join(sys.prefix, "conda-meta")),
    installed=installed,
    implementation=platform.python_implementation(),
    free_threaded=bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
)))
"""


@dataclass(frozen=True)
class Interpreter:
    path: Path
    version: str  # `3.12`
    prefix: Path
    site_packages: Path
    scripts: Path
    glibc: str | None
    platform: str  # as in a wheel's name: `linux_x86_64`
    in_venv: bool  # or in a conda environment
    installed: dict[str, str]  # normalised name -> version
    implementation: str = "CPython"
    free_threaded: bool = False

    def dist_infos(self) -> dict[str, Path]:
        """Maps the name of each package that is in the environment now to its .dist-info folder."""
        return environment.dist_infos(self.site_packages)


def describe(python: Path) -> Interpreter:
    """Asks a Python about itself. It imports no installed package, so a broken torch does no harm."""
    try:
        result = process.run([python, "-c", _PROBE], timeout=_TIMEOUT)
    except UsageError as problem:
        raise UsageError(problem.message, _REMEDY) from None
    _, marked, answer = result.stdout.rpartition(_MARK)
    if not result.ok or not marked:
        last_words = result.stderr.strip().rpartition("\n")[2][:200]
        reason = f": {last_words.rstrip('.')}" if last_words else ""
        raise UsageError(f"{python} is not a working Python 3.8 or later{reason}.", _REMEDY)
    found = json.loads(answer.partition("\n")[0])
    # Of two copies, the one earlier on sys.path is the one imported.
    installed = {canonicalize_name(name): version for name, version in found["installed"][::-1] if name}
    paths = {name: Path(found[name]) for name in ("prefix", "site_packages", "scripts")}
    return Interpreter(path=python, **(found | paths | {"installed": installed}))


def target_python(chosen: Path | None) -> Path:
    """Finds the Python that `chosen` names, else the active environment's, else the one on PATH.

    `chosen` is an interpreter, its name or its environment.

    Links are not followed: a virtual environment's Python is a link to the system's.
    """
    if chosen and chosen.parts:
        chosen = chosen.expanduser()
        if found := _python_in(chosen) if chosen.is_dir() else _program(chosen):
            return found
        raise UsageError(f"There is no Python at {chosen}.", _REMEDY)
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if folder := os.environ.get(variable):
            if found := _python_in(Path(folder)):
                return found
            raise UsageError(f"{variable} is {folder}, but there is no Python in it.", _MOVED)
    for name in ("python", "python3"):
        if located := shutil.which(name):
            return Path(located).absolute()
    raise UsageError("There is no Python on PATH.", _REMEDY)


def _python_in(folder: Path) -> Path | None:
    candidates = (host.venv_python(folder), folder / "bin/python3", folder / "python.exe")
    return next((path.absolute() for path in candidates if path.is_file()), None)


def _program(path: Path) -> Path | None:
    found = path if path.is_file() else shutil.which(str(path))
    return Path(found).absolute() if found else None
