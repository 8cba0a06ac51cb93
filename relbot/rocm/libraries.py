"""Refuses a ROCm whose libraries lack too much of the code for the plan's GPUs."""

from pathlib import Path

from relbot.errors import BuildError
from relbot.machine.rocm import Rocm
from relbot.model.plan import Plan
from relbot.model.runtime import LibraryGap
from relbot.rocm import gaps


def usable_gaps(plan: Plan, rocm: Rocm, kernels: Path | None, otherwise: str = "") -> tuple[LibraryGap, ...]:
    """Returns the gaps that the release must state. Raises if a GPU cannot even multiply matrices.

    `kernels` are those that go out with the wheels, and `otherwise` is the route's own way out.
    """
    found = gaps.find(rocm.path, plan.key.gpus, kernels)
    if fatal := [gap for gap in found if gaps.is_fatal(gap)]:
        raise _refusal(rocm, f"cannot serve {_gpus(fatal)}", found, fatal[0].gpu, otherwise)
    return found


def require_complete(rocm: Rocm, found: tuple[LibraryGap, ...], otherwise: str = "") -> None:
    """Raises unless all the gaps are minor, as they must be in a ROCm that is shipped."""
    if serious := [gap for gap in found if not gaps.is_minor(gap)]:
        fault = f"is not complete for {_gpus(serious)}, so it cannot be the wheels' runtime"
        raise _refusal(rocm, fault, found, serious[0].gpu, otherwise)


def _gpus(found: list[LibraryGap]) -> str:
    return " and ".join(dict.fromkeys(gap.gpu for gap in found))


def _refusal(rocm: Rocm, fault: str, found: tuple[LibraryGap, ...], gpu: str, otherwise: str) -> BuildError:
    listing = [f"- {gaps.describe(gap)}" for gap in found]
    return BuildError(
        "\n".join([f"[{gaps.FINDING}] ROCm {rocm.version} in {rocm.path} {fault}.", *listing]),
        f"Use a ROCm that has the card. {gaps.way_out(gpu)} {otherwise}".strip(),
    )
