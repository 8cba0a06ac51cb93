"""Makes a tree with all its submodules from the mirrors, several repositories at a time."""

import re
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from relbot import disk, git, host
from relbot.building.sources.mirrors import Mirrors, object_format
from relbot.errors import BuildError

_PARALLEL = 8
_DEEPEST = 10
_GITLINK = "160000"


@dataclass(frozen=True)
class _Module:
    url: str
    commit: str
    folder: Path
    depth: int = 0


def check_out(mirrors: Mirrors, url: str, commit: str, folder: Path) -> set[Path]:
    """Checks a commit out into `folder`, which must be absent.

    Returns the mirrors whose objects the tree borrows.
    """
    used = set()
    pool = ThreadPoolExecutor(_PARALLEL)
    try:
        running = {pool.submit(_check_out_one, mirrors, _Module(url, commit, folder))}
        while running:
            finished, running = wait(running, timeout=1, return_when=FIRST_COMPLETED)
            for task in finished:
                mirror, submodules = task.result()
                used.add(mirror)
                running |= {pool.submit(_check_out_one, mirrors, module) for module in submodules}
    except Exception:
        pool.shutdown(cancel_futures=True)  # what the others fetch is kept for the next run
        raise
    except KeyboardInterrupt:
        mirrors.stop()
        pool.shutdown(wait=False, cancel_futures=True)
        raise
    pool.shutdown()
    return used


def resolve_url(parent: str, url: str) -> str:
    """Returns a submodule's full address. Git reads `../name` as relative to the parent's."""
    if not url.startswith(("./", "../")):
        return url
    base = parent.rstrip("/\\")
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        if step == "..":
            base = re.sub(r"[/\\]?[^/\\:]*$", "", base, count=1)
    return base + ("" if base.endswith(":") else "/") + url


def _check_out_one(mirrors: Mirrors, module: _Module) -> tuple[Path, list[_Module]]:
    def fill(mirror: Path) -> Path:
        host.remove_tree(module.folder)  # of a try with a damaged mirror
        module.folder.mkdir(parents=True)
        mirrors.git(module.folder, "init", "--quiet", "--template=", *object_format(module.commit))
        disk.write_atomically(
            module.folder / ".git/objects/info/alternates", f"{mirror.as_posix()}/objects\n"
        )
        disk.write_atomically(module.folder / ".git/shallow", f"{module.commit}\n")
        mirrors.git(module.folder, "checkout", "--quiet", "--detach", module.commit)
        return mirror

    mirror = mirrors.read(module.url, module.commit, fill)
    return mirror, _submodules(mirrors, module) if (module.folder / ".gitmodules").is_file() else []


def _submodules(mirrors: Mirrors, parent: _Module) -> list[_Module]:
    declared: dict[str, dict[str, str]] = {}
    for entry in mirrors.git(parent.folder, "config", "--null", "--list", "--file=.gitmodules").split("\0"):
        name, _, value = entry.partition("\n")
        section, _, setting = name.rpartition(".")
        declared.setdefault(section, {})[setting] = value
    by_path = {module["path"].rstrip("/"): module for module in declared.values() if "path" in module}
    found = []
    for entry in mirrors.git(parent.folder, "ls-files", "--stage", "-z").split("\0"):
        details, _, path = entry.partition("\t")
        module = by_path.get(path, {})
        if details.startswith(_GITLINK) and "url" in module and module.get("update") != "none":
            url = resolve_url(parent.url, module["url"])
            _refuse_odd(parent, path, url)
            folder = disk.inside(parent.folder, path)
            found.append(_Module(url, details.split()[1], folder, parent.depth + 1))
    return found


def _refuse_odd(parent: _Module, path: str, url: str) -> None:
    remedy = "Correct its .gitmodules, or choose another source."
    if git.is_local(url) and not git.is_local(parent.url):
        raise BuildError(f"The submodule {path} of {parent.url} names a path on this machine.", remedy)
    if parent.depth >= _DEEPEST:
        raise BuildError(f"The submodules of {parent.url} are nested more than {_DEEPEST} deep.", remedy)
