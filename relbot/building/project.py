"""Builds one project's wheel in its prepared tree, carrying on from wherever an earlier run stopped."""

import re
import shlex
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from relbot import console, host, process
from relbot.building import environment, shell, venv, wheels
from relbot.building.context import BuildContext
from relbot.building.last_build import FAILED_PROJECT, LastBuild
from relbot.building.sources import build_files, edits, hipify, trees
from relbot.building.sources.tracked_tree import TrackedTree
from relbot.building.toolchain import windows
from relbot.client.explain import signatures
from relbot.client.explain.explanation import explain
from relbot.errors import BuildError, MachineError
from relbot.machine import limits
from relbot.model.manifest import StepCost
from relbot.model.names import TORCH
from relbot.model.plan import ProjectPlan
from relbot.planning.inputs import command_line
from relbot.workfolder import wheel_cache
from relbot.workfolder.costs import Meter
from relbot.workfolder.log import Outcome

_ON = ("1", "ON", "TRUE", "YES", "Y")
_KILL = getattr(signal, "SIGKILL", 9)
_MOST_NAMED = 100
_Result = TypeVar("_Result")


def commands(project: ProjectPlan) -> list[Sequence[str]]:
    """The commands that follow hipify. Every project and back end takes the same last one."""
    wheel = ["{python}", "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check"]
    return [*project.recipe.steps, [*wheel, "--outdir", "{source}/.git/relbot-dist"]]


def hipifies(project: ProjectPlan) -> bool:
    return project.name == TORCH and project.recipe.env.get("USE_ROCM", "").upper() in _ON


def build(context: BuildContext, project: ProjectPlan, torch: wheels.Wheel | None) -> tuple[Path, StepCost]:
    """Builds the wheel, and keeps it. `torch` is the wheel to build against; None for torch itself."""
    work = context.work
    if not trees.is_prepared(context, project):
        trees.prepare(context, project)
    journal = work.state / project.name / "cost.json"
    meter = Meter(project.name, context.cache_counts, journal)
    if not project.extra:
        work.record(FAILED_PROJECT, project.name)
    try:
        with meter.running():
            venv.ensure(context)
            if torch:
                venv.install_torch(context, torch)
            venv.install_requirements(context, project, torch)
            tree, wheel = _compile_as_planned(context, project, torch.version if torch else None)
            if project.name == TORCH:
                venv.install_torch(context, wheel)
    except venv.CpuOnlyError:
        work.forget(f"{project.name}/tree")
        raise
    cost = meter.cost.model_copy(update={"changed_sources": _changed_sources(tree)})
    kept = wheel_cache.keep(work, context.keys[project.name], wheel.path, cost)
    work.forget(FAILED_PROJECT)
    journal.unlink(missing_ok=True)
    context.log.say(f"Built {kept.name}: {_summary(cost)}")
    return kept, cost


def _compile_as_planned(
    context: BuildContext, project: ProjectPlan, torch: str | None
) -> tuple[TrackedTree, wheels.Wheel]:
    """Makes a wheel of upstream's commit and the plan's patches. Returns it with its tree."""
    tree, run = trees.for_building(context, project), _Runner(context, project, torch)
    if tree.origins.edited:
        context.log.warn(
            f"The tree of {project.name} has edits: {edits.listed(tree.origins.edited)}. "
            "They are compiled, but no wheel is kept until `relbot patch NAME` has saved them."
        )
    # Settled before the compile, so that a step that rewrites sources costs only a second checkout.
    if _run_steps(run, tree) and not tree.origins.edited and _is_in_doubt(run, tree):
        tree = _start_again(run, tree, _run_steps)[0]
    wheel = _compile(run, tree)
    return _start_again(run, tree, _run_all) if _is_in_doubt(run, tree) else (tree, wheel)


def _changed_sources(tree: TrackedTree) -> tuple[str, ...]:
    """Names what changed while the build ran. A person who saves the same in each attempt looks like it."""
    names = [*sorted(tree.changed_while_building | tree.touched), *sorted(edits.added_while_building(tree))]
    more = len(names) - _MOST_NAMED
    return (*names[:_MOST_NAMED], f"and {more:,} more") if more > 0 else tuple(names)


def _unexplained(run: "_Runner", tree: TrackedTree) -> set[str]:
    return edits.unexplained(run.context.work, tree, tree.changed_while_building)


def _is_in_doubt(run: "_Runner", tree: TrackedTree) -> bool:
    return bool(_unexplained(run, tree)) or tree.origins.needs_new_tree


