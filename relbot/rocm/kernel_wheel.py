"""Makes `relbot-rocblas-kernels`, the wheel that gives rocBLAS a release's kernel files with no `export`."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from relbot import disk, wheelfile
from relbot.model.packages import KERNELS_PROJECT
from relbot.model.plan import Plan
from relbot.rocm import kernels
from relbot.startup.settings_wheel import startup_files

PACKAGE = KERNELS_PROJECT.replace("-", "_")


def create(plan: Plan, by_gpu: Path, target_folder: Path, licences: Mapping[str, Path]) -> Path:
    """`by_gpu` has a subfolder of kernel files for each GPU."""
    expression = f"__import__({PACKAGE!a}).folder({plan.key.rocm!a})"
    files: dict[str, wheelfile.Content] = {
        **{f"{PACKAGE}/library/{name}": path for name, path in wheelfile.files_in(by_gpu).items()},
        f"{PACKAGE}/__init__.py": Path(__file__).with_name("kernel_wheel_startup.py").read_bytes(),
        **startup_files(f"_{PACKAGE}", plan, {kernels.VARIABLE: expression}),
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
