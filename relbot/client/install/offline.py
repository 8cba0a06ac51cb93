"""Makes a folder from which a build installs with no network."""

import os
import tempfile
from pathlib import Path

from relbot import console, disk, host
from relbot.client.install.fetching import fetch
from relbot.client.install.installers import Pip
from relbot.client.install.pipeline import Installation
from relbot.environments.installer import SETUPTOOLS, Installer
from relbot.errors import RemoteError, UsageError
from relbot.model.manifest import Manifest
from relbot.model.names import MANIFEST_FILE
from relbot.presentation.notes import pip_files


def make_folder(order: Installation, folder: Path) -> None:
    """Saves the build's files, its manifest and every package that it requires."""
    build = order.build
    _check_usable(order, folder)
    files = [*order.packages, *filter(None, [build.unpackaged_kernels])]
    fetch(files, folder, order.source)
    console.log("Downloading the packages that torch requires.")
    requirements = [str(folder / package.name) for package in order.packages]
    requirements += [SETUPTOOLS] if any(not name.endswith(".whl") for name in requirements) else []
    with tempfile.TemporaryDirectory(prefix="relbot-download-") as scratch:
        _pip(order, Path(scratch)).download(requirements, folder)
    if build.installs_in_one_line:
        disk.write_atomically(
            folder / pip_files.REQUIREMENTS_FILE, pip_files.offline_txt(build, order.packages)
        )
    # It comes last, so a folder that has a manifest is complete.
    beside_the_wheels = f"{build.wheels[0].url.rpartition('/')[0]}/{MANIFEST_FILE}"
    order.source.save(beside_the_wheels, folder / MANIFEST_FILE, None, None)


def _check_usable(order: Installation, folder: Path) -> None:
    if order.build.unpackaged_sdk:
        raise UsageError(
            f"{order.build.tag} does not list AMD's files, so it cannot be installed offline.",
            "Choose a newer release, or ask the maintainer to build it again.",
        )
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.", "Give --download a new or empty folder.")
    if (folder / MANIFEST_FILE).exists():
        taken = str(Manifest.load(folder / MANIFEST_FILE).plan.tag) != order.build.tag
    else:  # an interrupted download leaves packages, and perhaps our requirements file
        taken = any(_is_foreign(path) for path in folder.glob("[!.]*"))
    if taken:
        raise UsageError(f"{folder} holds other files.", "Give --download a new or empty folder.")


def _is_foreign(path: Path) -> bool:
    if path.name == pip_files.REQUIREMENTS_FILE:
        return pip_files.WRITTEN_BY_RELBOT.encode() not in path.read_bytes()
    return not path.name.endswith((".whl", ".tar.gz"))


def _pip(order: Installation, scratch: Path) -> Pip:
    """uv cannot save packages, so an environment without pip borrows one."""
    interpreter = order.needs.interpreter
    if "pip" in interpreter.installed:
        return Pip(interpreter.path)
    installer = Installer(os.environ, scratch, error=RemoteError)
    installer.create(scratch / "venv", interpreter.path)
    installer.install(scratch / "venv", ["pip"], failure="Cannot get pip, which saves the packages")
    return Pip(host.venv_python(scratch / "venv"))
