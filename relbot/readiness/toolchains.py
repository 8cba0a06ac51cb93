"""Targets that cannot become a release that works: a ROCm without the card's code, or no torch to build."""

from collections.abc import Callable, Iterator, Sequence

from relbot.errors import RemoteError
from relbot.planning.matrix import MatrixRow
from relbot.planning.targets import BuildTarget
from relbot.planning.toolchains import known_shortfall
from relbot.readiness.findings import SetupFinding, Severity
from relbot.recipes.catalogue import Recipes

_UNBUILDABLE = "target-unsupported"


def examine(targets: Sequence[BuildTarget], catalogue: Recipes) -> list[SetupFinding]:
    """What the recipes know, with no network. A runner's own ROCm may not be AMD's, so it gets a warning."""
    found = [
        SetupFinding(
            "rocm-cannot-serve-gpu", *shortfall, "error" if target.settings.toolchain == "pip" else "warning"
        )
        for target in targets
        if (shortfall := known_shortfall(target, catalogue))
    ]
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
