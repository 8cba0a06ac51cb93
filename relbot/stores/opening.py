"""Chooses the store that a command works on."""

from pathlib import Path

from relbot.stores.base import Store


def open_store(
    folder: Path | None, repo: str | None, root: Path, *, persistent: bool = False, anonymous: bool = False
) -> Store:
    """Opens `folder` if one is given, else the GitHub repository `repo`, else the one that `root` clones.

    Makes no request and writes nothing. A `persistent` store sits out long outages and rate limits.
    An `anonymous` one sends no token.
    """
    if folder is not None:
        from relbot.stores.folder import FolderStore

        return FolderStore(folder)
    from relbot.stores.github.faults import BRIEF, PERSISTENT
    from relbot.stores.github.location import locate
    from relbot.stores.github.store import GitHubStore

    return GitHubStore(locate(repo, root), PERSISTENT if persistent else BRIEF, anonymous=anonymous)
