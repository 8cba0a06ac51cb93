"""Writes a build's output to build.log, and shows it as lines, or as steps and a progress bar."""

import re
import shlex
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from relbot import console, process, text

if TYPE_CHECKING:
    from rich.progress import Progress

_NINJA_STATUS = re.compile(r"\[(\d{1,9})/(\d{1,9})\] ")


@dataclass(frozen=True)
class Outcome:
    code: int
    start: int  # where in the log its output begins
    tail: str


class BuildLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def say(self, message: str) -> None:
        self.write(message)
        console.log(message)

    def detail(self, message: str) -> None:
        self.write(message)
        console.detail(message)

    def warn(self, message: str) -> None:
        self.write(f"warning: {message}")
        console.warn(message)

    def write(self, message: str) -> None:
        with self.path.open("a", encoding="utf-8", errors="replace", newline="\n") as file:
            file.write(text.plain(message) + "\n")

    @contextmanager
    def section(self, title: str) -> Iterator[None]:
        self.write(f"==> {title}")
        with console.section(title):
            yield

    def run(
        self,
        command: process.Command,
        env: Mapping[str, str],
        cwd: Path,
        *,
        quiet: bool = False,
        watch: Callable[[str], None] | None = None,
        low_priority: bool = False,
    ) -> Outcome:
        """Runs a command, with its output in the log.

        `quiet` keeps the output off the console. `watch` sees each line, and may raise to stop.
        """
        (self.write if quiet else self.detail)("$ " + shlex.join(map(str, command)))
        start = self.path.stat().st_size
        tail: deque[str] = deque(maxlen=20)
        with self.path.open("a", encoding="utf-8", newline="\n") as file, _display() as show:

            def take(raw: str) -> None:
                line = text.plain(raw).removesuffix("\n")
                print(line, file=file, flush=True)
                tail.append(text.shorten(line, 500))
                if not quiet:
                    show(line)
                if watch:
                    watch(line)

            code = process.stream(command, take, cwd=cwd, env=env, low_priority=low_priority)
        return Outcome(code, start, "\n".join(tail))


@contextmanager
def _display() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty() or console.in_actions():
        yield _print if console.shows_detail() else console.detail
        return
    bar = _Bar()
    try:
        yield bar.show
    finally:
        bar.close()


def _print(line: str) -> None:
    print(console.escape_workflow_commands(line), file=sys.stderr, flush=True)


class _Bar:
    """Ninja's `[12/1755]` lines move a bar; every other line is detail, printed above it if at all."""

    def __init__(self) -> None:
        self._progress: Progress | None = None

    def show(self, line: str) -> None:
        status = _NINJA_STATUS.match(line)
        if status:
            progress = self._progress or self._open()
            progress.update(progress.task_ids[0], completed=int(status[1]), total=int(status[2]))
            if status[1] == status[2]:
                self.close()
        elif not console.shows_detail():
            console.detail(line)
        elif self._progress:
            self._progress.console.out(line, highlight=False)
        else:
            _print(line)

    def close(self) -> None:
        if self._progress:
            self._progress.stop()
            self._progress = None

    def _open(self) -> "Progress":
        from rich import progress
        from rich.console import Console

        self._progress = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            refresh_per_second=1,
            speed_estimate_period=1800,  # one file can take minutes
        )
        self._progress.add_task("")
        self._progress.start()
        return self._progress
