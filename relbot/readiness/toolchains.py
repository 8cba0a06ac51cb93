"""Targets that cannot become a release that works: a ROCm without the card's code, or no torch to build."""

from collections.abc import Callable, Iterator, Sequence

from relbot.config.targets import BuildTarget
from relbot.errors import RemoteError
from relbot.planning.matrix import MatrixRow
from relbot.readiness.findings import SetupFinding, Severity
from relbot.recipes.registry import Recipes
from relbot.rocm import routes

_UNBUILDABLE = "target-unsupported"


def examine(targets: Sequence[BuildTarget], recipes: Recipes) -> list[SetupFinding]:
    """What the recipes know, with no network. A runner's own ROCm may not be AMD's, so it gets a warning."""
    found = []
    for target in targets:
        if lacking := routes.named(target.route).shortfall(target, recipes):
            severity: Severity = "error" if lacking.stops_build == "certain" else "warning"
            found.append(SetupFinding("rocm-cannot-serve-gpu", lacking.cause, lacking.fix, severity))
    return list(dict.fromkeys(found))


def unsupported(plan_builds: Callable[[], Sequence[MatrixRow]]) -> Iterator[SetupFinding]:
    """What planning finds, which also reads upstream and AMD's indexes."""
    try:
        builds = [build for build in plan_builds() if build.choice.kind == "release"]
    except RemoteError as fault:
        yield SetupFinding(_UNBUILDABLE, f"Cannot plan the builds. {fault.message}", fault.remedy, "unknown")
        return
    for cause, problem in {build.fault.message: build.fault for build in builds if build.fault}.items():
        severity: Severity = "unknown" if isinstance(problem, RemoteError) else "error"
        yield SetupFinding(_UNBUILDABLE, cause, problem.remedy, severity)
    for reason in dict.fromkeys(build.reason for build in builds if build.state == "unsupported"):
        yield SetupFinding(_UNBUILDABLE, reason, "Change the target. `relbot plan` shows each of its builds.")
