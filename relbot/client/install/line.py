"""Runs a build's line, without what is there already, and clears away the last build's ROCm."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from relbot import console, disk
from relbot.client.choosing.sources import ReleaseSource
from relbot.client.choosing.target_machine import TargetMachine
from relbot.client.environment import pyproject, removal, transaction
from relbot.client.environment.installed import InstalledRelease
from relbot.client.environment.installers import PackageManager
from relbot.client.environment.projects import Project
from relbot.client.install import application, fetching
from relbot.errors import CheckError, RemoteError
from relbot.machine.python import Interpreter, describe
from relbot.model.catalogue import Build
from relbot.model.packages import GUARD_PROJECT, Package
from relbot.model.receipt import CONSTRAINTS_PATH, RECEIPT_PATH, EditedProject, Receipt
from relbot.presentation.notes import pip_files
from relbot.startup.settings import PACKAGE, Settings
from relbot.startup.shipped import environment


@dataclass(frozen=True)
class Line:
    """A build's packages, and the environment that they go into."""

    build: Build
    source: ReleaseSource
    machine: TargetMachine
    extras: Sequence[Package]  # those of the build's optional ones that are wanted
    earlier: InstalledRelease | None
    same_source: bool  # as the earlier release's
    pinned: bool  # the user has named this release, now or before

    @property
    def interpreter(self) -> Interpreter:
        return self.machine.interpreter

    @property
    def packages(self) -> list[Package]:
        return [*self.build.to_install, *self.extras]

    @property
    def versions(self) -> dict[str, str]:
        """The versions of torch and of the projects that were built against it."""
        left_out = {one.project for one in self.build.optional_extras if one not in self.extras}
        return {name: version for name, version in self.build.versions.items() if name not in left_out}

    @cached_property
    def missing(self) -> list[Package]:
        """The packages to download. A version alone vouches for no build: two builders can use the same."""
        if transaction.was_killed_in(self.interpreter):
            return self.packages
        origins = {unquote(environment.origin(folder)) for folder in self.interpreter.dist_infos().values()}

        def is_there(one: Package) -> bool:
            vouched = one.role not in ("main", "extra") or self.same_source or unquote(one.url) in origins
            return vouched and self.interpreter.installed.get(one.project) == one.version

        return [one for one in self.packages if not is_there(one)]

    @cached_property
    def is_private(self) -> bool:
        return self.source.needs_token(self.build)


def install(
    line: Line,
    manager: PackageManager,
    project: Project | None,
    requirements: Sequence[str],
    *,
    protected: bool,
) -> None:
    """Installs the build and an application's `requirements`, and edits `project`: all of it or nothing.

    Unless it is `protected`, pip may replace it later.
    """
    interpreter, earlier = line.interpreter, line.earlier
    staying = [one.project for one in line.packages if one not in line.missing]
    with transaction.undone_on_failure(interpreter, project, staying):
        edited = earlier.edited_project if earlier else None
        if project:
            edited = pyproject.add(project, line.build.key, line.packages, interpreter.prefix, earlier)
        _run(line, manager, protected=protected)
        _write_receipt(line, earlier.receipt if earlier else None, edited)
        if requirements:
            application.install(requirements, interpreter, line.versions)


def _run(line: Line, manager: PackageManager, *, protected: bool) -> None:
    interpreter = line.interpreter
    removal.remove_loose_files(interpreter)
    disk.write_atomically(interpreter.prefix / CONSTRAINTS_PATH, "")  # the user's settings may name this file
    with tempfile.TemporaryDirectory(prefix="relbot-install-") as folder:
        _install_missing(line, manager, Path(folder))
        support = set(filter(environment.SUPPORT.fullmatch, _checked_versions(line)))
        if leftovers := removal.unneeded(support - {one.project for one in line.packages}, (), interpreter):
            manager.run("uninstall", sorted(leftovers))
        _set_protection(line, manager, Path(folder), on=protected)
        for dist_info in interpreter.dist_infos().values():  # or `pip freeze` would name deleted files
            if f"/{Path(folder).name}/" in environment.origin(dist_info):
                (dist_info / "direct_url.json").unlink()


def _install_missing(line: Line, manager: PackageManager, stage: Path) -> None:
    def install(arguments: Sequence[str]) -> None:
        if folder := line.source.folder:
            with suppress(RemoteError):
                return manager.run("install", ["--no-index", "--find-links", str(folder), *arguments])
            console.log(f"{folder} lacks a package that torch requires, so the package index is asked.")
        return manager.run("install", arguments)

    files = {one.project: pip_files.by_address(one) for one in line.missing}
    if files and line.is_private:
        files = fetching.save(line.source, line.missing, stage)
    # A ROCm that is there already goes unnamed: AMD's names are never to be asked of an index.
    install(list(({name: f"{name}=={version}" for name, version in line.versions.items()} | files).values()))
    # pip keeps a package of the same version, whoever built it.
    before = line.interpreter.installed
    if same := [files[one.project] for one in line.missing if before.get(one.project) == one.version]:
        install(["--force-reinstall", "--no-deps", *same])


def _checked_versions(line: Line) -> dict[str, str]:
    """Returns every installed package's version, if Python finds the build's."""
    installed = describe(line.interpreter.path).installed
    for one in line.packages:
        if (found := installed.get(one.project, "none")) != one.version:
            raise CheckError(
                f"After installing {one.project} {one.version}, Python finds {found}.",
                "Look for PYTHONPATH, or a `target`, `user` or `prefix` in pip's settings.",
            )
    return installed


def _set_protection(line: Line, manager: PackageManager, stage: Path, *, on: bool) -> None:
    settings, versions = line.interpreter.site_packages / PACKAGE, line.versions
    protects_itself = (settings / "pip_guard.py").is_file()
    if on:
        (settings / environment.LET_GO_FILE).unlink(missing_ok=True)
        pins = "".join(f"{name}=={version}\n" for name, version in versions.items())
        disk.write_atomically(line.interpreter.prefix / CONSTRAINTS_PATH, pins)
        if not protects_itself:  # a release of relbot 0.2 or earlier gets the same code in a wheel of its own
            guard = Settings(line.build.tag, versions["torch"], versions=versions, project=GUARD_PROJECT)
            manager.run("install", ["--no-index", str(stage / guard.write_wheel(stage).name)])
    elif protects_itself:
        environment.let_go(settings)


def _write_receipt(line: Line, earlier: Receipt | None, project: EditedProject | None) -> None:
    """Notes what only `relbot install` knows: what the user asked for, and what else it added."""
    build, interpreter = line.build, line.interpreter
    added = interpreter.dist_infos().keys() - {
        *interpreter.installed,
        *(one.project for one in line.packages),
    }
    Receipt(
        tag=build.tag,
        key=build.key,
        source=line.source.name,
        release_url=build.url,
        versions=line.versions,
        requirements=build.requirements,
        runtime_env=build.runtime_env,
        pinned=line.pinned,
        dependencies=tuple(sorted({*added, *(earlier.dependencies if earlier else ())})),
        project=project,
    ).save(interpreter.prefix / RECEIPT_PATH)
