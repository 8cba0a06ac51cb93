"""`relbot build --dry-run`: what would run, and what preflight can tell without fetching anything."""

import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from relbot import console, text
from relbot.building import environment, project, provisioning
from relbot.building.context import BuildContext
from relbot.building.options import BuildOptions
from relbot.building.preflight import card, checks, examination
from relbot.building.preflight.problems import Problems
from relbot.building.sources import hipify, trees
from relbot.machine import limits
from relbot.model.names import TORCH
from relbot.model.plan import Plan, ProjectPlan
from relbot.workfolder import wheel_cache
from relbot.workfolder.layout import WorkDir
from relbot.workfolder.log import BuildLog

_OWN_VARIABLES = ("BUILD_VERSION", "MAX_JOBS")
_WIDTH = 100


def dry_run(plan: Plan, options: BuildOptions, *, install_rocm: bool = False) -> None:
    """Prints the build and checks the machine.

    It changes nothing in the output folder, nor in the work folder unless it may `install_rocm` there.
    """
    problems = Problems()
    base = environment.inherited()
    root = options.work_dir.expanduser().resolve()
    with _scratch(WorkDir(root), install_rocm) as scratch:
        work = WorkDir(root, other_scratch=scratch)
        problems.of(work.refuse_if_foreign)
        problems.of(checks.git, base)
        context = provisioning.equip(
            plan, options, work, BuildLog(scratch / "log"), base, problems, provision=install_rocm
        )
        due = [part for part in plan.projects if not _ready_wheel(context, part)]
        console.emit(text.plain("\n".join(_describe(context))))
        main = [part for part in due if not part.extra]
        examination.examine(context, main, problems)
        # Without an archive's kernels, the ROCm would look worse than it is.
        if install_rocm or not (plan.kernels and plan.kernels.archive):
            survey = problems.of(provisioning.survey_rocm, context)
            if survey and not problems and card.is_due(context):
                problems.of(card.try_out, context, survey)
        unchecked = list(_unchecked(context, main, install_rocm))
    for what in unchecked:
        console.log(f"Not checked: {what}.")
    problems.raise_all()
    console.log("Preflight found no problem" + (" in what it could check." if unchecked else "."))


@contextmanager
def _scratch(work: WorkDir, writes_there: bool) -> Iterator[Path]:
    if writes_there:
        with work.locked():
            yield work.scratch
    else:
        with tempfile.TemporaryDirectory(prefix="relbot-") as temporary:
            yield Path(temporary)


def _unchecked(context: BuildContext, due: list[ProjectPlan], has_rocm: bool) -> Iterator[str]:
    """What only the build can tell, since it needs a download."""
    plan = context.plan
    if unseen := [part.name for part in due if not trees.is_prepared(context, part)]:
        assumed = any(examination.is_assumed(context, part) for part in due)
        instead = " (the machine was compared with what upstream's need)" if assumed else ""
        yield f"the sources of {', '.join(unseen)}, with their patches and requirements{instead}"
    if has_rocm:
        return
    if plan.key.rocm and not context.route.uses_runners_rocm:
        yield f"{context.route.description}, which the build installs"
    if plan.kernels and plan.kernels.archive:
        yield "the archive of rocBLAS kernels, and what ROCm's libraries can do with it"


def _describe(context: BuildContext) -> Iterator[str]:
    jobs = context.options.jobs or limits.measure().jobs
    rocm, toolchain = context.tools.rocm, context.plan.toolchain
    yield f"{context.plan.key.title}: {context.plan.tag}"
    yield f"  work folder  {context.work.root}"
    yield f"  output       {context.options.out}"
    yield f"  Python       {context.python.path if context.python else 'not found'}"
    if rocm:
        yield f"  ROCm         {rocm.version} in {rocm.path}"
    elif toolchain.rocm:
        yield f"  ROCm         {toolchain.rocm} from {toolchain.index or toolchain.image or 'this machine'}"
    yield f"  cache        {context.cache.program if context.cache else 'none'}"
    yield f"  jobs         {jobs}"
    for name, value in sorted(context.tools.env.items()):
        if name not in context.base:
            yield f"  {name}={shlex.quote(value)}"
    for part in context.plan.projects:
        yield f"\n{part.name} {part.version}"
        if ready := _ready_wheel(context, part):
            yield f"  use {ready}"
        else:
            yield from (f"  {line}" for line in _steps(context, part, jobs))


def _ready_wheel(context: BuildContext, part: ProjectPlan) -> str | None:
    if download := part.reuse or part.prebuilt:
        return download.name
    finished = None if context.options.fresh else wheel_cache.finished(context.work, context.keys[part.name])
    return finished[0].name if finished else None


def _steps(context: BuildContext, part: ProjectPlan, jobs: int) -> Iterator[str]:
    if part.published:
        yield f"use {part.published.name} if it fits{'; if not:' if part.source else ''}"
        if not part.source:
            return
    if trees.is_prepared(context, part) and not context.options.fresh:
        yield f"carry on in {context.work.source(part.name)}"
    elif source := part.source:
        yield f"check out {source.ref} ({source.commit or source.pin_file}) from {source.url}"
        yield from (f"apply {patch.name}" for patch in part.recipe.patches)
        yield from (f"place {file.target}" for file in part.recipe.files)
    if part.recipe.requires:
        yield f"install {', '.join(part.recipe.requires)}"
    env = context.plain_env(part, jobs, context.plan.project(TORCH).version)
    # The recipe's, and of those that relbot sets the two that a maintainer may wonder about.
    shown = sorted({*part.recipe.env, *(name for name in env if name.endswith(_OWN_VARIABLES))})
    yield from _wrapped([f"{name}={shlex.quote(env[name])}" for name in shown])
    translate = [["{python}", hipify.SCRIPT]] if project.hipifies(part) else []
    for command in [*translate, *project.commands(part)]:
        yield "$ " + shlex.join(environment.fill(word, context.placeholders(part, jobs)) for word in command)


def _wrapped(words: list[str]) -> list[str]:
    """Lines that never break inside a word, which may hold quoted spaces."""
    lines: list[str] = []
    for word in words:
        if lines and len(lines[-1]) + len(word) < _WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
