"""Leaves no compiler running, even when relbot itself is killed.

Every child of a build inherits a mark in its environment. Run as a program, this module waits
for relbot to end, and then kills what still carries the mark.
"""

import os
import secrets
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

VARIABLE = "RELBOT_BUILD_MARK"


@contextmanager
def watching(folder_identity: str) -> Iterator[str]:
    """Gives the mark for this run's children. Needs the work folder's lock."""
    from relbot import process
    from relbot.building.environment import inherited

    kill_marked(f"{folder_identity}/")  # of a run that died together with this program
    mark = f"{folder_identity}/{secrets.token_hex(8)}"
    env = inherited() | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with process.watchdog([sys.executable, "-P", __file__, mark], env):
        yield mark


def kill_marked(prefix: str) -> None:
    # Again until none is left: ninja may start a compiler while the list is being made.
    for _ in range(20):
        if not (marked := list(_marked(prefix))):
            return
        for member in marked:
            with suppress(psutil.Error):
                member.kill()


def _marked(prefix: str) -> Iterator[psutil.Process]:
    for candidate in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if candidate.environ().get(VARIABLE, "").startswith(prefix):
                yield candidate


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows, Ctrl-C reaches every process
    sys.stdin.buffer.read()
    kill_marked(sys.argv[1])
