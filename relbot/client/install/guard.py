"""The constraint that stops a later `pip install` from swapping in another torch."""

import ast
import configparser
import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from relbot import disk, process
from relbot.client.install import dist_info
from relbot.client.install.installers import empty_file
from relbot.errors import UsageError
from relbot.machine.python import Interpreter
from relbot.model.names import TORCH
from relbot.model.receipt import CONSTRAINTS_PATH

_MODULE = "_relbot_guard"
_VARIABLES = ("PIP_CONSTRAINT", "UV_CONSTRAINT")
_HEADER = (
    "# Written by `relbot install`. pip refuses other versions of these packages in this environment.\n"
    "# To lift that, run `relbot install --no-constraint`, or set RELBOT_NO_CONSTRAINT=1 for one command.\n"
)


def guarded(interpreter: Interpreter) -> bool:
    return (interpreter.prefix / CONSTRAINTS_PATH).is_file()


def lifted(interpreter: Interpreter, stage: Path) -> dict[str, str]:
    """Variables under which an installer obeys every constraint but ours, which pins the old build."""
    if not guarded(interpreter):
        return {}
    configured = {"PIP_CONSTRAINT": _configured(interpreter), "UV_CONSTRAINT": []}
    nothing = empty_file(stage).as_uri()
    return {
        name: " ".join([*_others(os.environ.get(name, "").split() or configured[name]), nothing])
        for name in _VARIABLES
    }


def check_settings(interpreter: Interpreter) -> None:
    """Raises now what `write` and `remove` would raise after the installation."""
    _settings(interpreter)


def write(interpreter: Interpreter, versions: Mapping[str, str]) -> Path:
    """Pins `versions` for pip, for as long as this torch is installed and wherever the environment moves."""
    path = interpreter.prefix / CONSTRAINTS_PATH
    disk.write_atomically(path, _HEADER + "".join(f"{name}=={v}\n" for name, v in versions.items()))
    module, starter = _startup_files(interpreter)
    disk.write_atomically(module, Path(__file__).with_name("guard_startup.py").read_bytes())
    call = f"protect({CONSTRAINTS_PATH.as_posix()!a}, {_others(_configured(interpreter))!a})"
    disk.write_atomically(starter, f"import {_MODULE}; {_MODULE}.{call}\n")
    dist_info.attach(interpreter.site_packages, TORCH, [module, starter])
    return path


def remove(interpreter: Interpreter) -> None:
    """Lifts the constraint, also where relbot 0.1 put it into the environment's pip settings."""
    for path in reversed(_startup_files(interpreter)):
        path.unlink(missing_ok=True)
    dist_info.attach(interpreter.site_packages, TORCH, _startup_files(interpreter))
    _set(interpreter, _others(_settings(interpreter).get("install", "constraint", fallback="").split()))
    (interpreter.prefix / CONSTRAINTS_PATH).unlink(missing_ok=True)


def _startup_files(interpreter: Interpreter) -> tuple[Path, Path]:
    return interpreter.site_packages / f"{_MODULE}.py", interpreter.site_packages / f"{_MODULE}.pth"


def _others(constraints: list[str]) -> list[str]:
    return [each for each in constraints if not each.endswith(f"/{CONSTRAINTS_PATH.as_posix()}")]


def _configured(interpreter: Interpreter) -> list[str]:
    """The constraints in pip's files. PIP_CONSTRAINT replaces them, so it must repeat them."""
    own = _settings(interpreter)
    found = {name: own.get(name, "constraint", fallback="") for name in ("global", "install")}
    if "pip" in interpreter.installed:
        listing = process.run([interpreter.path, "-m", "pip", "config", "list"]).stdout
        for section, value in re.findall(r"^(global|install)\.constraint=(['\"].*)$", listing, re.MULTILINE):
            found[section] = ast.literal_eval(value.strip())
    return (found["install"] or found["global"]).split()


def _settings_file(interpreter: Interpreter) -> Path:
    return interpreter.prefix / ("pip.ini" if interpreter.platform.startswith("win") else "pip.conf")


def _settings(interpreter: Interpreter) -> configparser.RawConfigParser:
    settings = configparser.RawConfigParser()
    try:
        settings.read(_settings_file(interpreter), encoding="locale")
    except (configparser.Error, UnicodeError) as problem:
        raise UsageError(f"Cannot read {_settings_file(interpreter)}: {problem}", "Correct it.") from None
    return settings


def _set(interpreter: Interpreter, constraints: list[str]) -> None:
    settings, path = _settings(interpreter), _settings_file(interpreter)
    if settings.get("install", "constraint", fallback="").split() == constraints:
        return
    settings.read_dict({"install": {"constraint": " ".join(constraints)}})
    if not constraints:
        settings.remove_option("install", "constraint")
    if not any(settings.options(section) for section in settings.sections()):
        path.unlink(missing_ok=True)
        return
    settings.write(buffer := io.StringIO())
    # In place: it may hold a password, and its mode must stay.
    path.write_text(buffer.getvalue(), encoding="locale")
