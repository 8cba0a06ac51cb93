"""Keeps bare copies of upstream repositories, holding only the commits that builds have asked for."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from relbot import console, git, host, process, text
from relbot.building import environment
from relbot.errors import BuildError, MachineError, RemoteError
from relbot.workfolder.layout import digest

PAUSES = (1, 5, 20)  # seconds before each retry
_SETTINGS = (
    *("core.longpaths=true", "core.autocrlf=false", "core.hooksPath=no-hooks", "core.fsmonitor=false"),
    *("gc.auto=0", "maintenance.auto=false", "fetch.unpackLimit=1", "protocol.ext.allow=never"),
    *("http.lowSpeedLimit=1000", "http.lowSpeedTime=120", "safe.bareRepository=all"),
    "core.fsync=objects,derived-metadata,reference",
)
_ONLY_BY_REF = re.compile(r"unadvertised object|not our ref|does not support shallow|find remote ref")
_T = TypeVar("_T")


class Mirrors:
    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self._folder = folder
        # Git would take a repository further up for a mirror that it no longer recognises.
        self._env = environment.for_git(env) | {"GIT_CEILING_DIRECTORIES": str(folder)}
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._stopped = threading.Event()

    def stop(self) -> None:
        """Stops the other threads from starting git, after a Ctrl-C that only the main thread hears."""
        self._stopped.set()

    def git(self, repository: Path, *arguments: str | Path) -> str:
        result = self._try(repository, *arguments)
        # A checkout reports a file that it cannot read or write, and may succeed all the same.
        if not result.ok or result.stderr.startswith("error:"):
            raise MachineError(
                f"git {arguments[0]} failed in {repository}: {result.stderr.strip()}",
                "Check the free space and the disk.",
            )
        return result.stdout

    def fetch(self, url: str, commit: str) -> Path:
        """Returns the mirror of `url`, with `commit` in it. Asks the server only if the commit is new."""
        return self.read(url, commit, lambda mirror: mirror)

    def read(self, url: str, commit: str, reader: Callable[[Path], _T]) -> _T:
        """Calls `reader` with the mirror that `fetch` gives.

        If the mirror turns out damaged, it is fetched again.
        """
        name = re.sub(r"[^\w.-]", "_", Path(text.redact(url)).stem, flags=re.ASCII)[:30]
        mirror = self._folder / f"{name}-{digest(url)[:10]}.git"
        with self._turns[url]:
            try:
                return reader(self._fill(mirror, url, commit))
            except (BuildError, RemoteError):
                if self._is_sound(mirror):
                    raise
            console.warn(f"The mirror of {url} is damaged, and is fetched again.")
            host.remove_tree(mirror / "refs")  # first, so that a kill leaves nothing vouched for
            host.remove_tree(mirror)
            return reader(self._fill(mirror, url, commit))

    def _fill(self, mirror: Path, url: str, commit: str) -> Path:
        if not (mirror / _ref(commit)).is_file():
            self._repair(mirror, commit)
            self._fetch_with_retries(mirror, url, commit)
            self.git(mirror, "update-ref", _ref(commit), commit)
        mirror.touch()  # pruning takes the longest unused first
        return mirror

    def _is_sound(self, mirror: Path) -> bool:
        """Whether every object can be read. Old commits' flaws of form are no damage."""
        checked = self._try(mirror, "fsck", "--no-dangling", "--no-progress")
        flaws = [line for line in checked.stderr.splitlines() if not line.startswith("notice:")]
        only_of_form = flaws and all(re.match(r"(error|warning) in \w+ \w+: \w+:", line) for line in flaws)
        return checked.ok or bool(only_of_form and not checked.stdout)

    def _repair(self, mirror: Path, commit: str) -> None:
        """Clears away what a killed git leaves. No other git runs here: the work folder is locked."""
        for pattern in ("*.lock", "refs/**/*.lock", "objects/pack/tmp_*", "objects/pack/*.keep"):
            for leftover in mirror.glob(pattern):
                host.remove_tree(leftover)
        mirror.mkdir(parents=True, exist_ok=True)
        self.git(mirror, "init", "--bare", "--quiet", "--template=", *object_format(commit))

    def _fetch_with_retries(self, mirror: Path, url: str, commit: str) -> None:
        console.detail(f"Fetching {commit[:12]} from {url}")
        pauses = [] if git.is_local(url) else list(PAUSES)
        while not (result := self._fetch(mirror, url, commit)).ok:
            reason = text.one_line(result.stderr)
            if "No space left on device" in reason:
                raise MachineError(f"Cannot fetch {url}: {reason}", "Free some space in the work folder.")
            if not pauses or self._stopped.is_set():
                raise RemoteError(
                    f"Cannot fetch {commit[:12]} from {url}: {reason}",
                    git.throttle_remedy(reason)
                    or "Check the address and the network, then run the same command again.",
                )
            console.log(f"Fetching from {url} failed; trying again in {pauses[0]} s. {reason}")
            self._stopped.wait(pauses.pop(0))
        if not self._try(mirror, "cat-file", "-e", f"{commit}^{{commit}}").ok:
            raise BuildError(
                f"{url} has no commit {commit}.", "Its branch may have been rewritten. Make a new plan."
            )

    def _fetch(self, mirror: Path, url: str, commit: str) -> process.Result:
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
        result = self._try(mirror, *fetch, "--depth=1", "--", url, commit, url=url)
        if result.ok or not _ONLY_BY_REF.search(result.stderr):
            return result
        deepen = ["--unshallow"] if (mirror / "shallow").exists() else []
        refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        return self._try(mirror, *fetch, *deepen, "--", url, *refs, url=url)

    def _try(self, repository: Path, *arguments: str | Path, url: str = "") -> process.Result:
        if self._stopped.is_set():
            raise KeyboardInterrupt
        # A container's root may meet the folders that the runner's own user was handed back.
        ours = f"safe.directory={repository.as_posix()}"
        return git.run(repository, *arguments, env=self._env, settings=(*_SETTINGS, ours), remote=url)


def _ref(commit: str) -> str:
    return f"refs/relbot/{commit}"  # made last, so it vouches for every object


def object_format(commit: str) -> list[str]:
    return ["--object-format=sha256"] if len(commit) == 64 else []
