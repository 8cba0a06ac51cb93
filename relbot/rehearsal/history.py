"""Writes git history that is the same on every machine, so that a second rehearsal plans the same build."""

from pathlib import Path

from relbot.errors import UsageError
from relbot.git import isolated_environment
from relbot.git import run as run_git

_IDENTITY = {"NAME": "relbot", "EMAIL": "relbot@example.invalid", "DATE": "2026-12-17T12:00:00+0000"}


def git(repository: Path, *arguments: str | Path) -> str:
    """Runs git with none of the user's settings and a fixed author and date, and returns what it prints."""
    env = isolated_environment()
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_{field}": value for field, value in _IDENTITY.items()}
    result = run_git(repository, *arguments, env=env)
    if not result.ok:
        raise UsageError(
            f"git {arguments[0]} failed in {repository}: {result.stderr.strip()}",
            "The rehearsal needs git 2.32 or later, and a folder that it can write to.",
        )
    return result.stdout.strip()


def start(repository: Path) -> None:
    repository.mkdir(parents=True, exist_ok=True)
    git(repository, "init", "--quiet", "--initial-branch=main", "--template=")


def commit(repository: Path, message: str) -> str:
    git(repository, "add", "--force", ".")
    git(repository, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(repository, "rev-parse", "HEAD")


def add_submodule(repository: Path, path: str, sibling: Path) -> None:
    """Adds a submodule by a relative address, so that the commit is the same in any folder."""
    (repository / ".gitmodules").write_bytes(
        f'[submodule "{path}"]\n\tpath = {path}\n\turl = ../{sibling.name}\n'.encode()
    )
    (repository / path).mkdir(parents=True)
    pinned = git(sibling, "rev-parse", "HEAD")
    git(repository, "update-index", "--add", "--cacheinfo", f"160000,{pinned},{path}")


def release(repository: Path, version: str) -> str:
    """Commits the work tree as `version`, with upstream's tag and release branch. Returns the commit."""
    number = version.partition("-")[0]
    (repository / "version.txt").write_bytes(f"{number}a0\n".encode())
    made = commit(repository, f"Release {version}")
    git(repository, "tag", "--annotate", "--message", version, f"v{version}")
    git(repository, "branch", "--force", f"release/{number.rpartition('.')[0]}")
    return made
