"""Finds in seconds what would fail after hours, and lists every problem at once."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ParamSpec, TypeVar

from relbot import host
from relbot.build import (
    cache,
    checks,
    codecs,
    kernels,
    limits,
    pruning,
    pythons,
    sdk,
    shelf,
    sources,
    toolchain,
    tree,
    windows,
)
from relbot.build.installer import Installer
from relbot.build.log import BuildLog
from relbot.build.options import BuildOptions
from relbot.build.workdir import WorkDir
from relbot.build.workshop import Workshop
from relbot.errors import BuildError, RelbotError
from relbot.model.names import TORCH, VISION
from relbot.model.plan import Plan, ProjectPlan

_P = ParamSpec("_P")
_T = TypeVar("_T")


@dataclass(frozen=True)
class Cleared:
    shop: Workshop
    obtained: Mapping[str, Path]  # project -> its published or given wheel
    kernel_files: list[Path]


class Problems:
    def __init__(self) -> None:
        self._found: dict[str, RelbotError] = {}

    def __bool__(self) -> bool:
        return bool(self._found)

    def of(self, step: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T | None:
        """Run `step`, and note its error instead of raising it."""
        try:
            return step(*args, **kwargs)
        except RelbotError as problem:
            self._found.setdefault(problem.message, problem)
            return None

    def raise_all(self) -> None:
        found = list(self._found.values())
        if not found:
            return
        listing = [f"{n}. {problem}".replace("\n", "\n   ") for n, problem in enumerate(found, 1)]
        # A lone network fault keeps its exit code: it is worth a retry, unlike the others.
        kind = type(found[0]) if len({problem.exit_code for problem in found}) == 1 else BuildError
        count = "1 problem" if len(found) == 1 else f"{len(found)} problems"
        raise kind("\n".join([f"Preflight found {count}.", *listing]))


def run(plan: Plan, options: BuildOptions, work: WorkDir, log: BuildLog, base: Mapping[str, str]) -> Cleared:
    started = time.time() - 1  # file times are coarser than the clock
    problems = Problems()
    problems.of(checks.git, base)
    problems.of(checks.disk_space, work.root, 0)
    can_fetch = not problems
    shop = equip(plan, options, work, log, base, problems, provision=can_fetch)
    if options.fresh:
        for key in shop.keys.values():
            host.remove_tree(work.wheels / key)
    due = [project for project in plan.projects if needs_building(shop, project) and not project.extra]
    # With the toolchain missing, a checkout would only cost an earlier build its tree.
    spare = [project for project in due if not (problems and work.source(project.name).exists())]
    for project in spare if can_fetch else ():
        problems.of(sources.prepare, shop, project)
    obtained, files = {}, None
    for project in plan.projects if can_fetch else ():
        if not project.extra and (wheel := problems.of(obtain, shop, project)):
            obtained[project.name] = wheel
    if plan.kernels and shop.tools.rocm:
        files = problems.of(kernels.gather, shop, plan.kernels)
    _make_room(shop, started)
    examine(shop, due, problems)
    problems.raise_all()
    return Cleared(shop, obtained, files or [])


def _make_room(shop: Workshop, started: float) -> None:
    """Prune now, since a killed build never does, sparing all that this build uses."""
    for key in shop.keys.values():
        if (finished := shop.work.wheels / key).is_dir():
            finished.touch()
    pruning.prune(
        shop.work, shop.log, shop.options.disk_limit_gb, started, {part.name for part in shop.plan.projects}
    )


def needs_building(shop: Workshop, project: ProjectPlan) -> bool:
    return not (project.reuse or project.given or shelf.finished(shop.work, shop.keys[project.name]))


def obtain(shop: Workshop, project: ProjectPlan) -> Path | None:
    if project.given:
        return shelf.given(shop.work, shop.options, project.given)
    return shelf.published(shop.work, shop.options, project.reuse) if project.reuse else None


def equip(
    plan: Plan,
    options: BuildOptions,
    work: WorkDir,
    log: BuildLog,
    base: Mapping[str, str],
    problems: Problems,
    *,
    provision: bool,
) -> Workshop:
    """Find the Python, ROCm and cache. With `provision`, download what can be downloaded."""
    problems.of(checks.operating_system, plan.key)
    installer = Installer(log, base, work.scratch)
    python = problems.of(_python, plan.key.python, options, work, installer, provision)
    env = base
    if host.WINDOWS:
        env = problems.of(windows.with_visual_studio, base, work.scratch) or base
    tools = toolchain.Tools(env)
    if plan.key.rocm and plan.toolchain.kind != "pip":
        if rocm := problems.of(toolchain.find_system_rocm, plan):
            tools = toolchain.with_rocm(env, rocm)
    elif plan.key.rocm and provision:
        tools = problems.of(sdk.provision, plan, work, installer, env) or tools
    if host.WINDOWS:
        tools = toolchain.Tools(windows.with_clang_cl(tools.env), tools.rocm)
    compiler_cache = problems.of(cache.choose, options, work, base["PATH"])
    if not compiler_cache and options.cache == "auto" and not options.remote_cache:
        log.warn("ccache is not installed, so each new Python, GPU or release is compiled from nothing.")
    if compiler_cache and not host.WINDOWS and not compiler_cache.can_use_scripts:
        log.warn(f"Only CMake's compiles are cached in {work.root}: choose a --work-dir with no space.")
    return Workshop(plan, options, work, log, base, tools, python, compiler_cache)


def examine(shop: Workshop, due: list[ProjectPlan], problems: Problems) -> None:
    """Check the machine against the projects to be built, and against their trees where those are there."""
    key, scratch = shop.plan.key, shop.work.scratch
    tried: set[tuple[object, ...]] = set()
    count = built = 0
    for project in due:
        env = shop.plain_env(project)
        folder = shop.folder(project) if sources.is_prepared(shop, project) else None
        own = sources.count_compiled(shop, folder) if folder else 0
        count, built = count + own, built + (pruning.size(folder / "build") if folder else 0)
        has_cxx = folder and sources.count_compiled(shop, folder, sources.CXX_SOURCES)
        for variable in ("CC", "CXX") if has_cxx else ("CC",):
            if (trial := (variable, env.get(variable))) not in tried:
                tried.add(trial)
                problems.of(checks.host_compiler, env, variable, scratch)
        if folder:
            problems.of(_examine_tree, shop, project, folder, problems)
    if due and shop.tools.rocm:
        _try_gpus(shop, due[0], problems)
    problems.of(checks.disk_space, shop.work.root, checks.disk_needed(count, len(key.gpus)) - built)
    problems.of(checks.memory, limits.measure(), count)
    if key.gpus and shop.plan.gpu_test and shop.options.tests_here:
        problems.of(checks.gpu_access, key)


def _try_gpus(shop: Workshop, project: ProjectPlan, problems: Problems) -> None:
    language = sources.is_prepared(shop, project) and tree.hip_is_cmake_language(shop.folder(project))
    env = shop.plain_env(project)
    # Through the cache's scripts, which tries them too. A dry run writes none, and sccache is not up yet.
    if shop.cache and not shop.cache.has_server and not shop.work.other_scratch:
        env = shop.cache.wire(env, by_launcher=True, hip_language=language)
    for gpu in shop.plan.key.gpus:
        problems.of(checks.gpu_compiler, env, gpu, shop.work.scratch, hip_language=language)


def _examine_tree(shop: Workshop, project: ProjectPlan, folder: Path, problems: Problems) -> None:
    env = shop.plain_env(project) | {"PATH": shop.tools.env["PATH"]}
    if project.name == TORCH and (floor := tree.cmake_floor(folder)):
        requirements = [*tree.requirements(project.name, folder), *project.recipe.requires]
        problems.of(checks.cmake, env, floor, requirements)
        problems.of(checks.compiler_version, env, shop.plan.key.torch)
    if project.name == VISION and codecs.CHECK not in shop.plan.advice.known_failures:
        problems.of(codecs.require, shop.plain_env(project), folder)
    if shop.tools.rocm and (required := tree.required_cmake_packages(folder)):
        problems.of(checks.rocm_packages, env, required)
    if shop.tools.rocm and (flag := tree.cxx_flag_for_c(folder)):
        problems.of(checks.c_compiler_takes, env, flag, shop.work.scratch)


def _python(
    series: str, options: BuildOptions, work: WorkDir, installer: Installer, provision: bool
) -> pythons.Python:
    managed = work.root / "pythons"
    python = pythons.find(series, options.interpreter, managed, installer.base)
    may_download = provision and os.environ.get("UV_PYTHON_DOWNLOADS") not in ("never", "manual")
    unfit = python is None or not (python.has_headers or options.interpreter)
    if unfit and may_download and installer.download_python(series, managed):
        python = pythons.find(series, None, managed, installer.base)
    if python is None:
        raise BuildError(
            f"There is no Python {series} on this machine.",
            f"Run `uv python install {series}`, install python{series}-dev, or name one with --interpreter.",
        )
    if not python.has_headers:
        raise BuildError(
            f"{python.path} has no headers: {python.include / 'Python.h'} is missing.",
            f"Install them (`apt-get install python{series}-dev`), or run `uv python install {series}`.",
        )
    return python
