"""Gives the checks the kernel archive of a build that has no kernels wheel, as older relbots made them."""

from pathlib import Path

from relbot.errors import CheckError
from relbot.model.manifest import Manifest
from relbot.rocm import kernel_archive, kernels


def unpack(manifest: Manifest, dist: Path, target: Path) -> dict[str, str]:
    """Unpacks the archive into `target`, and returns the variable that points rocBLAS there."""
    planned = manifest.plan.kernels
    archive = next((artifact for artifact in manifest.artifacts if artifact.kind == "kernels"), None)
    if archive is None:
        if planned:
            raise CheckError(
                f"The plan needs rocBLAS kernels for {', '.join(planned.archs)}, but {dist} has no archive.",
                "Run `relbot build` again.",
            )
        return {}
    kernel_archive.unpack(dist / archive.name, target)  # alone: the runner's files would hide its faults
    for arch in planned.archs if planned else manifest.plan.key.gpus:
        if not kernels.has_kernels(target, arch):
            raise CheckError(
                f"{archive.name} has no rocBLAS kernels for {arch}.",
                (planned and planned.where_to_get) or f"It must hold TensileLibrary_lazy_{arch}.dat.",
            )
    return {kernels.VARIABLE: str(target)}
