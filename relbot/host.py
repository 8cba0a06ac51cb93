"""Hides what differs between POSIX and Windows. No other module makes a call that only one of them has."""

import getpass
import os
import platform
import re
import shlex
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

WINDOWS = sys.platform == "win32"
SYSTEM: Literal["linux", "windows"] = "windows" if WINDOWS else "linux"  # as a target's `os`
_NICEST = 19


def cache_folder() -> Path:
    """Returns the folder for the work folder and for remembered answers. macOS has it where Linux does."""
    from platformdirs.unix import Unix
    from platformdirs.windows import Windows

    if chosen := os.environ.get("RELBOT_CACHE_DIR"):
        return Path(chosen)
    folders = Windows if WINDOWS else Unix
    return folders("relbot", appauthor=False, opinion=False).user_cache_path


def venv_python(venv: Path) -> Path:
    return venv / "Scripts" / "python.exe" if WINDOWS else venv / "bin" / "python"


def quote(word: str | Path) -> str:
    """Quotes a word of a command for the user to paste.

    On Windows it suits PowerShell, and cmd where it can.
    """
    word = str(word)
    if not WINDOWS:
        return shlex.quote(word)
    if re.fullmatch(r"[\w.:/\\+-]+", word):
        return word
    return _powershell_literal(word) if re.search('[$`"\u201c-\u201e]', word) else f'"{word}"'


def set_command(name: str, value: str) -> str:
    """Returns the command with which the user sets a variable."""
    return f"$env:{name} = {_powershell_literal(value)}" if WINDOWS else f"export {name}={shlex.quote(value)}"


def unset_command(*names: str) -> str:
    if WINDOWS:
        return "Remove-Item " + ", ".join(f"Env:{name}" for name in names)
    return f"unset {' '.join(names)}"


def _powershell_literal(word: str) -> str:
    """Quotes a word for PowerShell, which takes typographic quotes for quotes too."""
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def kill_tree(pid: int) -> None:
    """Ends a child and all it started. Ninja gives each compiler a process group of its own."""
    import psutil

    with suppress(psutil.Error):
        leader = psutil.Process(pid)
        for member in [leader, *leader.children(recursive=True)]:
            with suppress(psutil.Error):
                member.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def lower_priority(pid: int) -> None:
    """Makes a child, and all that it starts from now on, give way to every other process."""
    import psutil

    with suppress(psutil.Error):
        child = psutil.Process(pid)
        if sys.platform == "win32":
            child.nice(psutil.IDLE_PRIORITY_CLASS)
        else:
            child.nice(_NICEST)
        if sys.platform == "linux":
            child.ionice(psutil.IOPRIO_CLASS_BE, 7)  # the idle class could starve it for good
            _set_session_niceness(pid, _NICEST)


def pass_on_niceness(pid: int) -> None:
    """Gives a child the niceness that relbot was started with, as by `nice relbot ...`."""
    if sys.platform == "linux" and (niceness := os.nice(0)) > 0:
        _set_session_niceness(pid, niceness)


def _set_session_niceness(pid: int, niceness: int) -> None:
    """Sets the niceness of a child's session, since Linux shares the CPU out by session first."""
    for _ in range(3):
        try:
            Path(f"/proc/{pid}/autogroup").write_text(str(niceness), encoding="ascii")
        except BlockingIOError:  # the kernel takes ten such changes a second
            time.sleep(0.1)
            continue
        except OSError:  # no autogroups here, or the child has ended
            pass
        return


def user_name() -> str:
    """Returns the user's name, which in a container may be empty."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return ""


def is_owner(path: Path) -> bool:
    return sys.platform == "win32" or path.stat().st_uid == os.geteuid()


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_container() -> bool:
    return "container" in os.environ or any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv")))


def remove_tree(path: Path) -> None:
    """Deletes a file or folder, if it is there. Links are not followed; read-only parts go too."""
    import shutil

    if path.is_symlink() or path.is_file():
        path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        # Windows refuses to delete read-only files, such as git's objects; POSIX, from read-only folders.
        path.chmod(0o700)
        for folder, folders, files in os.walk(path):
            for member in (Path(folder, name) for name in [*folders, *(files if WINDOWS else [])]):
                if not member.is_symlink():
                    member.chmod(0o700)
        shutil.rmtree(path)


def system_name() -> str:
    with suppress(OSError):
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"{platform.system()} {platform.release()}"
