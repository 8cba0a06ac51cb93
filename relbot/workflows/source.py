"""Where the workflows get relbot: a git URL pinned to a commit, or a wheel in the repository.

Never the bare name, which on a package index is somebody else's to take.
"""

import re
from pathlib import Path
from urllib.parse import urlsplit

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from relbot import disk
from relbot.errors import UsageError

FORMS = "Write git+https://github.com/OWNER/relbot@COMMIT, or the path of a relbot wheel in this repository."

_GIT_URL = re.compile(r"(?:git\+)?(?P<url>(?:https?|ssh|file)://[\w.:/@~%+\[\]-]+)", re.ASCII)
_PINNED = re.compile(r".+@(?:[0-9a-f]{40}|[0-9a-f]{64})", re.IGNORECASE)
_WHEEL_PATH = re.compile(r"[\w./ +-]+\.whl")


def is_relbot(root: Path) -> bool:
    """Whether the repository is relbot's own, or a fork, and so needs no source."""
    return (root / "relbot" / "cli.py").is_file()


def requirement(source: str, root: Path) -> str:
    """`source` as an installer takes it. A ValueError holds a message, then a remedy."""
    source = source.strip()
    if match := _GIT_URL.fullmatch(source):
        return _git_requirement(match["url"])
    if _WHEEL_PATH.fullmatch(source):
        return _wheel_requirement(source, root)
    raise ValueError(f"'{source}' is neither a git URL nor a wheel.\n{FORMS}")


def _git_requirement(url: str) -> str:
    if not _PINNED.fullmatch(url):
        raise ValueError(f"'{url}' names no commit.\nEnd it with @ and the commit's 40 digits.")
    try:
        parts = urlsplit(url)
    except ValueError:
        raise ValueError(f"'{url}' is not an address.\n{FORMS}") from None
    if parts.password or (parts.username and parts.scheme != "ssh"):
        raise ValueError(
            "the address holds credentials, which the workflows would show to every reader.\n"
            "Use a public repository, or commit a relbot wheel and give its path."
        )
    return f"git+{url}"


def _wheel_requirement(source: str, root: Path) -> str:
    try:
        path = disk.inside(root, source)
        project = parse_wheel_filename(path.name)[0]
    except (UsageError, InvalidWheelFilename):
        raise ValueError(f"'{source}' is not a wheel inside this repository.\n{FORMS}") from None
    if project != "relbot":
        raise ValueError(f"'{source}' is not a wheel of relbot.\n{FORMS}")
    if not path.is_file():
        raise ValueError(
            f"there is no {source}.\nCommit the wheel, and give its path from the repository's top."
        )
    return f"./{path.relative_to(root).as_posix()}"
