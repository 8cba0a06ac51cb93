"""Gives pip the constraints of `relbot install`. This file is copied into the environment.

It runs whenever Python starts, so it imports little, and it changes nothing for any program but pip.
"""

import os
import sys


def protect(constraints: str, configured: "list[str]") -> None:
    """Adds the file `constraints` to PIP_CONSTRAINT. If that is unset, pip's `configured` ones come too."""
    if os.environ.get("RELBOT_NO_CONSTRAINT") or not _is_pip():
        return
    from pathlib import Path

    if (path := Path(sys.prefix, constraints)).is_file():
        others = os.environ.get("PIP_CONSTRAINT", "").split() or configured
        # As an address, because pip splits this setting at spaces.
        os.environ["PIP_CONSTRAINT"] = " ".join(dict.fromkeys([*others, path.as_uri()]))


def _is_pip() -> bool:
    words = getattr(sys, "argv", None) or [""]
    program = os.path.basename(words[0]).partition(".")[0]  # noqa: PTH119
    if program == "__pip-runner__":  # started for this environment by another's `pip --python`
        return True
    if program == "-m" and hasattr(sys, "orig_argv"):
        # The module's name comes just before its arguments, as `-m pip` or as `-mpip`.
        program = sys.orig_argv[-len(words)].removeprefix("-m")
    elif program == "-m":  # Python 3.9 does not say which module
        program = "pip"
    return program in ("pip", "pip3") and "--python" not in words
