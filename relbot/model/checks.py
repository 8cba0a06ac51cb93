"""Every check of `relbot verify` by id, and what may excuse its failure.

It lives among the stored formats because recipes, library gaps and manifests all name these ids.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from relbot.model.names import AUDIO, TORCH, VISION
from relbot.model.runtime import LibraryGap


@dataclass(frozen=True)
class Check:
    id: str
    title: str
    on_gpu: bool = False
    project: str = TORCH
    rocm_only: bool = False
    # The checks that it was split from or extends. A known failure of one of them covers it too.
    parents: tuple[str, ...] = ()
    # The ROCm libraries whose missing GPU code may excuse it. torch is of no use without the other checks.
    libraries: tuple[str, ...] = ()


_LAPACK_ON_GPU = ("rocBLAS", "rocSOLVER")
# These export rocPRIM's kernels as weak symbols, and so can replace torch's own copies.
_SHARE_SCAN_KERNELS = ("rocSOLVER", "rocSPARSE")

IMPORT = Check("import", "Imports")
HOST_CHECKS = (
    Check("hip-build", "HIP build", rocm_only=True),
    Check("architectures", "Compiled architectures", rocm_only=True),
    Check("lapack", "LAPACK"),
    Check("numpy", "NumPy 2"),
    Check("cpu-training", "Training step on the CPU"),
    Check("vision-ops", "torchvision's native operators", project=VISION),
    Check("audio-ops", "torchaudio's native operators", project=AUDIO),
    Check("image-decoding", "Image decoding", project=VISION),
)
GPU_CHECKS = (
    Check("matmul-fp32", "Matmul, FP32", on_gpu=True),
    Check("matmul-fp16", "Matmul, FP16", on_gpu=True),
    Check(
        "matrix-vector",
        "mv and dot",
        on_gpu=True,
        parents=("matmul-fp32", "matmul-fp16"),
        libraries=("rocBLAS",),
    ),
    Check("bf16", "BF16 arithmetic and matmul", on_gpu=True, libraries=("rocBLAS's set of fallback tables",)),
    Check("triangular-solve", "Triangular solves", on_gpu=True, libraries=("rocBLAS",)),
    Check("solve", "Solves, inverses and determinants", on_gpu=True, libraries=_LAPACK_ON_GPU),
    Check("factorisations", "QR, SVD and eigh", on_gpu=True, libraries=_LAPACK_ON_GPU),
    Check("cholesky", "Cholesky", on_gpu=True, libraries=_LAPACK_ON_GPU),
    Check("fft", "FFT", on_gpu=True),
    Check("random", "Random numbers", on_gpu=True),
    Check("compiled-kernel", "Kernels compiled at run time", on_gpu=True),
    Check("reductions", "Reductions", on_gpu=True),
    Check("large-reductions", "Reductions of millions of values", on_gpu=True, parents=("reductions",)),
    Check(
        "integer-scans",
        "Integer scans and sorting",
        on_gpu=True,
        parents=("reductions", "nonzero", "unique"),
        libraries=_SHARE_SCAN_KERNELS,
    ),
    Check("convolution", "Convolution", on_gpu=True),
    Check("convolution-rgb", "Convolution of 3 channels", on_gpu=True, parents=("convolution",)),
    Check("layernorm", "LayerNorm", on_gpu=True),
    Check("batchnorm-backward", "BatchNorm backward", on_gpu=True),
    Check("attention", "Attention", on_gpu=True),
    Check("attention-wide", "Attention with heads wider than 256", on_gpu=True, parents=("attention",)),
    Check("nonzero", "nonzero", on_gpu=True),
    Check("unique", "unique", on_gpu=True, libraries=_SHARE_SCAN_KERNELS),
    Check("rnn", "LSTM and GRU", on_gpu=True),
    Check("training", "Training step", on_gpu=True),
    Check("nms", "torchvision's NMS", on_gpu=True, project=VISION),
)
VULKAN_CHECKS = (
    Check("vulkan-transfer", "A tensor to Vulkan and back", on_gpu=True),
    Check("vulkan-add", "Addition on Vulkan", on_gpu=True),
    Check("vulkan-matmul", "Matmul on Vulkan", on_gpu=True),
    Check("vulkan-convolution", "Convolution on Vulkan", on_gpu=True),
)
CHECKS = (IMPORT, *HOST_CHECKS, *GPU_CHECKS)  # those of a ROCm build
# Listed only when the inspection finds it and the recipe excuses it.
PARTIAL_COVERAGE = Check("partial-gpu-code", "GPU code for every source file")
# Listed only when it fails.
GPU_USABLE = Check("gpu", "GPU available to torch", on_gpu=True)
# Listed only for a build that ships its ROCm.
SHIPPED_RUNTIME = Check("shipped-runtime", "No ROCm but the published one")

_BY_ID = {check.id: check for check in (*CHECKS, *VULKAN_CHECKS)}
EXCUSABLE = frozenset({*_BY_ID, PARTIAL_COVERAGE.id})  # what `known-failures` may name
NEVER_EXCUSED = frozenset({GPU_USABLE.id, SHIPPED_RUNTIME.id})


@dataclass(frozen=True)
class Excuse:
    """Why a failed check does not block the release."""

    reason: str  # plain text; `backticks` mark code
    gap: LibraryGap | None = None  # None: the recipe lists the failure


def needing(library: str) -> tuple[str, ...]:
    """The ids of the checks that a gap in this ROCm library may excuse."""
    return tuple(check.id for check in GPU_CHECKS if library in check.libraries)


def find_excuse(
    check_id: str, known_failures: Mapping[str, str], gaps: Iterable[LibraryGap], gpu: str | None
) -> Excuse | None:
    """What excuses an error of this check on `gpu`, if anything does. Nothing excuses wrong numbers.

    Gaps are the build machine's word, so one counts only for a check that is known to need its library.
    """
    if check_id in NEVER_EXCUSED:
        return None
    for gap in gaps:
        if gap.gpu == gpu and check_id in gap.checks and check_id in needing(gap.library):
            return Excuse(f"This ROCm's {gap.library} has no code for {gap.gpu}.", gap)
    parents = _BY_ID[check_id].parents if check_id in _BY_ID else ()
    return next(
        (Excuse(known_failures[name]) for name in (check_id, *parents) if name in known_failures), None
    )
