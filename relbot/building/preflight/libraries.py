"""Checks that the build's ROCm has code for the plan's GPUs, in the libraries that torch calls."""

from pathlib import Path

from relbot.building.context import BuildContext
from relbot.building.kernels import require_usable
from relbot.errors import BuildError
from relbot.model.runtime import LibraryGap
from relbot.rocm import gaps, kernels


def check(context: BuildContext, attached_kernels: Path | None) -> tuple[LibraryGap, ...]:
    """Returns the gaps that the release must state, and warns of each. Raises for those that rule it out."""
    rocm, toolchain = context.tools.rocm, context.plan.toolchain
    if rocm is None:
        return ()
    found = gaps.find(rocm.path, context.plan.key.gpus, attached_kernels)
    where = f"ROCm {rocm.version} in {rocm.path}"
    if fatal := [gap for gap in found if gaps.is_fatal(gap)]:
        otherwise = (
            "" if toolchain.ships_rocm else " Or name an archive of kernels with the target's 'kernels'."
        )
        raise _refusal(f"{where} cannot serve {_gpus(fatal)}.", found, fatal[0].gpu, otherwise)
    serious = [gap for gap in found if not gaps.is_minor(gap)]
    if serious and toolchain.ships_rocm:
        otherwise = " Or set 'runtime: system' to publish with these operations stated as missing."
        message = f"{where} is not complete for {_gpus(serious)}, so it cannot be the wheels' runtime."
        raise _refusal(message, found, serious[0].gpu, "" if toolchain.kind == "pip" else otherwise)
    if toolchain.runtime == "wheel" and (own := kernels.kernel_folder(rocm.path)):
        for gpu in context.plan.key.gpus:
            if not kernels.has_kernels(attached_kernels, gpu):
                require_usable(own, gpu, str(own))
    for gap in found:
        context.log.warn(f"[{gaps.FINDING}] {gaps.describe(gap)} The release will say so.")
    return found


def _gpus(found: list[LibraryGap]) -> str:
    return " and ".join(dict.fromkeys(gap.gpu for gap in found))


def _refusal(message: str, found: tuple[LibraryGap, ...], gpu: str, otherwise: str) -> BuildError:
    listing = [f"- {gaps.describe(gap)}" for gap in found]
    return BuildError(
        "\n".join([f"[{gaps.FINDING}] {message}", *listing]),
        f"Use a ROCm that has the card. {gaps.way_out(gpu)}{otherwise}",
    )
