"""Finds in seconds what would fail after hours."""

from collections.abc import Mapping
from pathlib import Path

from relbot import git, host
from relbot.building import pruning
from relbot.building.context import BuildContext
from relbot.building.preflight import checks, codecs, needs, vulkan
from relbot.building.preflight.problems import Problems
from relbot.building.sources import build_files, trees
from relbot.building.toolchain import windows
from relbot.inspection import manylinux
from relbot.machine import limits
from relbot.model.names import TORCH, VISION
from relbot.model.plan import ProjectPlan


def examine(context: BuildContext, due: list[ProjectPlan], problems: Problems) -> None:
    """Checks the machine against the projects to be built, and against their trees where those are there."""
    key, scratch = context.plan.key, context.work.scratch
    tried: set[tuple[object, ...]] = set()
    for project in due:
        env = context.plain_env(project)
        folder = context.folder(project) if trees.is_prepared(context, project) else None
        assumed = is_assumed(context, project)
        has_cxx = assumed or (folder and trees.count_compiled(context, folder, trees.CXX_SOURCES))
        for variable in ("CC", "CXX") if has_cxx else ("CC",):
            if (trial := (variable, env.get(variable))) not in tried:
                tried.add(trial)
                problems.of(checks.host_compiler, env, variable, scratch)
        if folder:
            problems.of(_examine_tree, context, project, folder, problems)
        elif assumed:
            _examine_upstream(context, project, problems)
        elif project.name == TORCH:
            _examine_rocm(context, project, _script_in_local_source(context, project), problems)
    if due and context.tools.rocm:
        _try_gpus(context, due[0], problems)
    if due and (glibc := manylinux.own_glibc()) and (older := manylinux.shut_out(glibc)):
        context.log.say(manylinux.warning(", ".join(older)))
    problems.of(checks.disk_space, context.work.root, space_needed(context, due))
    problems.of(checks.memory, limits.measure(), _count_sources(context, due))
    if context.plan.gpu_test and context.options.tests_here:
        if key.gpus:
            problems.of(checks.gpu_access, key)
        elif key.vulkan:
            problems.of(vulkan.device)


def is_assumed(context: BuildContext, project: ProjectPlan) -> bool:
    """Whether this is a dry run that cannot see the project's source, and so takes it for upstream's."""
    remote = project.source is not None and not Path(project.source.url).is_absolute()
    dry_run = context.work.other_scratch is not None
    return dry_run and remote and not context.plan.rehearsal and not trees.is_prepared(context, project)


def space_needed(context: BuildContext, due: list[ProjectPlan]) -> int:
    """The bytes that the builds have yet to write."""
    folders = [context.folder(project) for project in due if trees.is_prepared(context, project)]
    built = sum(pruning.size(folder / "build") for folder in folders)
    return checks.disk_needed(_count_sources(context, due), len(context.plan.key.gpus)) - built


def _count_sources(context: BuildContext, due: list[ProjectPlan]) -> int:
    count = 0
    for project in due:
        if trees.is_prepared(context, project):
            count += trees.count_compiled(context, context.folder(project))
        elif project.name == TORCH and is_assumed(context, project):
            count += checks.TORCH_SOURCES
    return count


def _try_gpus(context: BuildContext, project: ProjectPlan, problems: Problems) -> None:
    language = trees.is_prepared(context, project) and build_files.hip_is_cmake_language(
        context.folder(project)
    )
    env = context.plain_env(project)
    # Through the cache's scripts, which tries them too. A dry run writes none, and sccache is not up yet.
    if context.cache and not context.cache.has_server and not context.work.other_scratch:
        env = context.cache.wire(env, by_launcher=True, hip_language=language)
    for gpu in context.plan.key.gpus:
        problems.of(checks.gpu_compiler, env, gpu, context.work.scratch, hip_language=language)


def _examine_tree(context: BuildContext, project: ProjectPlan, folder: Path, problems: Problems) -> None:
    env = context.plain_env(project) | {"PATH": context.tools.env["PATH"]}
    if project.name == TORCH and (floor := build_files.cmake_floor(folder)):
        requirements = [*build_files.requirements(project.name, folder), *project.recipe.requires]
        problems.of(checks.cmake, env, floor, requirements)
        _examine_tools_for_torch(env, context.plan.key.torch, problems)
    if context.plan.key.vulkan and (folder / vulkan.DEPENDENCIES).is_file():
        problems.of(vulkan.development_files, env)
    if project.name == VISION and codecs.CHECK not in context.plan.advice.known_failures:
        problems.of(codecs.require, context.plain_env(project), folder)
    _examine_rocm(context, project, build_files.load_hip_script(folder), problems)
    if context.tools.rocm and (flag := build_files.cxx_flag_for_c(folder)):
        problems.of(checks.c_compiler_takes, env, flag, context.work.scratch)


def _examine_upstream(context: BuildContext, project: ProjectPlan, problems: Problems) -> None:
    env = context.plain_env(project)
    if project.name == TORCH:
        _examine_tools_for_torch(env, context.plan.key.torch, problems)
        _examine_rocm(context, project, None, problems)
        if context.plan.key.vulkan:
            problems.of(vulkan.development_files, env)
    if project.name == VISION and codecs.CHECK not in context.plan.advice.known_failures:
        problems.of(codecs.require, env, None)


def _examine_tools_for_torch(env: Mapping[str, str], torch: str, problems: Problems) -> None:
    problems.of(checks.compiler_version, env, torch)
    if host.WINDOWS:
        problems.of(windows.require_ninja, env)
        problems.of(windows.require_runtime, env)


def _examine_rocm(
    context: BuildContext, project: ProjectPlan, script: str | None, problems: Problems
) -> None:
    """`script` is the tree's LoadHIP.cmake: empty if it has none, and None for upstream's."""
    env, rocm = context.plain_env(project), context.tools.rocm
    if rocm is None or script == "":
        return
    required = build_files.required_cmake_packages(script) if script else needs.usual_cmake_packages()
    problems.of(checks.rocm_packages, env, required)
    if script is None or "PYTORCH_FOUND_HIP" in script:  # needs.yml speaks of the real torch alone
        problems.of(checks.rocm_parts, env, context.plan.key.torch, context.plan.key.rocm or rocm.series)


def _script_in_local_source(context: BuildContext, project: ProjectPlan) -> str:
    source = project.source
    if not (source and source.commit and Path(source.url).is_absolute()):
        return ""
    script = f"{source.commit}:{build_files.LOAD_HIP}"
    return git.ask(Path(source.url), "show", script, env=context.base) or ""
