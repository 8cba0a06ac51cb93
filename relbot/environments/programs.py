"""Starts uv and pip, and tells a fault of the network or the disk from a fault of the requirements."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from relbot import process, text
from relbot.errors import MachineError, RelbotError, RemoteError

_HOURS = 3  # ROCm's SDK on a slow line
_SHOWN_LINES = 20
_NETWORK_FAULT = re.compile(
    # uv
    r"error sending request|error decoding response body|request or response body error|network timeout"
    r"|Request failed after \d+ retr|HTTP status (server error|client error \(4(08|29))"
    # pip
    r"|Max retries exceeded|Retrying \(Retry|ReadTimeoutError|IncompleteRead|HTTP error (5\d\d|429)"
)
_FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded|not enough space on the disk")


def uv() -> list[str]:
    """Returns the command that starts the uv which relbot brings along."""
    from uv import find_uv_bin

    return [find_uv_bin()]


def pip(python: Path) -> list[str]:
    """Returns the command that starts an environment's own pip."""
    return [str(python), "-m", "pip", "--disable-pip-version-check", "--no-input"]


def run(
    command: process.Command,
    env: Mapping[str, str],
    failure: RelbotError,
    *,
    cwd: Path | None = None,
    record: Callable[[str], object] | None = None,
) -> str:
    """Runs uv or pip and returns its output, which `record` gets too, also when it fails.

    A failure raises `failure` with the last lines added, unless the network is to blame (RemoteError)
    or the disk (MachineError): another attempt may get past those.
    """
    result = process.run(command, cwd=cwd, env=env, timeout=_HOURS * 3600)
    output = text.plain(f"{result.stdout}\n{result.stderr}").strip()
    if record:
        record(output)
    if result.ok:
        return output
    if result.timed_out:
        output += f"\nIt did not end within {_HOURS} hours."
    lines = [f"  {text.shorten(line, 500)}" for line in output.splitlines() if line.strip()]
    message = "\n".join([failure.message, *lines[-_SHOWN_LINES:]])
    if _FULL_DISK.search(output):
        raise MachineError(message, "Free some disk space, then try again.")
    if result.timed_out or _NETWORK_FAULT.search(text.one_line(output)):
        raise RemoteError(message, "Check the network and the package index, then try again.")
    raise type(failure)(message, failure.remedy)
