"""Turns the config's targets and the command line's choices into single GPU and Python pairs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from relbot import host
from relbot.config.loading import Repository
from relbot.config.schema import Target
from relbot.errors import UsageError
from relbot.model.names import BuildKey, OperatingSystem
from relbot.model.spelling import LATEST, series
from relbot.recipes.catalogue import Recipes


@dataclass(frozen=True)
class BuildTarget:
    archs: tuple[str, ...]
    python: str
    rocm: str | None  # as asked for: a series, an exact version or latest; None without ROCm
    settings: Target

    @property
    def arch(self) -> str:
        return ",".join(self.archs)

    @property
    def rocm_series(self) -> str | None:
        return series(self.rocm) if self.rocm and self.rocm != LATEST else self.rocm

    @property
    def identity(self) -> object:
        return self.archs, self.python, self.rocm_series, self.settings.os, self.settings.torch

    @property
    def wants_previews(self) -> bool:
        return self.settings.previews is None or self.python in self.settings.previews

    def admits(self, torch: Version) -> bool:
        """Whether the target's `torch:` allows this version. A preview counts as the release it leads to."""
        return Version(torch.base_version) in SpecifierSet(self.settings.torch or "")

    @property
    def runs_on(self) -> tuple[str, ...]:
        return self.settings.runs_on or ("self-hosted", self.settings.os, *(self.archs if self.rocm else ()))

    @property
    def test_runs_on(self) -> tuple[str, ...]:
        return self.settings.test_runs_on or self.runs_on


@dataclass(frozen=True)
class TargetFilter:
    arch: str | None = None
    python: str | None = None
    rocm: str | None = None
    os: OperatingSystem | None = None
    torch: str | None = None  # chooses between targets that differ in their `torch:`

    @classmethod
    def of(cls, key: BuildKey) -> "TargetFilter":
        return cls(key.arch, key.python, key.rocm, key.os, key.torch)


def configured_targets(repository: Repository, catalogue: Recipes) -> list[BuildTarget]:
    found: dict[object, BuildTarget] = {}
    for number, settings in enumerate(repository.config.targets):
        key = "arch"
        try:
            archs = catalogue.archs(settings.arch)
            key = "extras"
            for name in settings.extras:
                catalogue.extra(name)
            key = "drop-rules"
            catalogue.check_rule_ids(settings.drop_rules)
            key = "previews"
            if stray := [python for python in settings.previews or () if python not in settings.python]:
                raise UsageError(
                    f"previews names Python {stray[0]}, which this target does not build.",
                    "Add it to `python`, or write `previews: false`.",
                )
            key = "python"
            for python in dict.fromkeys(settings.python):
                target = _target(archs, python, settings, catalogue)
                if found.setdefault(target.identity, target) is not target:
                    raise UsageError(
                        f"an earlier target already builds {target.arch} for Python {python} with this ROCm.",
                        "Remove one of the two.",
                    )
        except UsageError as problem:
            if repository.document is None:
                raise
            raise repository.document.error(
                ("targets", number, key), problem.message, problem.remedy
            ) from None
    return list(found.values())


def select(
    configured: Sequence[BuildTarget], selection: TargetFilter, catalogue: Recipes
) -> list[BuildTarget]:
    """Narrow to the selection. What the config lacks is derived from the nearest target, or the defaults."""
    targets = list(configured)
    archs = catalogue.archs([selection.arch]) if selection.arch else None
    targets = [target for target in targets if archs in (None, target.archs)]
    targets = [target for target in targets if selection.os in (None, target.settings.os)]
    if archs and not targets:
        if not selection.python:
            raise UsageError(
                f"The config has no target for {','.join(archs)}.", "Add --python, such as 3.12."
            )
        # With a config the runners decide, and not the machine from which a build is dispatched.
        systems = {target.settings.os for target in configured} or {host.SYSTEM}
        system = selection.os or ("linux" if "linux" in systems else "windows")
        settings = Target(arch=archs, python=(selection.python,), os=system)
        targets = [_target(archs, selection.python, settings, catalogue)]
    if rocm := selection.rocm:
        with_rocm = [target for target in targets if target.rocm]
        pool = _those(with_rocm, lambda target: target.python == selection.python) or with_rocm
        same = _those(pool, lambda target: _same_series(target.rocm, rocm))
        same = same or _those(pool, lambda target: target.rocm == LATEST)
        same = same or _those(with_rocm, lambda target: _same_series(target.rocm, rocm))
        targets = [_with_rocm(target, rocm) for target in same or pool] or targets
    if python := selection.python:
        targets = _those(targets, lambda target: target.python == python) or targets
        targets = [replace(target, python=python) for target in targets]
    if version := re.search(r"\d+\.\d+(\.\d+)?", selection.torch or ""):
        targets = _for_torch(targets, Version(version[0]))
    return list({target.identity: target for target in reversed(targets)}.values())[::-1]


def _for_torch(targets: Sequence[BuildTarget], torch: Version) -> list[BuildTarget]:
    """Of targets that differ only in `torch:`, the one held to this version, else one that admits it."""
    best: dict[object, BuildTarget] = {}
    for target in sorted(targets, key=lambda one: (not one.admits(torch), not one.settings.torch)):
        best.setdefault((target.archs, target.python, target.rocm_series, target.settings.os), target)
    return [target for target in targets if target in best.values()]


def _target(archs: tuple[str, ...], python: str, settings: Target, catalogue: Recipes) -> BuildTarget:
    default = catalogue.default_rocm(archs, settings.toolchain)
    return BuildTarget(archs, python, default and (settings.rocm or default), settings)


def _those(targets: Sequence[BuildTarget], fits: Callable[[BuildTarget], bool]) -> list[BuildTarget]:
    return [target for target in targets if fits(target)]


def _same_series(configured: str | None, asked: str) -> bool:
    if configured is None or LATEST in (configured, asked):
        return configured == asked
    return series(configured) == series(asked)


def _with_rocm(target: BuildTarget, rocm: str) -> BuildTarget:
    """Asking for a series keeps the exact version that the config gives within it."""
    return target if f"{target.rocm}.".startswith(f"{rocm}.") else replace(target, rocm=rocm)
