"""The rocBLAS kernels that go out with the wheels: from an archive, or collected from the runner."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from relbot import disk, host, net
from relbot.errors import BuildError
from relbot.inspection.findings import UnreadableError
from relbot.machine.rocm import Rocm
from relbot.model.packages import Package
from relbot.model.recipe import Download, Kernels
from relbot.rocm import gaps, kernel_archive, kernel_wheel, kernels
from relbot.rocm.route import BuildMachine

_NAME_IT = "Name an archive in the target, as 'kernels: {url: ..., sha256: ...}'"
_ONE_BUILD = "Take from one build of rocBLAS the files with {} in their names, and every *_fallback.dat."
_LICENCES = ("share/doc/rocblas/LICENSE*", "share/doc/librocblas[0-9]*/copyright")


def collect(machine: BuildMachine, rocm: Rocm, wanted: Kernels | None) -> Path | None:
    """Copies and checks the wanted kernels, into a folder with a subfolder for each GPU.

    The archive's files win over the runner's.
    """
    if wanted is None:
        return None
    own, gpus = kernels.kernel_folder(rocm.path), wanted.archs
    target = machine.work.scratch / "kernels"
    host.remove_tree(target)
    unpacked = _unpack(machine, wanted.archive) if wanted.archive else None
    named = Path(os.environ[kernels.VARIABLE]) if os.environ.get(kernels.VARIABLE) else None
    sources = {
        gpu: next((folder for folder in (unpacked, named, own) if kernels.has_kernels(folder, gpu)), None)
        for gpu in gpus
    }
    if missing := [gpu for gpu, source in sources.items() if source is None]:
        where = f"Neither {wanted.archive.name} nor this ROCm has" if wanted.archive else "This ROCm has no"
        raise BuildError(
            f"{where} rocBLAS kernels for {' and '.join(missing)}; the first matmul would abort.",
            f"Use a ROCm that has the card. {gaps.way_out(missing[0])}\n"
            f"Or keep this one. {_NAME_IT}. {wanted.where_to_get}".strip(),
        )
    for gpu, source in sources.items():
        if unpacked and wanted.archive and source == unpacked:
            kernel_archive.copy_for(gpu, unpacked, own, target / gpu)
            require_usable(target, gpu, wanted.archive.name)
        else:
            (target / gpu).mkdir(parents=True)
            for path in kernels.kernel_files(source, gpu):
                shutil.copyfile(path, target / gpu / path.name)
            require_usable(target, gpu, str(source))
    return target


def require_usable(folder: Path, gpu: str, origin: str) -> None:
    """Refuses kernel files that are garbage, or with which no matrix product would run."""
    try:
        kernels.check(folder, gpu)
        if kernels.unusable_tables(folder, gpu) and kernels.relies_on_fallback(folder, gpu):
            raise UnreadableError("their *_fallback.dat tables are missing, or belong to another build")
    except UnreadableError as problem:
        raise BuildError(
            f"The rocBLAS kernels for {gpu} in {origin} cannot be used: {problem}.", _ONE_BUILD.format(gpu)
        ) from None


def package(machine: BuildMachine, rocm: Rocm, by_gpu: Path) -> tuple[Package, Path]:
    """Makes the wheel of what `collect` returned."""
    found = [path for pattern in _LICENCES for path in sorted(rocm.path.glob(pattern))]
    licences = {f"rocblas/{path.name}": path for path in found}
    wheel = kernel_wheel.create(machine.plan, by_gpu, machine.work.scratch, licences)
    return Package.of(wheel, "kernels"), wheel


def _unpack(machine: BuildMachine, archive: Download) -> Path:
    url = archive.url
    if not urlsplit(url).scheme:
        url = disk.inside(machine.repository, url).absolute().as_uri()
    saved = net.download(url, machine.work.downloads / archive.sha256[:24] / archive.name, archive.sha256)
    saved.parent.touch()  # for pruning, which goes by age
    folder = machine.work.scratch / "kernel-archive"
    host.remove_tree(folder)
    kernel_archive.unpack(saved, folder)
    return folder
