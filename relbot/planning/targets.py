"""The one resolver of targets: from the config and a command's options to single GPU and Python pairs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from relbot import host
from relbot.config.loading import Repository
from relbot.config.schema import Target
from relbot.config.targets import BuildTarget
from relbot.errors import UsageError
from relbot.model.names import BuildKey, OperatingSystem
from relbot.model.spelling import LATEST, series
from relbot.planning import rocm_keys
from relbot.recipes.registry import Recipes
from relbot.rocm import routes


@dataclass(frozen=True)
class TargetFilter:
    """What a command's options say about the targets that it means."""

    arch: str | None = None
    python: str | None = None
    rocm: str | None = None
    os: OperatingSystem | None = None
    torch: str | None = None  # chooses between targets that differ in their `torch:`
    toolchain: str | None = None
    runtime: str | None = None
    runs_on: tuple[str, ...] = ()  # another target's runner, which is to build a GPU that the config lacks

    @classmethod
    def of(cls, key: BuildKey) -> "TargetFilter":
        return cls(key.arch, key.python, key.rocm, key.os, key.torch)


def configured_targets(repository: Repository, recipes: Recipes) -> list[BuildTarget]:
    """The config's targets, one for each Python. A mistake is reported with its file and line."""
    found: dict[object, BuildTarget] = {}
    if repository.config.targets:
        recipes.gpus()  # a mistake in a recipe names its own file, and not the config
    for number, settings in enumerate(repository.config.targets):
        key = "arch"
        try:
            archs = recipes.archs(settings.arch)
            key = "extras"
            for name in settings.extras:
                recipes.extra(name)
            key = "drop-rules"
            recipes.check_rule_ids(settings.drop_rules)
            key = "previews"
            if stray := [python for python in settings.previews or () if python not in settings.python]:
                raise UsageError(
                    f"previews names Python {stray[0]}, which this target does not build.",
                    "Add it to `python`, or write `previews: false`.",
                )
            key = "python"
            for python in dict.fromkeys(settings.python):
                target = rocm_keys.settle(archs, python, settings, recipes)
                if found.setdefault(target.identity, target) is not target:
                    raise UsageError(
                        f"an earlier target already builds {target.arch} for Python {python} with this ROCm.",
                        "Remove one of the two.",
                    )
        except UsageError as problem:
            if repository.document is None:
                raise
            if isinstance(problem, rocm_keys.TargetKeyError):
                key = problem.key
            raise repository.document.error(
                ("targets", number, key), problem.message, problem.remedy
            ) from None
    return list(found.values())


def select(configured: Sequence[BuildTarget], wanted: TargetFilter, recipes: Recipes) -> list[BuildTarget]:
    """Narrows the targets to those wanted. What the config lacks comes from the nearest, or the defaults."""
    archs = recipes.archs([wanted.arch]) if wanted.arch else None
    targets = [target for target in configured if archs in (None, target.archs)]
    targets = [target for target in targets if wanted.os in (None, target.settings.os)]
    if archs and not targets:
        targets = [_unlisted(archs, wanted, configured, recipes)]
    if wanted.toolchain or wanted.runtime:
        targets = _on_route(targets, wanted, recipes)
    version = re.search(r"\d+\.\d+(\.\d+)?", wanted.torch or "")
    torch = Version(version[0]) if version else None
    if wanted.rocm:
        targets = _with_rocm(targets, wanted.rocm, wanted.python, torch, recipes)
    if wanted.python:
        targets = _those(targets, lambda target: target.python == wanted.python) or targets
        targets = [replace(target, python=wanted.python) for target in targets]
    if torch:
        targets = _for_torch(targets, torch)
    distinct: dict[object, BuildTarget] = {}
    for target in targets:
        distinct.setdefault(target.identity, target)
    return list(distinct.values())


