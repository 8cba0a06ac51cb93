"""The runtime wheel of a build with `runtime: wheel`: packed here, or published already."""

import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from relbot import host, process
from relbot.building.context import BuildContext
from relbot.building.toolchain import discovery
from relbot.errors import BuildError
from relbot.machine.rocm import Rocm, library_folders
from relbot.model.manifest import StepCost
from relbot.model.recipe import Download
from relbot.model.runtime import MAX_FILE_BYTES, Package, Runtime, runtime_tag
from relbot.rocm.packing import runtime_wheel
from relbot.workfolder import wheel_cache
from relbot.workfolder.costs import Meter
from relbot.workfolder.layout import digest


@dataclass(frozen=True)
class PackedRuntime:
    runtime: Runtime
    wheel: Path
    cost: StepCost | None = None  # of packing it

    @property
    def package(self) -> Package:
        return self.runtime.packages[0]

    @property
    def libraries(self) -> frozenset[str]:
        with zipfile.ZipFile(self.wheel) as archive:
            paths = map(PurePosixPath, archive.namelist())
            return frozenset(
                path.name for path in paths if path.parent.parts == (runtime_wheel.PACKAGE, "lib")
            )


def obtain(context: BuildContext, rocm: Rocm) -> PackedRuntime:
    if reused := context.plan.reused_runtime:
        download = Download.model_validate(reused.packages[0].to_data())
        return PackedRuntime(
            reused, wheel_cache.published(context.work, download, context.options.fetch_private)
        )
    if host.WINDOWS:
        raise BuildError("relbot packs no runtime wheel on Windows.", "Set 'toolchain: pip' for this target.")
    wheel, cost = _packed(context, rocm)
    package = Package.of(wheel)
    if package.size > MAX_FILE_BYTES:
        raise BuildError(
            f"The runtime wheel has {package.size / 1e9:.2f} GB, and GitHub takes no file over 2 GiB.",
            "Give each GPU a target of its own, or use 'toolchain: pip' or 'runtime: system'.",
        )
    tag = runtime_tag(rocm.version, context.plan.key.gpus, [package])
    return PackedRuntime(Runtime(kind="wheel", rocm=rocm.version, packages=(package,), tag=tag), wheel, cost)


def loader_env(context: BuildContext) -> dict[str, str]:
    """An environment in which the loader finds all that the build linked to."""
    rocm = context.tools.rocm
    return process.prepend_paths(
        context.tools.env, "LD_LIBRARY_PATH", library_folders(rocm.path) if rocm else []
    )


def _packed(context: BuildContext, rocm: Rocm) -> tuple[Path, StepCost]:
    contents = runtime_wheel.select(rocm, context.plan.key.gpus, loader_env(context))
    system = discovery.system_name()
    key = digest(contents.stamp, system)
    if finished := wheel_cache.finished(context.work, key):
        finished[0].parent.touch()  # in use, so not to be pruned
        return finished
    context.log.say(f"Packing ROCm {rocm.version} for {' and '.join(contents.gpus)}")
    folder, meter = context.work.scratch / "runtime", Meter("runtime")
    try:
        with meter.running():
            wheel = runtime_wheel.pack(contents, system, folder, context.log.say)
        return wheel_cache.keep(context.work, key, wheel, meter.cost), meter.cost
    finally:
        host.remove_tree(folder)
