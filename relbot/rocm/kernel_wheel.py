"""Makes `relbot-rocblas-kernels`, the wheel that gives rocBLAS a release's kernel files with no `export`."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from relbot import disk, wheelfile
from relbot.model.names import TORCH
from relbot.model.packages import KERNELS_PROJECT
from relbot.model.plan import Plan
from relbot.rocm import kernels

PACKAGE = KERNELS_PROJECT.replace("-", "_")
# pip never removes a package that a newer release no longer lists, so a leftover must switch itself off.
_SOURCE = '''\
"""Sets variables for one build of torch when Python starts. A value that you set yourself wins."""

import os

_HERE = os.path.dirname(os.path.abspath(__file__))
_TORCHES = [name for name in os.listdir(_HERE) if name.startswith("torch-") and name.endswith(".dist-info")]

if not _TORCHES or {dist_info!a} in _TORCHES:
    os.environ.setdefault({variable!a}, __import__({package!a}).folder({rocm!a}))
'''


def create(plan: Plan, by_gpu: Path, target_folder: Path, licences: Mapping[str, Path]) -> Path:
    """`by_gpu` has a subfolder of kernel files for each GPU."""
    dist_info = f"{wheelfile.stem_of(TORCH, plan.project(TORCH).version)}.dist-info"
    starter = _SOURCE.format(
        dist_info=dist_info, variable=kernels.VARIABLE, package=PACKAGE, rocm=plan.key.rocm
    )
    files: dict[str, wheelfile.Content] = {
        **{f"{PACKAGE}/library/{name}": path for name, path in wheelfile.files_in(by_gpu).items()},
        f"{PACKAGE}/__init__.py": Path(__file__).with_name("kernel_wheel_startup.py").read_bytes(),
        f"_{PACKAGE}.py": starter.encode(),
        f"_{PACKAGE}.pth": f"import _{PACKAGE}\n".encode(),
    }
    digest = hashlib.sha256()
    for name, content in sorted({**files, **licences}.items()):
        digest.update(
            name.encode() + (content if isinstance(content, bytes) else disk.sha256(content).encode())
        )
    gpus = sorted(path.name for path in by_gpu.iterdir())
    version = f"{plan.key.rocm}+{'.'.join(gpus)}.h{digest.hexdigest()[:12]}"
    summary = f"rocBLAS's kernels for {' and '.join(gpus)}"
    return wheelfile.create(target_folder, KERNELS_PROJECT, version, summary, files, licences=licences)
