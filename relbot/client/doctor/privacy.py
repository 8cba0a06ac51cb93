"""Takes the user's name and home folder out of text that will be posted in public."""

import os
import re

_NAME_VARIABLES = ("USER", "LOGNAME", "USERNAME", "SUDO_USER")
_ANY_HOME = re.compile(
    r"(?:/mnt/[a-z]|\b[A-Za-z]:)?[/\\]{1,2}Users[/\\]{1,2}(?:[\w.-]+(?: [\w.-]+)+(?=[/\\])|[^/\\\s:'\"`]+)"
    r"|(?:(?:/var)?/home|(?:/run)?/media)/[^/\s:'\"`]+",
    re.IGNORECASE,
)
_WORD = re.compile(r"\S+")


def anonymous(text: str) -> str:
    """Hides home folders, and the user's name within paths. Elsewhere it may be a word, such as `torch`."""
    home = os.path.expanduser("~").rstrip("/\\")  # noqa: PTH111 (Path.home raises for a user without one)
    for spelling in sorted({home, os.path.realpath(home)}, key=len, reverse=True) if len(home) > 1 else ():
        text = re.sub(rf"(?<![\w.-]){re.escape(spelling)}(?![\w-]|\.\w)", "~", text)
    text = _ANY_HOME.sub("~", text)
    names = {os.environ.get(variable, "") for variable in _NAME_VARIABLES} | {re.split(r"[/\\]", home)[-1]}
    alternatives = "|".join(map(re.escape, sorted(names - {"", "~"}, key=len, reverse=True)))
    if not alternatives:
        return text
    name = re.compile(rf"(?<![A-Za-z0-9])(?:{alternatives})(?![A-Za-z0-9])", re.IGNORECASE)
    return _WORD.sub(
        lambda word: name.sub("USER", word[0]) if re.search(r"[/\\@]", word[0]) else word[0], text
    )
