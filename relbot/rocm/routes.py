"""The table of ROCm's routes. A new source of ROCm is one module and one row here."""

from relbot.config.schema import CONTAINER
from relbot.errors import UsageError, suggest
from relbot.model.manifest import Manifest
from relbot.rocm.none import NoRocm
from relbot.rocm.packed import PackedRocm
from relbot.rocm.route import Route
from relbot.rocm.sdk.route import PipSdk
from relbot.rocm.system import SystemRocm

WITHOUT_ROCM = NoRocm()
ROUTES: list[Route] = [
    PipSdk(),
    SystemRocm(),
    PackedRocm(),
]


def named(name: str) -> Route:
    """The route that a plan or a target names."""
    for route in (*ROUTES, WITHOUT_ROCM):
        if route.name == name:
            return route
    raise UsageError(f"This relbot knows no route '{name}' for ROCm.", "Upgrade relbot, or plan again.")


def toolchains() -> list[str]:
    """The values of a target's `toolchain`."""
    return [*dict.fromkeys(route.toolchain for route in ROUTES), CONTAINER]


def chosen_by(toolchain: str | None, runtime: str | None) -> Route:
    """The route of a target's keys. With no `toolchain`, they mean the runner's own ROCm."""
    wanted = "system" if toolchain in (None, CONTAINER) else toolchain
    fitting = [route for route in ROUTES if route.toolchain == wanted]
    if not fitting:
        raise UsageError(f"there is no toolchain '{toolchain}'.", suggest(str(toolchain), toolchains()))
    return next((route for route in fitting if route.runtime == runtime), fitting[0])


def for_nightlies() -> Route:
    return next(route for route in ROUTES if route.has_nightlies)


def missing_packages(manifest: Manifest) -> list[str]:
    """What the plan calls for, and the manifest lists no package of."""
    plan, missing = manifest.plan, []
    route = named(plan.toolchain.route)
    if route.ships_rocm and not manifest.with_role("rocm"):
        missing.append("the planned runtime")
    if plan.kernels and not route.ships_rocm and not manifest.with_role("kernels"):
        missing.append(f"the wheel of rocBLAS kernels for {' and '.join(plan.kernels.archs)}")
    has_settings = plan.advice.runtime_env or plan.advice.reroutes or manifest.reroutes
    if has_settings and not manifest.with_role("settings"):
        missing.append("the wheel of run-time variables and reroutes")
    return missing
