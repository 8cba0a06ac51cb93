"""Installs one build. Every file is fetched and checked before the environment is touched."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from relbot import console
from relbot.client.install import dist_info, guard, pyproject, removal
from relbot.client.install.installers import PackageManager
from relbot.client.install.projects import Project
from relbot.client.install.sources import ReleaseSource
from relbot.client.install.target_machine import TargetMachine
from relbot.errors import CheckError, RemoteError, UsageError
from relbot.machine.python import Interpreter, describe
from relbot.model.catalogue import Build
from relbot.model.names import TORCH
from relbot.model.packages import Package
from relbot.model.receipt import OWN_PROJECTS, RECEIPT_PATH, Receipt
from relbot.presentation.notes import pip_files


@dataclass(frozen=True)
class Installation:
    """One build, and the environment that it goes into."""

    build: Build
    machine: TargetMachine
    source: ReleaseSource
    extras: bool = False
    earlier: Receipt | None = None
    pinned: bool = False  # the user named this release

    @cached_property
    def packages(self) -> list[Package]:
        """Every file for pip. An extra that is installed follows, since it fits only its own torch."""
        before = self.earlier.versions if self.earlier else {}
        extras = [one for one in self.build.with_role("extra") if self.extras or one.project in before]
        return [*self.build.to_install, *extras]

    @property
    def versions(self) -> dict[str, str]:
        """The versions of torch and of the projects that were built against it."""
        left_out = {one.project for one in self.build.with_role("extra") if one not in self.packages}
        return {name: version for name, version in self.build.versions.items() if name not in left_out}

    @property
    def other_versions(self) -> dict[str, str]:
        """The versions of the other packages: ROCm's, the kernels and the settings."""
        return {wheel.project: wheel.version for wheel in self.packages if wheel.project not in self.versions}

    @cached_property
    def new_packages(self) -> list[Package]:
        """The packages to download. A version alone vouches for none: two builders can use the same."""
        interpreter, earlier = self.machine.interpreter, self.earlier
        vouched = (
            earlier.versions | earlier.packages if earlier and earlier.source == self.source.name else {}
        )
        if self.build.prebuilt_torch:  # not ours to vouch for, and large
            vouched[TORCH] = self.build.prebuilt_torch.version
        origins = set(dist_info.origins(interpreter.site_packages).values())

        def is_there(wheel: Package) -> bool:
            by_content = wheel.is_own  # its version holds a digest
            known = by_content or vouched.get(wheel.project) == wheel.version or unquote(wheel.url) in origins
            return known and interpreter.installed.get(wheel.project) == wheel.version

        return [wheel for wheel in self.packages if not is_there(wheel)]


def install(installation: Installation, manager: PackageManager, *, constraint: bool) -> Receipt:
    """Installs the build, and leaves a receipt in the environment."""
    build, interpreter = installation.build, installation.machine.interpreter
    check_writable(interpreter)
    with tempfile.TemporaryDirectory(prefix="relbot-install-") as folder:
        stage = Path(folder)
        installation.source.save_all(installation.new_packages, stage)
        _install_packages(installation, manager, stage)
        dist_info.correct_origins(interpreter.site_packages, stage, installation.packages)
        installed = _check_installed(installation)
    _remove_leftovers(installation, manager, installed)
    removal.remove_loose_files(interpreter)
    guard.remove(interpreter)
    pinned = installation.versions | pip_files.rocm_constraint(build)
    earlier = installation.earlier
    added = (
        installed.keys()
        - interpreter.installed.keys()
        - installation.versions.keys()
        - installation.other_versions.keys()
    )
    receipt = Receipt(
        tag=build.tag,
        key=build.key,
        source=installation.source.name,
        release_url=build.url,
        versions=installation.versions,
        requirements=build.requirements,
        runtime_env=build.runtime_env,
        constraints=str(guard.write(interpreter, pinned)) if constraint else None,
        pinned=installation.pinned,
        packages=installation.other_versions,
        dependencies=tuple(sorted({*added, *(earlier.dependencies if earlier else ())})),
        project=earlier.project if earlier else None,
    )
    receipt.save(interpreter.prefix / RECEIPT_PATH)
    return receipt


def keep_in_project(project: Project, entries: str, receipt: Receipt, prefix: Path) -> None:
    """Writes `entries` into the project's file, and notes in the receipt how to take them out."""
    earlier = receipt.project if receipt.project and receipt.project.is_in(project.file, prefix) else None
    edited = pyproject.add(project.file, entries, receipt.key, prefix, earlier)
    receipt.model_copy(update={"project": edited}).save(prefix / RECEIPT_PATH)


def check_writable(interpreter: Interpreter) -> None:
    for folder in (interpreter.prefix, interpreter.site_packages):
        if folder.exists() and not os.access(folder, os.W_OK):
            raise UsageError(
                f"You may not write to {folder}.",
                "Make a virtual environment with `python -m venv .venv`, and give `--python .venv`.",
            )


def _install_packages(installation: Installation, manager: PackageManager, stage: Path) -> None:
    interpreter = installation.machine.interpreter
    paths = {wheel.project: str(stage / wheel.name) for wheel in installation.new_packages}
    # A runtime that is there already goes unnamed: AMD's names are never to be asked of an index.
    kept = [
        f"{project}=={version}" for project, version in installation.versions.items() if project not in paths
    ]
    arguments = [*paths.values(), *kept]
    env = guard.variables_to_lift(interpreter, stage)

    def run(words: Sequence[str]) -> None:
        if folder := installation.source.folder:
            with suppress(RemoteError):
                return manager.install(["--no-index", "--find-links", str(folder), *words], env)
            console.log(f"{folder} lacks a package that torch requires, so the package index is asked.")
        return manager.install(words, env)

    console.log("Installing the wheels and what they require. This can take a few minutes.")
    run(arguments)
    # pip keeps a package of the same version, whoever built it.
    if same := [
        paths[w.project]
        for w in installation.new_packages
        if interpreter.installed.get(w.project) == w.version
    ]:
        run(["--force-reinstall", "--no-deps", *same])


def _check_installed(installation: Installation) -> dict[str, str]:
    """Returns every installed package's version, if Python finds the build's."""
    installed = describe(installation.machine.interpreter.path).installed
    for project, version in (installation.versions | installation.other_versions).items():
        if installed.get(project) != version:
            raise CheckError(
                f"After installing {project} {version}, Python finds {installed.get(project, 'none')}.",
                "Look for PYTHONPATH, or a `target`, `user` or `prefix` in pip's settings.",
            )
    return installed


def _remove_leftovers(installation: Installation, manager: PackageManager, installed: dict[str, str]) -> None:
    """Removes an earlier build's ROCm, kernels and settings, where this one has none to replace them."""
    earlier = {*OWN_PROJECTS, *(installation.earlier.packages if installation.earlier else ())}
    if leftovers := sorted((earlier & installed.keys()) - installation.other_versions.keys()):
        manager.uninstall(leftovers)
