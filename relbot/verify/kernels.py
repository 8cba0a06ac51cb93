"""Makes the checks use exactly the rocBLAS kernels that the release will carry."""

import re
from pathlib import Path

from relbot.errors import CheckError
from relbot.machine import kernels
from relbot.machine.rocm import Rocm
from relbot.model.manifest import Manifest


def prepare(manifest: Manifest, dist: Path, rocm: Rocm | None, target: Path) -> dict[str, str]:
    """The variable that points rocBLAS at them; nothing if the build needs none."""
    planned = manifest.plan.kernels
    archive = next((artifact for artifact in manifest.artifacts if artifact.kind == "kernels"), None)
    if archive is None:
        if planned:
            raise CheckError(
                f"The plan needs rocBLAS kernels for {', '.join(planned.archs)}, but {dist} has no archive.",
                "Run `relbot build` again.",
            )
        return {}
    folder = kernels.assemble(dist / archive.name, kernels.kernel_folder(rocm.path) if rocm else None, target)
    for arch in planned.archs if planned else manifest.plan.key.gpus:
        # The runner's own files for this GPU would make up for what the archive lacks.
        for path in list(folder.iterdir()):
            if path.is_symlink() and arch in re.findall(r"gfx[0-9a-f]+", path.name):
                path.unlink()
        if not kernels.has_kernels(folder, arch):
            raise CheckError(
                f"{archive.name} has no rocBLAS kernels for {arch}.",
                (planned and planned.where_to_get) or f"It must hold TensileLibrary_lazy_{arch}.dat.",
            )
    return {kernels.VARIABLE: str(folder)}
