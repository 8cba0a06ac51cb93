"""Takes a build out of an environment, with all that came with it."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from relbot import disk
from relbot.client.environment.installed import InstalledRelease
from relbot.client.environment.installers import PackageManager
from relbot.machine import sysroot
from relbot.machine.python import Interpreter
from relbot.model.packages import KERNELS_PROJECT, OWN_PREFIX, is_amd_project
from relbot.model.receipt import CONSTRAINTS_PATH, FOLDER, KERNELS_PATH, STARTUP_FILES
from relbot.startup.shipped.environment import OF_A_RELEASE, SUPPORT, normalised, origin, version_of


def find_packages(interpreter: Interpreter, release: InstalledRelease | None) -> list[str]:
    """Names what came with a release. A torch that has since replaced ours is the user's."""
    installed, versions = interpreter.dist_infos(), release.versions if release else {}
    ours = {
        name
        for name, folder in installed.items()
        if (SUPPORT.fullmatch(name) and name.startswith(OWN_PREFIX))
        or versions.get(name) == version_of(folder)
        or OF_A_RELEASE.search(f"{version_of(folder)} {origin(folder)}")
    }
    brought = set(release.receipt.dependencies if release and release.receipt else ())
    if ours or release:
        brought |= set(filter(is_amd_project, installed))
    candidates = (brought & installed.keys()) - ours - versions.keys()
    return [*sorted(ours), *sorted(unneeded(candidates, ours, interpreter))]


def has_files(interpreter: Interpreter) -> bool:
    """Whether anything of relbot's is there that belongs to no package."""
    files = [
        *(interpreter.prefix / FOLDER).glob("*"),
        *(interpreter.site_packages / one for one in STARTUP_FILES),
    ]
    return any(path.exists() and path.stat().st_size for path in files)


def remove(interpreter: Interpreter, packages: Collection[str]) -> None:
    if packages:
        PackageManager.of(interpreter).run("uninstall", list(packages))
    remove_loose_files(interpreter)
    _remove_kernel_links(interpreter.site_packages)
    # uv leaves the compiled copies of single-file modules.
    for compiled in interpreter.site_packages.glob("__pycache__/*relbot_*.pyc"):
        compiled.unlink()
    own_folder = interpreter.prefix / FOLDER
    shutil.rmtree(own_folder, ignore_errors=True)
    settings = "".join(sysroot.read(interpreter.prefix / name) for name in ("pip.conf", "pip.ini"))
    if CONSTRAINTS_PATH.as_posix() in settings:  # pip would refuse to run without the file
        disk.write_atomically(interpreter.prefix / CONSTRAINTS_PATH, "")
    site = interpreter.site_packages
    for folder in (site / "__pycache__", *site.glob("relbot_*"), own_folder.parent):
        with suppress(OSError):  # unless it is empty
            folder.rmdir()


def remove_loose_files(interpreter: Interpreter) -> None:
    """Removes what earlier versions of relbot wrote without a wheel. It would mislead any other build."""
    for name in STARTUP_FILES:
        (interpreter.site_packages / name).unlink(missing_ok=True)
    shutil.rmtree(interpreter.prefix / KERNELS_PATH, ignore_errors=True)


def unneeded(candidates: set[str], leaving: Collection[str], interpreter: Interpreter) -> set[str]:
    """Picks those of `candidates` that no package which stays requires, directly or through another."""
    requires = {
        name: set(_names(metadata.Distribution.at(folder).requires or ()))
        for name, folder in interpreter.dist_infos().items()
    }
    while True:
        staying = (name for name in requires if name not in candidates and name not in leaving)
        needed = candidates & {required for name in staying for required in requires[name]}
        if not needed:
            return candidates & requires.keys()
        if "rocm" in needed:  # it takes its parts as extras
            needed = needed | set(filter(is_amd_project, candidates))
        candidates = candidates - needed


def _names(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        with suppress(InvalidRequirement):
            if "extra" not in str((requirement := Requirement(line)).marker or ""):
                yield normalised(requirement.name)


def _remove_kernel_links(site_packages: Path) -> None:
    """Removes the folders of links that this environment's kernels wheel made in the user's cache."""
    # The wheel's start-up code chooses this place on every system, and cannot import platformdirs.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / KERNELS_PROJECT
    links = [link for folder in cache.glob("*/") for link in folder.iterdir() if link.is_symlink()]
    for folder in {link.parent for link in links if link.readlink().is_relative_to(site_packages)}:
        shutil.rmtree(folder)
    with suppress(OSError):  # unless another environment uses it
        cache.rmdir()