def _start_again(
    run: "_Runner", tree: TrackedTree, stage: Callable[["_Runner", TrackedTree], _Result]
) -> tuple[TrackedTree, _Result]:
    """Repeat `stage` in a new tree. A build that rewrites its sources does so again, and alike."""
    context, project, unclear = run.context, run.project, _unexplained(run, tree)
    context.log.warn(
        f"{edits.listed(unclear) or 'A file'} changed while {project.name} was being built. "
        "It is built once more in a new tree, from the compiler cache."
    )
    first, tree = edits.as_built(tree, unclear), trees.replace(context, project)
    result = stage(run, tree)
    again = edits.as_built(tree, _unexplained(run, tree))
    if again - first or tree.origins.needs_new_tree:
        context.work.forget(f"{project.name}/tree")
        raise _edited_meanwhile(project)
    context.work.learn_changed_by_its_build(project.name, again)
    return tree, result


def _edited_meanwhile(project: ProjectPlan) -> BuildError:
    return BuildError(
        f"The tree of {project.name} was edited while it was being built.",
        "Leave it alone until the build has ended, and run the same command again.",
    )


def _run_all(run: "_Runner", tree: TrackedTree) -> wheels.Wheel:
    _run_steps(run, tree)
    return _compile(run, tree)


def _run_steps(run: "_Runner", tree: TrackedTree) -> bool:
    """Run hipify and the recipe's steps. Returns whether a step was still to do."""
    project, work, ran = run.project, run.context.work, False
    if hipifies(project):
        tree.hipify(partial(run, ["{python}", hipify.SCRIPT], quiet=True), work.scratch / project.name)
    for number, step in enumerate(project.recipe.steps):
        # Once only: writing a generated file again would have all that includes it compiled again.
        if not work.holds(f"{project.name}/step-{number}", "done"):
            edits.collect(tree)
            with tree.building():
                run(step, tree.root)
            work.record(f"{project.name}/step-{number}", "done")
            ran = True
    return ran


def _compile(run: "_Runner", tree: TrackedTree) -> wheels.Wheel:
    context, project, torch = run.context, run.project, run.torch
    folder, dist = context.folder(project), tree.root / ".git/relbot-dist"
    if context.lacks_version_file(project):
        context.log.say(
            f"This ROCm has no {build_files.VERSION_FILE}, so {project.name} is built with USE_ROCM=0"
        )

    def make_wheel() -> set[str]:
        edits.collect(tree)
        with tree.building():
            if host.WINDOWS and project.name == TORCH:
                windows.bundle_runtime(context.plain_env(project), tree.root)
            run(commands(project)[-1], folder, before=lambda: _clear_staging(folder, dist))
        return tree.touched

    if (touched := make_wheel()) and not tree.origins.edited:
        context.log.warn(
            f"{edits.listed(touched)} may have had other content while {project.name} was being built. "
            "What depends on it is built again."
        )
        if make_wheel() - touched:
            raise _edited_meanwhile(project)
    if tree.origins.edited:
        host.remove_tree(dist)
        raise BuildError(
            f"{project.name} compiles with the edits to {edits.listed(tree.origins.edited)}, "
            "but they are in no patch, so its wheel is refused.",
            "`relbot patch NAME` saves them, and the next build carries on. "
            "`relbot build --fresh` sets them aside, and builds without them.",
        )
    made = list(dist.glob("*.whl"))
    if len(made) != 1:
        raise BuildError(
            f"The build of {project.name} ended, but left {len(made) or 'no'} wheel{'s' if made else ''}.",
            "Look in the log for a step that died without failing, and try fewer --jobs.",
        )
    assert context.python
    return wheels.conform(
        wheels.read(made[0]), project, context.plan.key.python_tag, context.python.platform, torch
    )


def _clear_staging(folder: Path, dist: Path) -> None:
    """Delete setuptools' staging. It goes by file times, and would pack what a kill left half written."""
    for staged in [dist, *folder.glob("build/lib.*"), *folder.glob("build/bdist.*")]:
        host.remove_tree(staged)


