"""Starts other programs. No other module does."""

import errno
import os
import queue
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from relbot import host
from relbot.errors import BuildError, UsageError

Command = Sequence[str | Path]
ISOLATED = ("-I", "-X", "utf8")  # for a Python; -I also ignores the variables that make it write UTF-8
_LONGEST_LINE = 1 << 20
_TO_END_BY_ITSELF = 1  # seconds
_MACHINE_TYPE_MISMATCH = 216  # what 64-bit Windows says of most files that are no program


@dataclass(frozen=True)
class Result:
    code: int
    stdout: str
    stderr: str
    timed_out: bool = False
    raw_stdout: bytes = b""

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out


@dataclass(frozen=True)
class _Deadline:
    at: float
    message: str


_deadlines: list[_Deadline] = []  # of the whole process, since a checkout runs git from several threads


@contextmanager
def time_limit(seconds: float, message: str) -> Iterator[None]:
    """Limits the time that the block's programs may take.

    Once the time is up, `run` and `stream` end their children and raise a BuildError with `message`.
    """
    _deadlines.append(_Deadline(time.monotonic() + seconds, message))
    try:
        yield
    finally:
        _deadlines.pop()


def _time_left(at_most: float | None = None) -> float | None:
    now = time.monotonic()
    for deadline in _deadlines:
        if deadline.at <= now:
            raise BuildError(deadline.message, "The log shows where it stopped.")
        at_most = deadline.at - now if at_most is None else min(at_most, deadline.at - now)
    return at_most


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
) -> Result:
    """Runs a program to its end and captures its output. A timeout or Ctrl-C ends its children too."""
    timeout = _time_left(timeout)
    child = _start(command, cwd, env, stderr=subprocess.PIPE)
    timed_out = False
    try:
        stdout, stderr = child.communicate(stdin, timeout)
    except subprocess.TimeoutExpired:
        timed_out = True
        host.kill_tree(child.pid)
        stdout, stderr = _remains(child)
        _time_left()
    except BaseException:
        host.kill_tree(child.pid)
        raise
    code = -1 if child.returncode is None else child.returncode
    return Result(code, stdout.decode(errors="replace"), stderr.decode(errors="replace"), timed_out, stdout)


def stream(
    command: Command,
    on_line: Callable[[str], object],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str],
    low_priority: bool = False,
) -> int:
    """Runs a program, gives `on_line` each line of its output, and returns its exit code.

    An exception ends it and its children.
    """
    child = _start(command, cwd, env, stderr=subprocess.STDOUT)
    assert child.stdin and child.stdout
    child.stdin.close()
    if low_priority:
        host.lower_priority(child.pid)
    else:
        host.pass_on_niceness(child.pid)
    lines: queue.Queue[bytes] = queue.Queue(maxsize=1000)
    threading.Thread(target=_read_lines, args=(child.stdout, lines), daemon=True).start()
    try:
        while True:
            _time_left()
            ended = child.poll() is not None
            try:
                line = lines.get(timeout=1)
            except queue.Empty:
                if ended:  # a daemon that it started holds the pipe open
                    return child.wait()
                continue
            if not line:
                break
            on_line(line.decode(errors="replace"))
        while True:  # it may close its output, and hang all the same
            with suppress(subprocess.TimeoutExpired):
                return child.wait(_time_left())
    except BaseException:
        host.kill_tree(child.pid)
        child.wait()
        raise


def interact(command: Command, cwd: Path, env: Mapping[str, str]) -> int:
    """Gives a program the terminal, Ctrl-C included, and returns its exit code as a shell would."""
    try:
        child = subprocess.Popen([str(part) for part in command], cwd=cwd, env=env)
    except OSError as problem:
        raise _cannot_run(command, problem) from problem
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        code = child.wait()
    except BaseException:
        host.kill_tree(child.pid)
        raise
    finally:
        signal.signal(signal.SIGINT, before)
    return code if code >= 0 else 128 - code


