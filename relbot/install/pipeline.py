"""Installs one build. All that can be fetched and checked is, before the environment is touched."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from relbot import console
from relbot.errors import CheckError, UsageError
from relbot.install import guard, runtime
from relbot.install.fetching import UNCHANGED, fetch
from relbot.install.installers import Installer
from relbot.install.needs import Needs
from relbot.install.origins import correct_origins
from relbot.machine import kernels
from relbot.machine.python import describe
from relbot.model.catalogue import Build, File, Wheel
from relbot.model.names import TORCH
from relbot.model.receipt import KERNELS_VARIABLE, RECEIPT_PATH, Receipt


@dataclass(frozen=True)
class Order:
    build: Build
    needs: Needs
    source: str
    extras: bool = False
    earlier: Receipt | None = None

    @cached_property
    def wheels(self) -> list[Wheel]:
        """Extras of an earlier install come along, since they were built against the old torch."""
        build, before = self.build, self.earlier.versions if self.earlier else {}
        wanted = [*build.main_wheels, *(w for w in build.extra_wheels if self.extras or w.project in before)]
        if (given := build.given_torch) and given.url:
            wanted.insert(0, Wheel(**given.to_data(), project=TORCH, size=0))
        return wanted

    @property
    def versions(self) -> dict[str, str]:
        given = {TORCH: self.build.given_torch.version} if self.build.given_torch else {}
        return given | {wheel.project: wheel.version for wheel in self.wheels}

    @property
    def new_wheels(self) -> list[Wheel]:
        """Two builders can use one version, so only a receipt from this source vouches for a wheel."""
        ours = self.earlier.versions if self.earlier and self.earlier.source == self.source else {}
        if self.build.given_torch:  # not ours to vouch for, and large
            ours = ours | {TORCH: self.build.given_torch.version}
        installed = self.needs.interpreter.installed
        return [w for w in self.wheels if not w.version == installed.get(w.project) == ours.get(w.project)]

    @property
    def downloads(self) -> list[File]:
        return [*self.new_wheels, *filter(None, [self.build.kernels])]


def install(order: Order, installer: Installer, *, constraint: bool) -> Receipt:
    interpreter = order.needs.interpreter
    _check_writable([interpreter.prefix, interpreter.site_packages])
    guard.check_settings(interpreter)
    with tempfile.TemporaryDirectory(prefix="relbot-install-") as folder:
        stage = Path(folder)
        fetch(order.downloads, stage)
        _try_kernels(order.build, stage)
        _install_packages(order, installer, stage)
        correct_origins(interpreter.site_packages, stage, order.wheels)
        _check_installed(order)
        placed = runtime.place_kernels(order.build, order.needs, stage)
    variables = order.build.runtime_env | ({KERNELS_VARIABLE: str(placed)} if placed else {})
    runtime.set_variables(interpreter, variables)
    if not constraint:
        guard.remove(interpreter)
    sdk = {"rocm": order.build.sdk.version} if order.build.sdk else {}
    receipt = Receipt(
        tag=order.build.tag,
        key=order.build.key,
        source=order.source,
        release_url=order.build.url,
        versions=order.versions,
        requirements=order.build.requirements,
        runtime_env=order.build.runtime_env,
        kernels=str(placed) if placed else None,
        constraints=str(guard.write(interpreter, order.versions | sdk)) if constraint else None,
    )
    receipt.save(interpreter.prefix / RECEIPT_PATH)
    return receipt


def _check_writable(folders: Sequence[Path]) -> None:
    for folder in folders:
        if folder.exists() and not os.access(folder, os.W_OK):
            raise UsageError(
                f"You may not write to {folder}.",
                "Make a virtual environment with `python -m venv .venv`, and give `--python .venv`.",
            )


def _try_kernels(build: Build, stage: Path) -> None:
    if build.kernels:
        try:
            kernels.assemble(stage / build.kernels.name, None, stage / "trial")
        except CheckError as problem:
            raise CheckError(problem.message, f"{UNCHANGED} Report it at {build.url}") from None


def _install_packages(order: Order, installer: Installer, stage: Path) -> None:
    build, interpreter = order.build, order.needs.interpreter
    paths = {wheel.project: str(stage / wheel.name) for wheel in order.new_wheels}
    arguments = [paths.get(project, f"{project}=={version}") for project, version in order.versions.items()]
    if build.sdk:
        console.log(f"Fetching ROCm {build.sdk.version} from {build.sdk.index}")
        arguments += installer.sdk_arguments(build.sdk_requirement, build.sdk.index, stage)
    env = guard.lifted(interpreter, stage)
    console.log("Installing the wheels and what they require. This can take a few minutes.")
    installer.install(arguments, env)
    # pip keeps a package of the same version, whoever built it.
    if same := [
        paths[w.project] for w in order.new_wheels if interpreter.installed.get(w.project) == w.version
    ]:
        installer.install(["--force-reinstall", "--no-deps", *same], env)


def _check_installed(order: Order) -> None:
    installed = describe(order.needs.interpreter.path).installed
    for project, version in order.versions.items():
        if installed.get(project) != version:
            raise CheckError(
                f"After installing {project} {version}, Python finds {installed.get(project, 'none')}.",
                "Look for PYTHONPATH, or a `target`, `user` or `prefix` in pip's settings.",
            )
