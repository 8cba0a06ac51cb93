"""Compares rendered workflows with those in the repository, and replaces only relbot's own."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from relbot import console, disk
from relbot.config.loading import Repository
from relbot.errors import UsageError
from relbot.workflows.render import SIGNATURE, render_workflows


@dataclass(frozen=True)
class Change:
    name: Path  # inside the repository
    old: str | None
    new: str

    def diff(self) -> str:
        name = self.name.as_posix()
        before, after = (self.old or "").splitlines(), self.new.splitlines()
        return "\n".join(difflib.unified_diff(before, after, name, f"{name} (generated)", lineterm=""))


def workflow_changes(repository: Repository) -> list[Change]:
    """The generated files that are missing or differ."""
    rendered = render_workflows(repository)
    changes = [Change(name, _read(repository.root, name), text) for name, text in rendered.items()]
    return [change for change in changes if change.old != change.new]


def check_ownership(root: Path, changes: list[Change]) -> None:
    """Refuses to replace a file that somebody else wrote."""
    for change in changes:
        # Somebody's tool may have put a licence line above the signature.
        if change.old is not None and f"\n{SIGNATURE}" not in f"\n{change.old}":
            raise UsageError(
                f"{root / change.name} was not written by relbot, and relbot needs that name.",
                "Rename or delete the file, then run the command again.",
            )


def apply(root: Path, changes: list[Change]) -> None:
    check_ownership(root, changes)
    for change in changes:
        disk.write_atomically(root / change.name, change.new)
        console.log(f"Wrote {change.name.as_posix()}")


def _read(root: Path, name: Path) -> str | None:
    """With LF, whatever git's checkout made of the line ends."""
    try:
        return disk.inside(root, name.as_posix()).read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        return None
    except OSError as problem:
        raise UsageError(
            f"Cannot read {root / name}: {problem.strerror}.", "Move away what is in its place."
        ) from None
