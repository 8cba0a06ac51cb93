"""The seam between POSIX and Windows: no other module makes a call that only one of them has."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

WINDOWS = sys.platform == "win32"


def cache_folder() -> Path:
    if chosen := os.environ.get("RELBOT_CACHE_DIR"):
        return Path(chosen)
    base = os.environ.get("LOCALAPPDATA" if WINDOWS else "XDG_CACHE_HOME")
    return (Path(base) if base else Path.home() / ".cache") / "relbot"


def venv_python(venv: Path) -> Path:
    return venv / "Scripts" / "python.exe" if WINDOWS else venv / "bin" / "python"


def kill_tree(pid: int) -> None:
    """End a child and all it started. Ninja gives each compiler a process group of its own."""
    import psutil

    with suppress(psutil.Error):
        leader = psutil.Process(pid)
        for member in [leader, *leader.children(recursive=True)]:
            with suppress(psutil.Error):
                member.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
