"""Whether wheels hold code for the GPUs that they are labelled with, or asked about."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from relbot.inspection.findings import Binary, InspectedWheel, Problem, without_features
from relbot.inspection.knowledge import knowledge
from relbot.model.names import AUDIO

PARTIAL = "partial-gpu-code"

_LABELLED_GPU = re.compile(r"(?<![a-z0-9])gfx[0-9a-f]{3,4}(?![a-z0-9])")


def problems(
    wheel: InspectedWheel, asked: Sequence[str], together: Sequence[InspectedWheel]
) -> Iterator[Problem]:
    wanted = _wanted(wheel, asked)
    libraries = _deciding(wheel)
    if any(library.split for library in libraries):
        faults = _split_faults(wheel, wanted, together)
    elif any(library.archs for library in libraries):
        faults = _bundle_faults([library for library in libraries if library.bundles], wanted)
    else:
        faults = _absence_faults(wheel, wanted, asked, together)
    return (Problem(id_, f"{wheel.path.name}: {message}", wheel.path) for id_, message in faults)


def notes(wheel: InspectedWheel, asked: Sequence[str]) -> Iterator[str]:
    if wheel.split:
        yield f"{wheel.path.name} is one of AMD's split wheels: its GPU code comes in device wheels."
    deciding = _deciding(wheel)
    for arch in _wanted(wheel, asked):
        for binary in wheel.binaries:
            if binary.bundles and binary not in deciding and not _covered(binary, arch):
                yield f"{wheel.path.name}: {binary.path} has no code for {arch}."
        targets = {t for binary in deciding for t in binary.targets if without_features(t) == arch}
        if len(targets) == 1 and arch not in targets:
            yield f"{wheel.path.name}: its {arch} code needs the GPU to be in the mode {min(targets)}."


def _label(wheel: InspectedWheel) -> str:
    return (wheel.identity.version.local if wheel.identity else None) or ""


def _wanted(wheel: InspectedWheel, asked: Sequence[str]) -> list[str]:
    return sorted({*asked, *_LABELLED_GPU.findall(_label(wheel))})


def _deciding(wheel: InspectedWheel) -> Sequence[Binary]:
    """Returns the libraries whose code must cover the GPUs."""
    main = [binary for binary in wheel.binaries if knowledge().holds_kernels(wheel.project, binary.path)]
    own = [binary for binary in wheel.binaries if not knowledge().is_rocm(binary.name)]
    if wheel.project in knowledge().kernel_libraries or any(binary.bundles for binary in own):
        return main or own
    return wheel.binaries


def _covered(library: Binary, arch: str) -> int:
    """Counts the library's bundles that this GPU can run."""
    usable = knowledge().targets_for(arch)
    return sum(not usable.isdisjoint(map(without_features, bundle)) for bundle in library.bundles)


def _bundle_faults(libraries: Sequence[Binary], wanted: Sequence[str]) -> Iterator[tuple[str, str]]:
    held = ", ".join(sorted({arch for library in libraries for arch in library.archs}))
    for arch in wanted:
        if not any(_covered(library, arch) for library in libraries):
            remedy = f"Build it with {arch} in PYTORCH_ROCM_ARCH."
            yield "wrong-gpu", f"it has no code for {arch}, only for {held}. {remedy}"
            continue
        for library in libraries:
            if (covered := _covered(library, arch)) < len(library.bundles):
                yield (
                    PARTIAL,
                    f"only {covered} of the {len(library.bundles)} bundles in {library.path} have code for "
                    f"{arch}, so some operations will fail on it. Build it again in an empty build folder.",
                )


def _split_faults(
    wheel: InspectedWheel, wanted: Sequence[str], together: Sequence[InspectedWheel]
) -> Iterator[tuple[str, str]]:
    packages = {PurePosixPath(binary.path).parts[0] for binary in wheel.binaries if binary.split}
    packs = [pack for other in together for pack in other.kernel_packs.items()]
    supplied = {arch for path, arch in packs if PurePosixPath(path).parts[0] in packages}
    for arch in wanted:
        if arch not in supplied:
            yield (
                "split-wheel",
                f"it is one of AMD's split wheels, and holds no code for {arch} itself. "
                f"Inspect it together with amd-{wheel.project}-device-{arch}.",
            )


def _absence_faults(
    wheel: InspectedWheel, wanted: Sequence[str], asked: Sequence[str], together: Sequence[InspectedWheel]
) -> Iterator[tuple[str, str]]:
    gpus = f" for {', '.join(wanted)}" if wanted else ""
    if wheel.project in knowledge().kernel_libraries:
        if wanted or "rocm" in _label(wheel):
            yield (
                "no-gpu-code",
                f"it has no GPU code{gpus}. torch builds for the CPU alone when it does not find ROCm "
                "(ROCM_PATH), and torchvision does so without FORCE_CUDA=1.",
            )
    # Another project may need no GPU code. It is at fault only if nothing answers the question asked.
    elif wheel.project != AUDIO and not any(
        other.project in knowledge().kernel_libraries for other in together
    ):
        for arch in asked:
            if not any(knowledge().targets_for(arch).intersection(other.archs) for other in together):
                yield "wrong-gpu" if wheel.archs else "no-gpu-code", f"it has no GPU code for {arch}."
