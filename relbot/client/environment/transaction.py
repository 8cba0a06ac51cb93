"""Lets one relbot at a time change an environment, and puts everything back if that fails.

pip and uv download before they change anything, but neither undoes a half-finished unpacking.
"""

import csv
import hashlib
import os
import shutil
import signal
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from itertools import filterfalse
from pathlib import Path

from filelock import FileLock, Timeout

from relbot import console, host
from relbot.client.environment.projects import Project
from relbot.errors import UsageError
from relbot.machine import sysroot
from relbot.machine.python import Interpreter
from relbot.model.packages import SETTINGS_PROJECT
from relbot.model.receipt import FOLDER

_UNDO, _UNFINISHED = ".relbot-undo", ".relbot-unfinished"
_DATA_FOLDERS = ("share", "etc", "include")  # where packages put what is not code


@contextmanager
def alone_in(python: Path) -> Iterator[None]:
    """Waits until no other relbot is working on the environment of `python`."""
    name = hashlib.sha256(os.fsencode(python.parent.resolve())).hexdigest()[:16]
    lock = FileLock(host.cache_folder() / "environments" / f"{name}.lock")
    with ExitStack() as stack:
        try:
            stack.enter_context(lock.acquire(blocking=False))
        except Timeout:
            console.log("Waiting for another relbot that is changing this environment.")
            stack.enter_context(lock)
        except OSError as problem:  # as for a user with no home
            console.warn(f"Cannot keep another relbot out of this environment meanwhile: {problem}")
        yield


def was_killed_in(interpreter: Interpreter) -> bool:
    """Whether a change ended with no chance to be undone, so that any package may be incomplete."""
    return (interpreter.prefix / _UNFINISHED).exists()


@contextmanager
def undone_on_failure(
    interpreter: Interpreter,
    project: Project | None,
    staying: Collection[str] = (),
    leaving: Collection[str] = (),
) -> Iterator[None]:
    """Restores the environment and the project if the block fails. It must not touch `staying` packages.

    Installers replace files and never write into them, so a hard link keeps the old one, at no cost in space.
    `leaving` are the packages that the block will uninstall.
    """
    for folder in (interpreter.prefix, interpreter.site_packages):
        if folder.exists() and not os.access(folder, os.W_OK):
            raise UsageError(
                f"You may not write to {folder}.",
                "Make a virtual environment with `python -m venv .venv`, and give `--python .venv`.",
            )
    project_files = [project.file.resolve(), project.lock.resolve()] if project else []
    undo, unfinished = interpreter.prefix / _UNDO, interpreter.prefix / _UNFINISHED
    roots = [*_folders_of(interpreter), *project_files, unfinished]
    before, saved = list(_walk(roots)), {}
    # In a container, a link copies the file into the newest layer. These are gigabytes.
    spared = _files_of(staying, interpreter)
    with ExitStack() as stack:
        host.remove_tree(undo)
        undo.mkdir()
        stack.callback(host.remove_tree, undo)
        for number, path in enumerate(before):
            if path in project_files:  # which may be written into
                saved[path] = path.with_name(f"{_UNDO}-{path.name}")
                stack.callback(saved[path].unlink, missing_ok=True)
                shutil.copy2(path, saved[path])
            elif path not in spared and not _is_folder(path):
                saved[path] = _link(path, undo / str(number))
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
            signal.signal(signal.SIGHUP, signal.default_int_handler)  # a terminal that closes
            stack.callback(signal.signal, signal.SIGHUP, signal.SIG_DFL)
        try:
            if unfinished.exists():
                _forget_half_installed(interpreter, unfinished.stat().st_mtime, leaving)
            else:
                unfinished.touch()
            yield
        except BaseException:
            _restore(roots, set(before), saved)
            console.log("The environment was not changed.")
            raise
        unfinished.unlink()


def _forget_half_installed(interpreter: Interpreter, since: float, leaving: Collection[str]) -> None:
    """Makes what a killed installer was unpacking count as absent, and deletes what pip had set aside."""

    def is_whole(dist_info: Path) -> bool:
        rows = csv.reader(sysroot.read(dist_info / "RECORD").splitlines())
        sizes = {dist_info.parent / row[0]: row[-1] for row in rows if row and row[-1]}
        is_unpacked = all(file.is_file() and str(file.stat().st_size) == size for file, size in sizes.items())
        return is_unpacked and (dist_info / "INSTALLER").exists()  # which comes after the package's scripts

    new = [
        folder
        for name, folder in interpreter.dist_infos().items()
        if folder.stat().st_mtime >= since
        and not (name in leaving and (folder / "RECORD").exists())  # by which its files are uninstalled
    ]
    for path in (*interpreter.site_packages.glob("~*"), *filterfalse(is_whole, new)):
        host.remove_tree(path)


def _folders_of(interpreter: Interpreter) -> list[Path]:
    own = interpreter.prefix / FOLDER
    if interpreter.in_venv:
        data = [interpreter.prefix / name for name in _DATA_FOLDERS]
    else:  # the rest of /usr/share is the system's
        data = [own if own.parent.exists() else own.parent]
    return [interpreter.site_packages, interpreter.scripts, *data]


def _restore(roots: Sequence[Path], before: set[Path], saved: dict[Path, Path]) -> None:
    with ExitStack() as stack:
        for number in signal.Signals:  # a second Ctrl-C would leave it half done
            if signal.getsignal(number) is signal.default_int_handler:
                stack.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        for path in [path for path in _walk(roots) if path not in before]:  # first, as the disk may be full
            host.remove_tree(path)
        for path, copy in saved.items():
            with suppress(FileNotFoundError):
                if os.path.samestat(path.lstat(), copy.lstat()):
                    continue
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(copy, path)


def _walk(paths: Sequence[Path]) -> Iterator[Path]:
    for path in filter(os.path.lexists, paths):
        yield path
        if _is_folder(path):
            yield from _walk(list(path.iterdir()))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _link(path: Path, target: Path) -> Path:
    try:
        os.link(path, target, follow_symlinks=False)
    except (OSError, NotImplementedError):  # a file system with no hard links
        shutil.copy2(path, target, follow_symlinks=False)
    return target


def _files_of(projects: Collection[str], interpreter: Interpreter) -> set[Path]:
    """Lists the packages' files. Those of the settings are left out, since `--no-constraint` adds to them."""
    names = set(projects) - {SETTINGS_PROJECT}
    packages = (
        metadata.Distribution.at(one) for name, one in interpreter.dist_infos().items() if name in names
    )
    return {interpreter.site_packages / file for one in packages for file in one.files or ()}
