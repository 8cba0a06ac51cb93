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


def default_system(configured: Sequence[BuildTarget]) -> OperatingSystem:
    """The system of a GPU that the config lacks. The targets decide, or without any this machine."""
    systems = {target.settings.os for target in configured} or {host.SYSTEM}
    return "linux" if "linux" in systems else "windows"


def has_rocm_beyond_amds(target: BuildTarget, recipes: Recipes) -> bool:
    """Whether the target shows that its runner's ROCm is not AMD's, and so may have more cards."""
    route = routes.named(target.route)
    if not route.uses_runners_rocm:
        return False
    lacking = route.shortfall(target, recipes)
    return lacking.stops_build == "likely" if lacking else route.ships_rocm


def _unlisted(
    archs: tuple[str, ...], wanted: TargetFilter, configured: Sequence[BuildTarget], recipes: Recipes
) -> BuildTarget:
    """The target of GPUs that the config lacks."""
    if not wanted.python:
        remedy = "Add --python, such as 3.12."
        if shared := next((target for target in configured if set(archs) < set(target.archs)), None):
            remedy = (
                f"For the wheel that it shares, write --arch {shared.arch}. For one of its own, add --python."
            )
        raise UsageError(f"The config has no target for {','.join(archs)}.", remedy)
    lender = _owner_of_runner(wanted, configured)
    system = wanted.os or default_system([lender] if lender else configured)
    settings = Target(arch=archs, python=(wanted.python,), os=system)
    target = rocm_keys.settle(archs, wanted.python, settings, recipes)
    return _on_runner_of(lender, target, settings, recipes) if lender and target.rocm else target


def _owner_of_runner(wanted: TargetFilter, configured: Sequence[BuildTarget]) -> BuildTarget | None:
    """The first target for a GPU that runs on the wanted labels."""
    asked = set(map(str.lower, wanted.runs_on))
    if not asked:
        return None
    for target in configured:
        has_labels = asked <= set(map(str.lower, target.runs_on))
        if target.rocm and has_labels and wanted.os in (None, target.settings.os):
            return target
    return None


def _on_runner_of(lender: BuildTarget, target: BuildTarget, typed: Target, recipes: Recipes) -> BuildTarget:
    """Gives the target the lender's image and own ROCm, unless that ROCm is known to lack the card."""
    route = routes.named(lender.route)
    keys: dict[str, object] = {"image": lender.settings.image}
    if route.uses_runners_rocm:
        keys |= lender.settings.model_dump(include={"toolchain", "rocm_path"})
        keys |= {"rocm": lender.rocm, "runtime": route.runtime}
    borrowed = rocm_keys.settle(target.archs, target.python, typed.model_copy(update=keys), recipes)
    lacking = routes.named(borrowed.route).shortfall(borrowed, recipes)
    if lacking and lacking.stops_build != "no" and not has_rocm_beyond_amds(lender, recipes):
        return target
    return borrowed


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
