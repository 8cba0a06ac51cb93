"""The checks, and how far the GPU may differ from the CPU. Recipes name known failures by these ids."""

from dataclasses import dataclass
from typing import Literal

from relbot.inspection import coverage
from relbot.model.manifest import CheckResult
from relbot.model.names import AUDIO, TORCH, VISION

# The largest difference from the CPU's double precision, as a share of the largest value.
# Each is about 13 times the worst error measured on a healthy GPU (docs/checks.md).
TOLERANCES = {"fp32": 2e-4, "fp16": 1e-2, "exact": 0.0}


@dataclass(frozen=True)
class Check:
    id: str
    title: str
    on_gpu: bool = False
    project: str = TORCH
    rocm_only: bool = False

    def result(self, outcome: Literal["passed", "failed", "untested"], detail: str = "") -> CheckResult:
        return CheckResult(id=self.id, title=self.title, on_gpu=self.on_gpu, outcome=outcome, detail=detail)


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
    Check("reductions", "Reductions", on_gpu=True),
    Check("convolution", "Convolution", on_gpu=True),
    Check("layernorm", "LayerNorm", on_gpu=True),
    Check("batchnorm-backward", "BatchNorm backward", on_gpu=True),
    Check("attention", "Attention", on_gpu=True),
    Check("nonzero", "nonzero", on_gpu=True),
    Check("unique", "unique", on_gpu=True),
    Check("rnn", "LSTM and GRU", on_gpu=True),
    Check("training", "Training step", on_gpu=True),
    Check("nms", "torchvision's NMS", on_gpu=True, project=VISION),
)
CHECKS = (IMPORT, *HOST_CHECKS, *GPU_CHECKS)
# Listed only when it fails, and no recipe can excuse it.
GPU_USABLE = Check("gpu", "GPU available to torch", on_gpu=True)
# Listed only when the inspection finds it and the recipe excuses it.
PARTIAL_COVERAGE = Check(coverage.PARTIAL, "GPU code for every source file")
EXCUSABLE = frozenset(check.id for check in (*CHECKS, PARTIAL_COVERAGE))
