"""`relbot build --dry-run`: what would run, and what preflight can tell without fetching anything."""

import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

from relbot import console, text
from relbot.build import checks, environment, kernels, limits, preflight, project, shelf, sources
from relbot.build.log import BuildLog
from relbot.build.options import BuildOptions
from relbot.build.workdir import WorkDir
from relbot.build.workshop import Workshop
from relbot.model.names import TORCH
from relbot.model.plan import Plan, ProjectPlan


def preview(plan: Plan, options: BuildOptions) -> None:
    """Changes nothing in the work folder or the output folder."""
    problems = preflight.Problems()
    base = environment.inherited()
    with tempfile.TemporaryDirectory(prefix="relbot-") as temporary:
        scratch = Path(temporary)
        work = WorkDir(options.work_dir.expanduser().resolve(), other_scratch=scratch)
        problems.of(work.refuse_if_foreign)
        problems.of(checks.git, base)
        shop = preflight.equip(
            plan, options, work, BuildLog(scratch / "log"), base, problems, provision=False
        )
        due = [part for part in plan.projects if not _ready_wheel(shop, part)]
        console.emit(text.plain("\n".join(_describe(shop))))
        preflight.examine(shop, [part for part in due if not part.extra], problems)
        if plan.kernels and not plan.kernels.archive and shop.tools.rocm:
            problems.of(kernels.gather, shop, plan.kernels)
    problems.raise_all()
    console.log(
        "Preflight found nothing. What needs the sources or a download is checked by the build itself."
    )


def _describe(shop: Workshop) -> Iterator[str]:
    jobs = shop.options.jobs or limits.measure().jobs
    rocm, toolchain = shop.tools.rocm, shop.plan.toolchain
    yield f"{shop.plan.key.title}: {shop.plan.tag}"
    yield f"  work folder  {shop.work.root}"
    yield f"  output       {shop.options.out}"
    yield f"  Python       {shop.python.path if shop.python else 'not found'}"
    if rocm:
        yield f"  ROCm         {rocm.version} in {rocm.path}"
    elif toolchain.rocm:
        yield f"  ROCm         {toolchain.rocm} from {toolchain.index or toolchain.image or 'this machine'}"
    yield f"  cache        {shop.cache.program if shop.cache else 'none'}"
    yield f"  jobs         {jobs}"
    for part in shop.plan.projects:
        yield f"\n{part.name} {part.version}"
        if ready := _ready_wheel(shop, part):
            yield f"  use {ready}"
        else:
            yield from (f"  {line}" for line in _steps(shop, part, jobs))


def _ready_wheel(shop: Workshop, part: ProjectPlan) -> str | None:
    if download := part.reuse or part.given:
        return download.name
    finished = None if shop.options.fresh else shelf.finished(shop.work, shop.keys[part.name])
    return finished[0].name if finished else None


def _steps(shop: Workshop, part: ProjectPlan, jobs: int) -> Iterator[str]:
    if sources.is_prepared(shop, part) and not shop.options.fresh:
        yield f"carry on in {shop.work.source(part.name)}"
    elif source := part.source:
        yield f"check out {source.ref} ({source.commit or source.pin_file}) from {source.url}"
        yield from (f"apply {patch.name}" for patch in part.recipe.patches)
        yield from (f"place {file.target}" for file in part.recipe.files)
    yield from (f"install {requirement}" for requirement in part.recipe.requires)
    env = shop.plain_env(part, jobs, shop.plan.project(TORCH).version)
    for name in sorted(env.keys() - shop.base.keys() | part.recipe.env.keys()):
        yield f"{name}={shlex.quote(env[name])}"
    hipify = [["{python}", project.HIPIFY]] if project.hipifies(part) else []
    for command in [*hipify, *project.commands(part)]:
        yield "$ " + shlex.join(environment.fill(word, shop.placeholders(part, jobs)) for word in command)
