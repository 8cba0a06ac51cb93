"""Finds where the maintainer's checkout differs from what GitHub runs: its files, or relbot itself."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from relbot import console, git, text
from relbot.config.loading import Repository
from relbot.datafiles import FOLDERS
from relbot.model.names import BUILD_WORKFLOW, WATCH_WORKFLOW
from relbot.readiness.findings import SetupFinding
from relbot.workflows import files, origin, source
from relbot.workflows.render import FOLDER, INSTALL_ACTION, pinned_source

UNPUSHED, OTHER_RELBOT = "unpushed-files", "relbot-differs"


def generated_files(repository: Repository) -> Iterator[SetupFinding]:
    """Workflows that are missing, or are not what the config gives."""
    changes = files.workflow_changes(repository)
    # Workflows from this relbot may use flags that the pinned one lacks.
    pinned = pinned_source(repository)
    upgrade = changes and pinned and origin.is_running(pinned, repository.root) is False
    fix = f"Run `relbot generate{' --upgrade' if upgrade else ''}`, then commit and push."
    if missing := [change.name.as_posix() for change in changes if change.old is None]:
        yield SetupFinding("workflows-missing", f"Not generated yet: {text.first_few(missing)}.", fix)
    if stale := [change.name.as_posix() for change in changes if change.old is not None]:
        yield SetupFinding("workflows-stale", f"Out of date: {text.first_few(stale)}.", fix)


def unusable_pin(repository: Repository) -> Iterator[SetupFinding]:
    """A `relbot-source` from which GitHub's runners cannot install."""
    pinned, fix = pinned_source(repository), f"{source.FORMS} Then run `relbot generate`."
    if pinned is None and not source.is_relbot(repository.root):
        cause = "The workflows cannot install relbot until the config sets relbot-source."
        yield SetupFinding("relbot-source", cause, fix)
    elif pinned and pinned.startswith("git+file:"):
        cause = "relbot-source is a folder on this machine, which GitHub's runners cannot read."
        yield SetupFinding("relbot-source", cause, fix)


def relbot_pin(repository: Repository) -> Iterator[SetupFinding]:
    """A pin that is unusable, or is not the relbot that is running."""
    yield from unusable_pin(repository)
    pinned = pinned_source(repository)
    same = origin.is_running(pinned, repository.root)
    theirs = pinned or "this repository's own code"
    fix = f"Install {pinned or 'this checkout'} here"
    fix += ", or move the pin to this relbot with `relbot generate --upgrade`." if pinned else "."
    if same is None:
        cause = f"Cannot tell whether this relbot is the one that the workflows install, {theirs}."
        yield SetupFinding(OTHER_RELBOT, cause, fix, "unknown")
    elif not same:
        cause = (
            f"This relbot is not the one that the workflows install, {theirs}. Their plans can differ, "
            "and workflows that this one generates may fail with that one."
        )
        yield SetupFinding(OTHER_RELBOT, cause, fix, "warning")


def warn_of_pin(repository: Repository) -> None:
    """Shows what is known to be wrong with the pin, for a command that writes the workflows."""
    for finding in relbot_pin(repository):
        if finding.severity != "unknown":
            console.warn(str(finding))


def unpushed_files(repository: Repository, branch: str) -> Iterator[SetupFinding]:
    """Inputs of a build that differ from `branch` on GitHub, as this clone last saw it."""
    root = repository.root
    remotes = (git.ask(root, "remote") or "").split()
    if not remotes:
        cause = f"Cannot tell what is pushed: {root} is not a git clone with a remote."
        yield SetupFinding(UNPUSHED, cause, "Run this in a clone of the repository.", "unknown")
        return
    remote = "origin" if "origin" in remotes else remotes[0]
    paths = _inputs(repository)
    changed = git.ask(
        root, "diff", "--name-only", "--no-renames", "-z", f"refs/remotes/{remote}/{branch}", "--", *paths
    )
    if changed is None:
        cause = f"This clone has never seen the branch {branch} on {remote}."
        yield SetupFinding(UNPUSHED, cause, f"Run `git push {remote} {branch}`, or `git fetch {remote}`.")
        return
    # Ignored files count too: a .gitignore that covers *.patch or *.whl hides just what a build needs.
    untracked = git.ask(root, "ls-files", "--others", "-z", "--", *paths) or ""
    if names := sorted({name for name in (changed + untracked).split("\0") if name and not _is_litter(name)}):
        yield SetupFinding(
            UNPUSHED,
            f"Builds use the files on {remote}/{branch}, and these differ here: {text.first_few(names)}.",
            "Commit and push them (`git add --force` if git ignores one), or pull if this clone is behind.",
        )


def checked_out_branch(repository: Repository) -> str:
    return git.ask(repository.root, "branch", "--show-current") or ""


def _inputs(repository: Repository) -> list[str]:
    """The paths that a workflow run reads."""
    paths = [
        *FOLDERS,
        *(path.as_posix() for path in (FOLDER / BUILD_WORKFLOW, FOLDER / WATCH_WORKFLOW, INSTALL_ACTION)),
    ]
    if repository.document:
        paths.append(str(repository.document.path.absolute()))
    pinned = pinned_source(repository)
    if pinned is None:
        return [*paths, "relbot"]
    return paths if pinned.startswith("git+") else [*paths, pinned]


def _is_litter(name: str) -> bool:
    path = PurePosixPath(name)
    return "__pycache__" in path.parts or path.name.startswith(".") or name.endswith(("~", ".orig", ".rej"))
