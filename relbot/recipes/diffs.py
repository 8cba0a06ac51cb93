"""Applies a unified diff with `git apply`, on copies of the files that it names.

Run in the checkout itself, git would skip paths in silence when a plain folder lies inside another
repository, refuse CRLF files, and obey whatever the user has configured.
"""

import os
import posixpath
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from relbot import disk, process
from relbot.recipes.inputs import with_lf
from relbot.recipes.overlay import Content, MisfitError, Overlay, is_executable, make_executable

_TIMEOUT = 120  # seconds


@dataclass(frozen=True)
class _Attempt:
    files: dict[str, Content | None]
    distance: int  # lines between where the hunks fit and where the patch says they are
    complaint: str = ""


class Diff:
    def __init__(self, content: bytes, directory: str) -> None:
        patch = with_lf(content).removeprefix(b"\xef\xbb\xbf")
        self._patch = patch if patch.endswith(b"\n") else patch + b"\n"
        self._directory = directory

    def apply(self, overlay: Overlay) -> bool:
        """False if it is present already."""
        forward, backward = self._try(overlay), self._try(overlay, "--reverse")
        # In repetitive code both directions may fit somewhere; the nearer one is the one meant.
        if not backward.complaint and (forward.complaint or backward.distance <= forward.distance):
            return False
        if forward.complaint:
            raise MisfitError(forward.complaint)
        _keep(forward, overlay)
        return True

    def undo(self, overlay: Overlay) -> bool:
        backward = self._try(overlay, "--reverse")
        _keep(backward, overlay)
        return not backward.complaint

    def _try(self, overlay: Overlay, *options: str) -> _Attempt:
        with tempfile.TemporaryDirectory(prefix="relbot-patch-") as folder:
            stage = Path(folder).resolve()
            names = {name: posixpath.normpath(f"{self._directory}/{name}") for name in self._names(stage)}
            for name, in_checkout in names.items():
                if content := overlay.read(in_checkout):
                    disk.write_atomically(disk.inside(stage, name), content.data)
                    if content.executable:
                        make_executable(stage / name)
            result = self._git(stage, "--verbose", *options)
            if not result.ok:
                return _Attempt({}, 0, _complaint(result))
            distance = sum(map(int, re.findall(r"\(offset -?(\d+) lines?\)", result.stderr)))
            return _Attempt({target: _staged(stage / name) for name, target in names.items()}, distance)

    def _names(self, stage: Path) -> list[str]:
        # Each direction lists one side of a rename.
        results = [self._git(stage, "--numstat", "-z", *options) for options in ((), ("--reverse",))]
        if not results[0].ok:
            raise MisfitError(f"it is not a unified diff ({_complaint(results[0])})")
        records = [record for result in results for record in result.stdout.split("\0") if record]
        names = list(dict.fromkeys(record.split("\t", 2)[-1] for record in records))
        if outside := [name for name in names if ".." in name.split("/") or name.startswith("/")]:
            raise MisfitError(f"{outside[0]} leads outside its folder")
        return names

    def _git(self, stage: Path, *options: str) -> process.Result:
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {
            "GIT_CEILING_DIRECTORIES": str(stage.parent),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "LC_ALL": "C",
        }
        command = ["git", "apply", "--whitespace=nowarn", *options]
        return process.run(command, cwd=stage, env=env, stdin=self._patch, timeout=_TIMEOUT)


def _keep(attempt: _Attempt, overlay: Overlay) -> None:
    for name, content in attempt.files.items():
        overlay.edit(name, content)


def _staged(path: Path) -> Content | None:
    if path.is_symlink():
        raise MisfitError(f"it makes {path.name} a symbolic link")
    return Content(path.read_bytes(), is_executable(path)) if path.is_file() else None


def _complaint(result: process.Result) -> str:
    errors = re.findall(r"^(?:error|fatal): (?!while searching)(.*)", result.stderr, re.MULTILINE)
    return errors[0] if errors else "git apply failed"
