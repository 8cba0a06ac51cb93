"""Loads ROCm's libraries from its pip packages. torch calls `initialize` before it loads its own."""

import contextlib

_NEEDED = [
    "amd_comgr",
    "amdhip64",
    "hiprtc",
    "hipblas",
    "hipfft",
    "hiprand",
    "hipsparse",
    "hipsolver",
    "miopen",
]
# Which of these exist depends on the SDK's version, the GPU and the operating system.
# If torch is linked to one that is missing, its own import names it.
_WHERE_PRESENT = [
    "rocm_sysdeps_liblzma",
    "rocm-openblas",
    "amd_smi",
    "rocm_smi64",
    "rocprofiler-sdk",
    "rocprofiler-sdk-roctx",
    "roctracer64",
    "roctx64",
    "rocblas",
    "rocsolver",
    "hipblaslt",
    "hipsparselt",
    "hipdnn",
    "hipfile",
    "rccl",
]


def initialize():
    try:
        import rocm_sdk
    except ImportError as problem:
        raise ImportError(
            "This torch needs ROCm's pip packages, from AMD's index. "
            "Install it with the command in its release notes."
        ) from problem
    rocm_sdk.initialize_process(preload_shortnames=_NEEDED)
    for name in _WHERE_PRESENT:
        with contextlib.suppress(ModuleNotFoundError, FileNotFoundError):
            rocm_sdk.initialize_process(preload_shortnames=[name])
