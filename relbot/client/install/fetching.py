"""Downloads a build's files where pip cannot: from a private repository, or for a machine with no network."""

import os
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from relbot import console, disk, host, text
from relbot.client.choosing.sources import ReleaseSource
from relbot.client.environment.installers import PackageManager
from relbot.environments.installer import SETUPTOOLS, Installer
from relbot.errors import RemoteError, UsageError
from relbot.machine.python import Interpreter
from relbot.model.catalogue import Build
from relbot.model.manifest import Manifest
from relbot.model.names import MANIFEST_FILE
from relbot.model.packages import Package
from relbot.presentation.notes import pip_files


def save(source: ReleaseSource, packages: Sequence[Package], folder: Path) -> dict[str, str]:
    """Downloads the packages with their hashes checked, and returns each project's file."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

    columns, is_quiet = (BarColumn(), DownloadColumn(), TransferSpeedColumn()), not sys.stderr.isatty()
    for one in packages:
        console.log(f"Downloading {one.name}" + (f" ({text.megabytes(one.size)})" if one.size else ""))
        with Progress(*columns, console=Console(stderr=True), disable=is_quiet, transient=True) as progress:
            advance = partial(progress.advance, progress.add_task("", total=one.size or None))
            source.save(one.url, folder / one.name, one.sha256, advance)
    return {one.project: str(folder / one.name) for one in packages}


def make_offline_folder(
    source: ReleaseSource, build: Build, packages: Sequence[Package], interpreter: Interpreter, folder: Path
) -> None:
    """Saves the build's packages, its manifest and every package that it requires."""
    if _holds_other_files(folder, build):
        raise UsageError(f"{folder} holds other files.", "Give --download a new or empty folder.")
    requirements = list(save(source, packages, folder).values())
    if any(not name.endswith(".whl") for name in requirements):  # pip must build that one offline
        requirements.append(SETUPTOOLS)
    console.log("Downloading the packages that torch requires.")
    with tempfile.TemporaryDirectory(prefix="relbot-download-") as scratch:
        _pip(interpreter, Path(scratch)).run(
            "download", ["--prefer-binary", "-d", str(folder), *requirements]
        )
    disk.write_atomically(folder / pip_files.REQUIREMENTS_FILE, pip_files.offline_txt(build, packages))
    # It comes last, so a folder that has a manifest is complete.
    source.save(build.asset_url(MANIFEST_FILE), folder / MANIFEST_FILE)


def _holds_other_files(folder: Path, build: Build) -> bool:
    def is_foreign(path: Path) -> bool:  # an interrupted download leaves packages, and perhaps our file
        if path.name == pip_files.REQUIREMENTS_FILE:
            return pip_files.WRITTEN_BY_RELBOT.encode() not in path.read_bytes()
        return not path.name.endswith((".whl", ".tar.gz"))

    if (folder / MANIFEST_FILE).exists():
        return str(Manifest.load(folder / MANIFEST_FILE).plan.tag) != build.tag
    return folder.is_file() or any(map(is_foreign, folder.glob("[!.]*")))


def _pip(interpreter: Interpreter, scratch: Path) -> PackageManager:
    """Finds a pip, since uv cannot save packages. An environment without one borrows a new one."""
    if "pip" in interpreter.installed:
        return PackageManager("pip", interpreter.path)
    installer = Installer(os.environ, scratch, error=RemoteError)
    installer.create(scratch / "venv", interpreter.path)
    installer.install(scratch / "venv", ["pip"], failure="Cannot get pip, which saves the packages")
    return PackageManager("pip", host.venv_python(scratch / "venv"))
