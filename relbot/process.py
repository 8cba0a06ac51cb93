"""The one module that starts other programs."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from relbot import host
from relbot.errors import UsageError

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Result:
    code: int
    stdout: str
    stderr: str
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
) -> Result:
    """Run to the end and capture the output. A timeout or Ctrl-C ends its children too."""
    child = _start(command, cwd, env, stderr=subprocess.PIPE)
    timed_out = False
    try:
        stdout, stderr = child.communicate(stdin, timeout)
    except subprocess.TimeoutExpired:
        timed_out = True
        host.kill_tree(child.pid)
        stdout, stderr = _remains(child)
    except BaseException:
        host.kill_tree(child.pid)
        raise
    code = -1 if child.returncode is None else child.returncode
    return Result(code, stdout.decode(errors="replace"), stderr.decode(errors="replace"), timed_out)


def _remains(child: "subprocess.Popen[bytes]") -> tuple[bytes, bytes]:
    try:
        return child.communicate(timeout=5)
    except subprocess.TimeoutExpired as stuck:  # a process inside a hung GPU driver ignores every signal
        return stuck.stdout or b"", stuck.stderr or b""


def _start(
    command: Command, cwd: Path | None, env: Mapping[str, str] | None, stderr: int
) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            [str(part) for part in command],
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=not host.WINDOWS,
        )
    except OSError as problem:
        raise UsageError(
            f"Cannot run {command[0]}: {problem.strerror}.", "Install it, or put it on PATH."
        ) from problem