def _unlisted(
    archs: tuple[str, ...], wanted: TargetFilter, configured: Sequence[BuildTarget], recipes: Recipes
) -> BuildTarget:
    """The target of GPUs that the config lacks."""
    if not wanted.python:
        raise UsageError(f"The config has no target for {','.join(archs)}.", "Add --python, such as 3.12.")
    # With a config the runners decide, and not the machine from which a build is dispatched.
    systems = {target.settings.os for target in configured} or {host.SYSTEM}
    system = wanted.os or ("linux" if "linux" in systems else "windows")
    settings = Target(arch=archs, python=(wanted.python,), os=system)
    if wanted.runs_on and recipes.recommended(archs):
        settings = settings.model_copy(update=_runners_keys(wanted.runs_on, configured))
    return rocm_keys.settle(archs, wanted.python, settings, recipes)


def _runners_keys(labels: Sequence[str], configured: Sequence[BuildTarget]) -> dict[str, object]:
    """The keys that say what the runner with these labels has: its image, and any ROCm of its own."""
    asked = set(map(str.lower, labels))
    for target in configured:
        if target.rocm and asked <= set(map(str.lower, target.runs_on)):
            if not routes.named(target.route).uses_runners_rocm:
                return {"image": target.settings.image}
            keys = target.settings.model_dump(include={"toolchain", "rocm_path", "image"})
            return keys | {"rocm": target.rocm, "runtime": routes.named(target.route).runtime}
    return {}


def _on_route(targets: Sequence[BuildTarget], wanted: TargetFilter, recipes: Recipes) -> list[BuildTarget]:
    """Those that have the wanted `toolchain` and `runtime`. If none has, each is given them.

    A target that says nothing about ROCm is always given them, so that `--rocm` cannot take them away.
    """

    def fits(target: BuildTarget) -> bool:
        route = routes.named(target.route)
        toolchain, _ = route.recipe_terms(in_container=target.in_container)
        return target.rocm is None or (
            wanted.toolchain in (None, toolchain) and wanted.runtime in (None, route.runtime)
        )

    return [
        target
        if fits(target) and not target.by_default
        else rocm_keys.with_route(target, wanted.toolchain, wanted.runtime, recipes)
        for target in _those(targets, fits) or targets
    ]


def _with_rocm(
    targets: Sequence[BuildTarget], rocm: str, python: str | None, torch: Version | None, recipes: Recipes
) -> list[BuildTarget]:
    """Those that are nearest to this ROCm, moved to it. Targets without ROCm count only if all are."""
    with_rocm = [target for target in targets if target.rocm]
    pool = _those(with_rocm, lambda target: target.python == python) or with_rocm
    named = _those(pool, lambda target: _same_series(target.rocm, rocm))
    latest = _those(pool, lambda target: target.rocm == LATEST)
    nearest = (
        _admitting(named, torch)
        or _admitting(latest, torch)  # a watch gives its run the version that `latest` came to
        or named
        or latest
        or _those(with_rocm, lambda target: _same_series(target.rocm, rocm))
        or pool
    )
    return [rocm_keys.with_version(target, rocm, recipes) for target in nearest] or list(targets)


def _for_torch(targets: Sequence[BuildTarget], torch: Version) -> list[BuildTarget]:
    """Those that admit this version, if any does. Of two that differ only in `torch:`, the one held to it."""
    admitting = _admitting(targets, torch) or list(targets)
    best: dict[object, BuildTarget] = {}
    for target in sorted(admitting, key=lambda target: not target.settings.torch):
        best.setdefault((target.archs, target.python, target.rocm_series, target.settings.os), target)
    return [target for target in admitting if target in best.values()]


def _admitting(targets: Sequence[BuildTarget], torch: Version | None) -> list[BuildTarget]:
    return _those(targets, lambda target: torch is None or target.admits(torch))


def _those(targets: Sequence[BuildTarget], fits: Callable[[BuildTarget], bool]) -> list[BuildTarget]:
    return [target for target in targets if fits(target)]


def _same_series(configured: str | None, asked: str) -> bool:
    if configured is None or LATEST in (configured, asked):
        return configured == asked
    return series(configured) == series(asked)
