"""Works out which GPUs a process sees, and in which order."""

from collections.abc import Iterable, Mapping, Sequence

from relbot.machine.gpus import Gpu

ROCR_DEVICES, HIP_DEVICES, CUDA_DEVICES = DEVICE_VARIABLES = tuple(
    f"{layer}_VISIBLE_DEVICES" for layer in ("ROCR", "HIP", "CUDA")
)


def visible(gpus: Sequence[Gpu], env: Mapping[str, str]) -> list[Gpu]:
    """Returns the GPUs that these variables leave.

    The HSA runtime picks first, and HIP counts among those.
    """
    chosen = _pick(gpus, env.get(ROCR_DEVICES))
    return _pick(chosen, env.get(HIP_DEVICES, env.get(CUDA_DEVICES)))


def command_to_show_only(gpus: Iterable[Gpu], env: Mapping[str, str]) -> str:
    stale = [name for name in (HIP_DEVICES, CUDA_DEVICES) if name in env]
    unset = f"unset {' '.join(stale)}; " if stale else ""
    return f"{unset}export {ROCR_DEVICES}={','.join(str(gpu.index) for gpu in gpus)}"


def _pick(offered: Sequence[Gpu], wanted: str | None) -> list[Gpu]:
    """Applies one variable. Like the runtimes, it stops at the first entry that names no GPU."""
    if wanted is None:
        return list(offered)
    names = {str(position): gpu for position, gpu in enumerate(offered)}
    names |= {gpu.uuid.lower(): gpu for gpu in offered if gpu.uuid}
    picked = []
    for entry in wanted.lower().split(","):
        if entry.strip() not in names:
            break
        picked.append(names[entry.strip()])
    return picked
