"""The variables and reroutes of one release of torch. `python -m relbot_settings` lists them.

relbot copies this folder into the settings wheel, so it imports nothing from relbot and works in Python 3.9.
Python runs `start` from a .pth file whenever it starts, so this module imports next to nothing.
"""

import os
import sys

from . import release

SWITCH = "RELBOT_REROUTES_OFF"  # `all`, or operators' names with commas between them
SITE_PACKAGES = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

_libraries: "list[object]" = []  # torch drops a kernel when the library that registered it is collected


def start() -> None:
    """Sets the variables, and has the reroutes put in force once torch is imported."""
    # pip never removes a package that a newer release no longer lists, so a leftover must do nothing.
    if holds_another_torch(SITE_PACKAGES):
        return
    set_variables()
    if release.REROUTES:
        from .import_hook import call_after_import

        call_after_import("torch", _reroute_if_ours)


def set_variables() -> None:
    """A value that the user has set wins."""
    for name, value in release.VARIABLES.items():
        os.environ.setdefault(name, value)


def reroute() -> None:
    """Puts the reroutes in force, once. torch must be imported."""
    # The miniature torch of a rehearsal has no operators.
    if _libraries or not release.REROUTES or not hasattr(sys.modules["torch"], "ops"):
        return
    from . import kernels, reroutes

    _libraries.append(kernels.put_in_force(reroutes.in_force(), release.DEVICE))


def holds_another_torch(folder: str) -> bool:
    names = os.listdir(folder)
    torches = [name for name in names if name.startswith("torch-") and name.endswith(".dist-info")]
    return bool(torches and release.TORCH_DIST_INFO) and release.TORCH_DIST_INFO not in torches


def _reroute_if_ours() -> None:
    if not holds_another_torch(os.path.dirname(sys.modules["torch"].__path__[0])):
        reroute()
