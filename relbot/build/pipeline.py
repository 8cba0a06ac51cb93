"""A plan in, wheels and a manifest out."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from relbot import __version__, disk, process, text
from relbot.build import (
    environment,
    kernels,
    output,
    preflight,
    project,
    pruning,
    reaper,
    shelf,
    toolchain,
    wheels,
)
from relbot.build.cache import compiler_command
from relbot.build.costs import Meter
from relbot.build.options import BuildOptions
from relbot.build.workdir import WorkDir
from relbot.build.workshop import Workshop
from relbot.errors import RelbotError, UsageError
from relbot.model.manifest import Artifact, Manifest, StepCost, ToolchainSeen
from relbot.model.names import MANIFEST_FILE, TORCH
from relbot.model.plan import Plan, ProjectPlan

_Made = tuple[wheels.Wheel, StepCost | None]


def build(plan: Plan, options: BuildOptions) -> Manifest:
    work = WorkDir(options.work_dir.expanduser().resolve())
    options = replace(options, out=options.out.resolve(), work_dir=work.root)
    if any(options.out.is_relative_to(folder) for folder in work.owned):
        raise UsageError(f"{options.out} is inside a folder that relbot replaces.", "Choose another --out.")
    with work.locked(), reaper.watching(work.identity) as mark:
        log = output.start(options.out, work)
        log.say(f"Building {plan.tag} in {work.root}")
        if options.fresh:
            for part in plan.projects:
                work.discard_tree(part.name)
            work.forget("venv")
        meter = Meter("preflight")
        with output.step("preflight", log, plan), meter.running():
            base = environment.inherited() | {reaper.VARIABLE: mark}
            cleared = preflight.run(plan, options, work, log, base)
        shop = cleared.shop
        with ExitStack() as running:
            if shop.cache and shop.cache.has_server:
                with output.step("start the compiler cache", log, plan):
                    running.enter_context(shop.cache.serving(base))
            made, failed_extras = _build_all(cleared)
        with output.step("write the manifest", log, plan):
            manifest = _finish(cleared, made, failed_extras, meter.cost)
        pruning.prune(work, log, options.disk_limit_gb)
        return manifest


def _build_all(cleared: preflight.Cleared) -> tuple[dict[str, _Made], dict[str, str]]:
    shop = cleared.shop
    made: dict[str, _Made] = {}
    failed_extras = {}
    for part in shop.plan.projects:
        torch = made[TORCH][0] if made else None
        if not part.extra:
            with output.step(f"build {part.name}", shop.log, shop.plan):
                made[part.name] = _wheel_of(shop, part, torch, cleared.obtained.get(part.name))
            continue
        try:
            hours = shop.options.extra_hours
            overdue = f"The build of {part.name} did not end within {hours:g} hours."
            with shop.log.section(f"Build {part.name}"), process.time_limit(hours * 3600, overdue):
                made[part.name] = _wheel_of(shop, part, torch, preflight.obtain(shop, part))
        except Exception as problem:  # of whatever kind: the main wheels go out regardless
            reason = problem.message if isinstance(problem, RelbotError) else str(problem)
            shop.log.warn(f"{part.name} is left out of this release. {reason}")
            failed_extras[part.name] = text.shorten(output.without_paths(reason, shop.work.root), 500)
    return made, failed_extras


def _wheel_of(shop: Workshop, part: ProjectPlan, torch: wheels.Wheel | None, obtained: Path | None) -> _Made:
    if obtained:
        shop.log.say(f"Using {obtained.name}, which is {'given' if part.given else 'already published'}")
        return wheels.read(obtained), None
    if finished := shelf.finished(shop.work, shop.keys[part.name]):
        shop.log.say(f"Using {finished[0].name}, which an earlier run finished")
    path, cost = finished or project.build(shop, part, torch)
    return wheels.read(path), cost


def _finish(
    cleared: preflight.Cleared, made: dict[str, _Made], failed_extras: dict[str, str], first: StepCost
) -> Manifest:
    shop, plan = cleared.shop, cleared.shop.plan
    artifacts = []
    for name, (wheel, _) in made.items():
        if not plan.project(name).given:
            output.deliver(wheel.path, shop.options.out)
            artifacts.append(wheel.artifact(name))
    if cleared.kernel_files:
        archive = kernels.pack(cleared.kernel_files, shop.work.scratch / f"rocblas-{plan.key.label}.tar.gz")
        output.deliver(archive, shop.options.out)
        size, sha256 = archive.stat().st_size, disk.sha256(archive)
        artifacts.append(Artifact(name=archive.name, kind="kernels", size=size, sha256=sha256))
    manifest = Manifest(
        plan=plan,
        relbot=__version__,
        built_at=datetime.now(UTC).replace(microsecond=0),
        artifacts=tuple(artifacts),
        toolchain=_toolchain_seen(shop),
        steps=(first, *(cost for _, cost in made.values() if cost)),
        failed_extras=failed_extras,
    )
    manifest.save(shop.options.out / MANIFEST_FILE)
    return manifest


def _toolchain_seen(shop: Workshop) -> ToolchainSeen:
    env = shop.plain_env(shop.plan.project(TORCH))
    commands = {"cc": compiler_command(env, "CC"), "c++": compiler_command(env, "CXX")}
    programs = {name: shutil.which(name, path=env["PATH"]) for name in ("cmake", "ninja")}
    programs["hip-clang"] = str(toolchain.hip_clang(env) or "")
    if shop.cache:
        programs[shop.cache.name] = str(shop.cache.program)
    commands |= {name: [program] for name, program in programs.items() if program}
    rocm = shop.tools.rocm
    return ToolchainSeen(
        system=toolchain.system_name(),
        python=shop.python.version if shop.python else "",
        rocm=rocm.version if rocm else None,
        hip=rocm.hip if rocm else None,
        tools={name: toolchain.version_of(command, env) for name, command in commands.items() if command},
    )