@dataclass(frozen=True)
class _Runner:
    """Runs a project's commands in its environment, and records that for `relbot shell`."""

    context: BuildContext
    project: ProjectPlan
    torch: str | None

    def __call__(
        self,
        command: Sequence[str],
        cwd: Path,
        *,
        quiet: bool = False,
        before: Callable[[], None] = lambda: None,
    ) -> None:
        """After an out-of-memory kill, carry on with half the jobs."""
        context, name = self.context, self.project.name
        jobs = context.options.jobs or _safe_jobs(context, self.project)
        while True:
            before()
            if not quiet:
                context.log.say(f"Running with {jobs} job{'s' if jobs > 1 else ''}")
            if (outcome := self._attempt(command, cwd, jobs, quiet)).code == 0:
                return
            out_of_memory, first_error = _diagnose(context.log.path, outcome)
            if not out_of_memory:
                kind = MachineError if "No space left on device" in first_error + outcome.tail else BuildError
                raise kind(f"The build of {name} failed: {first_error}", _how_to_mend(context))
            if jobs == 1:
                raise MachineError(
                    f"The build of {name} ran out of memory with a single job: {first_error}",
                    "Add swap or memory. The same command then carries on.",
                )
            jobs //= 2
            context.work.record(f"{name}/jobs", str(jobs))
            context.log.warn(f"The build of {name} was short of memory; carrying on with fewer jobs.")

    def _attempt(self, command: Sequence[str], cwd: Path, jobs: int, quiet: bool) -> Outcome:
        context, project, rocm = self.context, self.project, self.context.tools.rocm
        env = context.env(project, jobs, self.torch)
        failed: list[str] = []

        def fill(words: Sequence[str]) -> tuple[str, ...]:
            return tuple(environment.fill(word, context.placeholders(project, jobs)) for word in words)

        def watch(line: str) -> None:
            if target := shell.failed_target(line):
                failed.append(target)
            if hipifies(project):
                _stop_if_cpu_only(line)

        last = LastBuild(
            key=context.plan.key,
            project=project.name,
            patches=tuple(patch.name for patch in project.recipe.patches),
            env=environment.to_record(env),
            folder=context.folder(project),
            command=fill(commands(project)[-1]),
            hipify=fill(["{python}", hipify.SCRIPT]) if hipifies(project) else (),
            repository=None if console.in_actions() else context.options.data.repository,
            sdk=context.work.recorded("sdk") if rocm and rocm.path.is_relative_to(context.work.sdk) else "",
            plan=context.plan,
        )
        last.save(context.work)
        program, *arguments = fill(command)
        outcome = context.log.run(
            [process.locate(program, env, cwd), *arguments],
            env,
            cwd,
            quiet=quiet,
            watch=watch,
            low_priority=context.options.low_priority,
        )
        if failed:
            with suppress(OSError):  # a full disk is the build's own error to report
                last.save(context.work, failed)
        return outcome


def _how_to_mend(context: BuildContext) -> str:
    command = command_line("shell", context.plan.key, None, "--work-dir", str(context.work.root))
    if console.in_actions():  # the job's own files are gone by the time that anybody reads this
        return f"On the runner, `{command}` opens the tree."
    return (
        f"`relbot explain {shlex.quote(str(context.log.path))}` looks for the cause, and "
        f"`{command}` opens the tree. The same command carries on."
    )


def _safe_jobs(context: BuildContext, project: ProjectPlan) -> int:
    """What fits now, but no more than an earlier run in this tree came down to."""
    earlier = context.work.recorded(f"{project.name}/jobs")
    jobs = limits.measure().jobs
    return min(jobs, int(earlier)) if earlier.isdecimal() else jobs


def _diagnose(log: Path, outcome: Outcome) -> tuple[bool, str]:
    with log.open("rb") as output:
        output.seek(outcome.start)
        explanation = explain(output)
    killed = outcome.code in (-_KILL, 128 + _KILL)
    last = outcome.tail.strip().rpartition("\n")[2] or f"exit code {outcome.code}"
    out_of_memory = killed or any(finding.id == "out-of-memory" for finding in explanation.findings)
    return out_of_memory, explanation.first_error or last


def _stop_if_cpu_only(line: str) -> None:
    """Stop a torch that found no ROCm. CMake says so in its first minute, the wheel hours later."""
    if "ROC" in line and re.search(signatures.load().cpu_only, line):
        raise venv.CpuOnlyError(
            f"torch's configuration found no ROCm, and would build for the CPU alone: {line.strip()}",
            "The lines above it in the log say which part of HIP was not found.",
        )


def _summary(cost: StepCost) -> str:
    compiles = cost.cache_hits + cost.cache_misses
    cached = f", {cost.cache_hits} of {compiles} compiles from the cache" if compiles else ""
    time = f"{cost.seconds:.0f} s" if cost.seconds < 600 else f"{cost.seconds / 60:.0f} min"
    return f"{time}, {cost.peak_memory / limits.GB:.1f} GB of memory at most{cached}"
