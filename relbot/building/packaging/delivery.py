"""Puts a build's files into the build folder, and describes them in its manifest."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from relbot import __version__, disk
from relbot.building import kernels, output
from relbot.building.context import BuildContext
from relbot.building.provisioning import Provisioned
from relbot.building.toolchain import discovery, sdk
from relbot.building.toolchain.compiler_cache import compiler_command
from relbot.building.wheels import Wheel
from relbot.model.manifest import Artifact, Manifest, StepCost, ToolchainSeen
from relbot.model.names import MANIFEST_FILE, TORCH
from relbot.model.runtime import Package
from relbot.startup import settings_wheel


@dataclass(frozen=True)
class BuiltWheel:
    """One project's wheel."""

    built: Wheel  # what later projects are built against
    finished: Wheel  # what is published
    cost: StepCost | None = None  # None for a wheel that was not built here


def deliver(
    provisioned: Provisioned,
    made: Mapping[str, BuiltWheel],
    failed_extras: dict[str, str],
    preflight: StepCost,
) -> Manifest:
    context, packed = provisioned.context, provisioned.runtime
    plan, out = context.plan, context.options.out
    wheels = {name: one.finished for name, one in made.items() if not plan.project(name).prebuilt}
    artifacts = [wheel.artifact(name) for name, wheel in wheels.items()]
    files = [wheel.path for wheel in wheels.values()]
    if packed and not packed.package.url:
        files.append(packed.wheel)
    runtime = packed.runtime if packed else None
    if plan.toolchain.kind == "pip" and plan.key.rocm:
        runtime, copied = sdk.published(plan, context.work, context.installer)
        files += copied
    support = [settings_wheel.create(plan, out)]
    if provisioned.kernels:
        archive, wheel = kernels.package(context, provisioned.kernels)
        support.append(Package.of(wheel))
        size, sha256 = archive.stat().st_size, disk.sha256(archive)
        artifacts.append(Artifact(name=archive.name, kind="kernels", size=size, sha256=sha256))
        files += [archive, wheel]
    for file in files:
        output.deliver(file, out)
    costs = [preflight, *(one.cost for one in made.values()), packed and packed.cost]
    manifest = Manifest(
        plan=plan,
        relbot=__version__,
        built_at=datetime.now(UTC).replace(microsecond=0),
        artifacts=tuple(artifacts),
        toolchain=_toolchain_seen(context),
        steps=tuple(cost for cost in costs if cost),
        failed_extras=failed_extras,
        runtime=runtime,
        support=tuple(filter(None, support)),
        library_gaps=provisioned.gaps,
    )
    manifest.save(out / MANIFEST_FILE)
    return manifest


def _toolchain_seen(context: BuildContext) -> ToolchainSeen:
    env = context.plain_env(context.plan.project(TORCH))
    commands = {"cc": compiler_command(env, "CC"), "c++": compiler_command(env, "CXX")}
    programs = {name: shutil.which(name, path=env["PATH"]) for name in ("cmake", "ninja")}
    programs["hip-clang"] = str(discovery.hip_clang(env) or "")
    if context.cache:
        programs[context.cache.name] = str(context.cache.program)
    commands |= {name: [program] for name, program in programs.items() if program}
    rocm = context.tools.rocm
    return ToolchainSeen(
        system=discovery.system_name(),
        python=context.python.version if context.python else "",
        rocm=rocm.version if rocm else None,
        hip=rocm.hip if rocm else None,
        tools={name: discovery.version_of(command, env) for name, command in commands.items() if command},
    )
