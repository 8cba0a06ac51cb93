"""Runs a user's program for `relbot doctor --compare`, and has it watched once it has imported torch.

It does not import torch itself, because programs set torch's variables in their first lines.
"""

from __future__ import annotations

import builtins
import importlib.machinery
import json
import os
import sys
import threading
import time
import types
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

EVENTS = "events-{}.jsonl"  # one file for each process


class Session:
    """Tells the doctor what happens in this process, and puts the watcher into each of its threads."""

    def __init__(self, folder: str, device: str) -> None:
        self.folder, self.device = Path(folder), device
        self._watcher: Any = None
        self._thread = threading.local()

    def tell(self, event: str, **fields: Any) -> None:
        """Writes an event at once, since the process may be killed at any time."""
        line = json.dumps({"event": event, "time": time.time(), "process": os.getpid(), **fields})
        path = self.folder / EVENTS.format(os.getpid())
        with suppress(OSError), path.open("a", encoding="utf-8") as file:  # a daemon may outlive the doctor
            file.write(line + "\n")

    def torch_is_imported(self) -> None:
        try:
            from .watcher import Watcher

            self._watcher = Watcher(self.device, self.tell)
        except Exception as problem:  # the program must run all the same
            self.tell("unwatched", detail=f"{type(problem).__name__}: {problem}")
            self._watcher = False
        self._watch_thread()

    def follow_threads(self) -> None:
        """Has every later thread watched. torch keeps a dispatch mode for one thread only."""
        start = threading.Thread.start

        def start_watched(thread: Any) -> None:
            if not (self._watcher and self._watcher.is_comparing):  # some references start a thread
                thread.run = self._watched(thread.run)
                self._watch_thread()  # the new thread may be the one that imports torch
            start(thread)

        threading.Thread.start = start_watched  # type: ignore[method-assign, assignment]

    def _watched(self, run: Callable[[], object]) -> Callable[[], None]:
        def run_watched() -> None:
            vars(threading.current_thread()).pop("run", None)  # the cycle would keep its arguments alive
            self._watch_thread()
            try:
                run()
            finally:
                if getattr(self._thread, "is_watched", False):
                    self._watcher.__exit__(None, None, None)

        return run_watched

    def _watch_thread(self) -> None:
        """Watches the current thread: at once, or from its first call after torch has been imported."""
        if self._watcher is None:
            if sys.getprofile() is None:
                sys.setprofile(self._wait_for_torch)
            return
        if sys.getprofile() == self._wait_for_torch:
            sys.setprofile(None)
        if self._watcher and not getattr(self._thread, "is_watched", False):
            self._thread.is_watched = True
            self._watcher.__enter__()

    def _wait_for_torch(self, frame: object, event: str, argument: object) -> None:
        if self._watcher is not None:
            self._watch_thread()


def watch(folder: str, device: str, call_after_import: Callable[[str, Callable[[], None]], None]) -> None:
    """Arranges for this process to be watched."""
    session = Session(folder, device)
    if "torch" in sys.modules:
        session.torch_is_imported()
    else:
        call_after_import("torch", session.torch_is_imported)
    session.follow_threads()


def run_hidden_sitecustomize(folder: str) -> None:
    """Runs the environment's own `sitecustomize`, which the one in `folder` hides."""
    elsewhere = [entry for entry in sys.path if Path(entry) != Path(folder)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


def launch() -> None:
    """Runs the script that the arguments name, as `python SCRIPT ...` would.

    `runpy` would take `__main__` away when the script's last line has run, although its threads go on.
    """
    del sys.argv[0]
    script = Path(sys.argv[0]).absolute()
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = str(script.resolve().parent)
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", str(script))
    vars(main).update(__file__=str(script), __builtins__=builtins, __loader__=loader, __cached__=None)
    try:
        exec(compile(script.read_bytes(), str(script), "exec", dont_inherit=True), vars(main))
    except Exception as problem:
        below_us = problem.__traceback__ and problem.__traceback__.tb_next
        sys.excepthook(type(problem), problem.with_traceback(below_us), below_us)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