def attend(command: Command, env: Mapping[str, str], *, stdout_to_stderr: bool) -> tuple[int, bool]:
    """Runs a user's program on our own streams. Returns its exit code, and whether it was interrupted.

    After Ctrl-C it may take its time to end. A second Ctrl-C kills it and its children.
    """
    try:
        child = subprocess.Popen(list(map(str, command)), env=env, stdout=2 if stdout_to_stderr else None)
    except OSError as problem:
        raise _cannot_run(command, problem) from problem
    terminated = threading.Event()

    def terminate(*_: object) -> None:
        terminated.set()
        child.terminate()

    before = signal.signal(signal.SIGTERM, terminate)
    try:
        return child.wait(), terminated.is_set()
    except KeyboardInterrupt:
        return _wait_after_interrupt(child), True
    finally:
        signal.signal(signal.SIGTERM, before)


def _wait_after_interrupt(child: "subprocess.Popen[bytes]") -> int:
    try:
        with suppress(subprocess.TimeoutExpired):
            return child.wait(_TO_END_BY_ITSELF)
        if not host.WINDOWS and not any(map(os.isatty, range(3))):  # a terminal has sent it the signal too
            child.send_signal(signal.SIGINT)
        return child.wait()
    except KeyboardInterrupt:
        host.kill_tree(child.pid)
        return child.wait()


@contextmanager
def watchdog(command: Command, env: Mapping[str, str]) -> Iterator[None]:
    """Starts a program whose stdin ends with this block, or with this process, however that dies."""
    child = _start(command, None, env, stderr=subprocess.STDOUT)
    try:
        yield
    finally:
        with suppress(subprocess.TimeoutExpired):
            child.communicate(timeout=10)


def locate(program: str, env: Mapping[str, str], cwd: Path) -> str:
    """Returns where a child with `env` and `cwd` would find `program`. Windows would look on our own PATH."""
    if "/" in program or "\\" in program:
        return str(cwd / program)
    return shutil.which(program, path=env.get("PATH")) or program


def _read_lines(pipe: IO[bytes], lines: "queue.Queue[bytes]") -> None:
    with pipe:
        while line := pipe.readline(_LONGEST_LINE):
            lines.put(line)
    lines.put(b"")


def _remains(child: "subprocess.Popen[bytes]") -> tuple[bytes, bytes]:
    try:
        return child.communicate(timeout=5)
    except subprocess.TimeoutExpired as stuck:  # a process inside a hung GPU driver ignores every signal
        return stuck.stdout or b"", stuck.stderr or b""


def _start(
    command: Command, cwd: Path | None, env: Mapping[str, str] | None, stderr: int
) -> "subprocess.Popen[bytes]":
    if host.WINDOWS:  # a Python would write to a pipe in the code page, and fail on other letters
        env = {**(os.environ if env is None else env), "PYTHONIOENCODING": "utf-8"}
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
        raise _cannot_run(command, problem) from problem


def _cannot_run(command: Command, problem: OSError) -> UsageError:
    if problem.errno == errno.ENOEXEC or getattr(problem, "winerror", None) == _MACHINE_TYPE_MISMATCH:
        return UsageError(
            f"Cannot run {command[0]}: it is not a program for this machine.",
            "Check the path. If it is right, install the program again.",
        )
    # Windows' messages leave a gap for the file's name.
    reason = str(problem.strerror).replace("%1", "it").rstrip(".")
    return UsageError(f"Cannot run {command[0]}: {reason}.", "Install it, or put it on PATH.")


def prepend_paths(env: Mapping[str, str], name: str, folders: Iterable[Path]) -> dict[str, str]:
    """Returns `env` with `folders` at the front of the search path `name`."""
    parts = [*map(str, folders), *filter(None, env.get(name, "").split(os.pathsep))]
    return {**env, name: os.pathsep.join(dict.fromkeys(parts))}
