"""Starts git. No other module does."""

import base64
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from relbot import process

_ASK_TIMEOUT = 60  # seconds
_REFUSED = re.compile(r"error: (401|429)|HTTP (401|429)|could not read Username|Authentication failed")
# relbot reads git's messages, and nobody is there to type a password.
_UNATTENDED = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0"}


def run(
    folder: Path | None,
    *arguments: str | Path,
    env: Mapping[str, str] | None = None,
    settings: Iterable[str] = (),
    remote: str = "",
    stdin: bytes = b"",
    timeout: float | None = None,
) -> process.Result:
    """Runs git in `folder`, with each of `settings` as a `-c` option.

    `remote` is the address that the command reads. If that is on the job's own server, git gets the job's
    token, since GitHub throttles anonymous fetches. If the token is refused, git runs again without it.
    """
    command: list[str | Path] = ["git"]
    for setting in settings:
        command += ["-c", setting]
    command += arguments
    plain = {**(os.environ if env is None else env), **_UNATTENDED}
    if header := authorization(remote):
        signed_in = _with_authorization(plain, header)
        result = process.run(command, cwd=folder, env=signed_in, stdin=stdin, timeout=timeout)
        if result.ok or not _REFUSED.search(result.stderr):
            return result
    return process.run(command, cwd=folder, env=plain, stdin=stdin, timeout=timeout)


def ask(clone: Path, *arguments: str, env: Mapping[str, str] | None = None) -> str | None:
    """Returns what git prints about a clone on this machine. None if git fails, or is not installed."""
    if not (shutil.which("git") and clone.is_dir()):
        return None
    result = run(clone, *arguments, env=env, timeout=_ASK_TIMEOUT)
    return result.stdout.strip() if result.ok else None


def is_local(url: str) -> bool:
    """Whether a repository's address is on this machine."""
    return url.startswith("file:") or Path(url).is_absolute()


def isolated_environment() -> dict[str, str]:
    """Returns an environment in which git has none of the user's settings, hooks or signing keys."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return env | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def authorization(url: str) -> str | None:
    """Returns the Authorization header's value, if there is a token and `url` is on the job's own server."""
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    if not (token and "://" in _own_server() and url.lower().startswith(_own_server().lower())):
        return None
    return "Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()


def throttle_remedy(complaint: str) -> str | None:
    """Returns what to do, if git's complaint is the one that a throttled fetch gives."""
    if not _REFUSED.search(complaint):
        return None
    return (
        "The server throttles anonymous fetches, or the repository is private or gone. Try again later, or "
        "set GITHUB_TOKEN to a read-only token and GITHUB_SERVER_URL to its server."
    )


def _own_server() -> str:
    return os.environ.get("GITHUB_SERVER_URL", "").rstrip("/") + "/"


def _with_authorization(env: Mapping[str, str], header: str) -> dict[str, str]:
    """Passes the header in variables, since other users can read a command line."""
    key, first = f"http.{_own_server()}.extraHeader", int(env.get("GIT_CONFIG_COUNT") or 0)
    settings = {"GIT_CONFIG_COUNT": str(first + 2)}
    # The empty value drops the header that a workflow's checkout left, since two are refused.
    for number, value in enumerate(("", f"Authorization: {header}"), first):
        settings |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return {**env, **settings}
