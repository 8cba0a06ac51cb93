"""The constraint that stops a later `pip install` from swapping in another torch."""

import ast
import os
import re
from collections.abc import Mapping
from pathlib import Path

from relbot import disk, process
from relbot.client.install import dist_info
from relbot.machine import sysroot
from relbot.machine.python import Interpreter
from relbot.model.names import TORCH
from relbot.model.receipt import CONSTRAINTS_PATH

_MODULE = "_relbot_guard"
_VARIABLES = ("PIP_CONSTRAINT", "UV_CONSTRAINT")
_HEADER = (
    "# Written by `relbot install`. pip refuses other versions of these packages in this environment.\n"
    "# To lift that, run `relbot install --no-constraint`, or set RELBOT_NO_CONSTRAINT=1 for one command.\n"
)


def is_active(interpreter: Interpreter) -> bool:
    return bool(sysroot.read(interpreter.prefix / CONSTRAINTS_PATH))


def variables_to_lift(interpreter: Interpreter, stage: Path) -> dict[str, str]:
    """Returns variables under which an installer obeys every constraint but ours on the old build."""
    if not is_active(interpreter):
        return {}
    configured = {"PIP_CONSTRAINT": _configured(interpreter), "UV_CONSTRAINT": []}
    # pip ignores an empty variable, so the way to cancel a constraint is to replace it.
    (empty := stage / "nothing.txt").write_text("")
    return {
        name: " ".join([*_others(os.environ.get(name, "").split() or configured[name]), empty.as_uri()])
        for name in _VARIABLES
    }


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
    """Lifts the constraint."""
    for path in reversed(_startup_files(interpreter)):
        path.unlink(missing_ok=True)
    dist_info.attach(interpreter.site_packages, TORCH, _startup_files(interpreter))
    constraints = interpreter.prefix / CONSTRAINTS_PATH
    settings = "".join(sysroot.read(interpreter.prefix / name) for name in ("pip.conf", "pip.ini"))
    if CONSTRAINTS_PATH.as_posix() in settings:  # pip would refuse to run without the file
        disk.write_atomically(constraints, "")
    else:
        constraints.unlink(missing_ok=True)


def _startup_files(interpreter: Interpreter) -> tuple[Path, Path]:
    return interpreter.site_packages / f"{_MODULE}.py", interpreter.site_packages / f"{_MODULE}.pth"


def _others(constraints: list[str]) -> list[str]:
    return [each for each in constraints if not each.endswith(f"/{CONSTRAINTS_PATH.as_posix()}")]


def _configured(interpreter: Interpreter) -> list[str]:
    """Reads the constraints in pip's own files. PIP_CONSTRAINT replaces them, so it must repeat them."""
    if "pip" not in interpreter.installed:
        return []
    listing = process.run([interpreter.path, "-m", "pip", "config", "list"]).stdout
    settings = re.findall(r"^(global|install)\.constraint=(['\"].*)$", listing, re.MULTILINE)
    found: dict[str, str] = {section: ast.literal_eval(value.strip()) for section, value in settings}
    return (found.get("install") or found.get("global", "")).split()
