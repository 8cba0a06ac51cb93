"""Takes a build out of an environment, with all that came with it."""

import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from relbot.client.install import dist_info, guard, pyproject
from relbot.client.install.installers import package_manager
from relbot.machine.python import Interpreter
from relbot.model.names import ReleaseTag
from relbot.model.packages import KERNELS_PROJECT, is_amd_project
from relbot.model.receipt import FOLDER, KERNELS_PATH, OWN_PROJECTS, RECEIPT_PATH, STARTUP_FILE, Receipt

# A build's label, then perhaps a companion's torch and a revision. A bare `cpu` is also pytorch.org's.
_OUR_LABEL = re.compile(r"(rocm\d+\.\d+\.gfx[0-9a-f]+|vulkan)(\..+)?|cpu\.(vulkan.*|torch\d.*|\d+)")


@dataclass(frozen=True)
class Removal:
    interpreter: Interpreter
    receipt: Receipt | None
    projects: tuple[str, ...]

    @property
    def is_empty(self) -> bool:
        files = (self.interpreter.prefix / RECEIPT_PATH, self.interpreter.site_packages / STARTUP_FILE)
        return not (
            self.projects or guard.is_active(self.interpreter) or any(path.exists() for path in files)
        )


def find_removal(interpreter: Interpreter, receipt: Receipt | None) -> Removal:
    """Decides what to remove. A pasted command leaves no receipt, so labels and origins count too."""
    requires = dist_info.requirements(interpreter.site_packages)
    installed = {name: version for name, version in interpreter.installed.items() if name in requires}
    recorded = receipt.versions if receipt else {}
    from_releases = _from_releases(interpreter.site_packages)
    ours = {
        name
        for name, version in installed.items()
        if name in OWN_PROJECTS
        or name in from_releases
        or recorded.get(name) == version
        or _OUR_LABEL.fullmatch(version.partition("+")[2])
    }
    brought = {*receipt.packages, *receipt.dependencies} if receipt else set()
    if any(is_amd_project(required) for name in ours for required in requires[name]):
        brought |= set(filter(is_amd_project, installed))
    # A torch that has since replaced ours is the user's.
    unneeded = _unneeded((brought & installed.keys()) - ours - recorded.keys(), ours, requires)
    return Removal(interpreter, receipt, (*sorted(ours), *sorted(unneeded)))


def remove(removal: Removal) -> None:
    """Removes what `find_removal` found. The receipt goes last, so an interrupted run can be repeated."""
    interpreter, receipt = removal.interpreter, removal.receipt
    if receipt and receipt.project:
        pyproject.remove(receipt.project, receipt.key, interpreter.prefix)
    guard.remove(interpreter)
    if removal.projects:
        package_manager(interpreter).uninstall(removal.projects)
    remove_loose_files(interpreter)
    _remove_kernel_links(interpreter.site_packages)
    # uv leaves the compiled copies of single-file modules.
    for compiled in interpreter.site_packages.glob("__pycache__/*relbot_*.pyc"):
        compiled.unlink()
    (interpreter.prefix / RECEIPT_PATH).unlink(missing_ok=True)
    own_folder = interpreter.prefix / FOLDER
    for folder in (interpreter.site_packages / "__pycache__", own_folder, own_folder.parent):
        with suppress(OSError):  # unless it is empty
            folder.rmdir()


def remove_loose_files(interpreter: Interpreter) -> None:
    """Removes the variables and kernels that came without a wheel. They would mislead any other build."""
    (interpreter.site_packages / STARTUP_FILE).unlink(missing_ok=True)
    shutil.rmtree(interpreter.prefix / KERNELS_PATH, ignore_errors=True)


def _from_releases(site_packages: Path) -> set[str]:
    """Names the packages that were installed from the address of a file in one of relbot's releases."""
    names: set[str] = set()
    for record, url in dist_info.origins(site_packages).items():
        folder = url.rpartition("/")[0].rpartition("/")[2]
        if ReleaseTag.parse(folder):
            names.add(canonicalize_name(record.parent.name.partition("-")[0]))
    return names


def _remove_kernel_links(site_packages: Path) -> None:
    """Removes the folders of links that this environment's kernels wheel made in the user's cache."""
    # The wheel's start-up code chooses this place on every system, and cannot import platformdirs.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / KERNELS_PROJECT
    links = [link for folder in cache.glob("*/") for link in folder.iterdir() if link.is_symlink()]
    for folder in {link.parent for link in links if link.readlink().is_relative_to(site_packages)}:
        shutil.rmtree(folder)
    with suppress(OSError):  # unless another environment uses it
        cache.rmdir()


def _unneeded(candidates: set[str], leaving: Collection[str], requires: dict[str, set[str]]) -> set[str]:
    """Picks those of `candidates` that no package which stays requires, directly or through another."""
    while True:
        staying = (name for name in requires if name not in candidates and name not in leaving)
        needed = candidates & {required for name in staying for required in requires[name]}
        if not needed:
            return candidates
        candidates = candidates - needed
