"""The rocBLAS kernels that go out with the wheels: from an archive, or collected from the runner."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from relbot import disk, host, net, wheelfile
from relbot.building.context import BuildContext
from relbot.errors import BuildError
from relbot.inspection.findings import UnreadableError
from relbot.model.recipe import Download
from relbot.rocm import gaps, kernel_archive, kernel_wheel, kernels

_NAME_IT = "Name an archive in the target, as 'kernels: {url: ..., sha256: ...}'"
_ONE_BUILD = "Take from one build of rocBLAS the files with {} in their names, and every *_fallback.dat."
_LICENCES = ("share/doc/rocblas/LICENSE*", "share/doc/librocblas[0-9]*/copyright")


def collect(context: BuildContext) -> Path | None:
    """Copies and checks the plan's kernels. Returns a folder with a subfolder for each GPU, if any needs one.

    The archive's files win over the runner's. A ROCm that ships with the wheels needs neither.
    """
    wanted, rocm = context.plan.kernels, context.tools.rocm
    if not (wanted and rocm):
        return None
    own = kernels.kernel_folder(rocm.path)
    gpus = [
        gpu
        for gpu in wanted.archs
        if not (context.plan.toolchain.ships_rocm and kernels.has_kernels(own, gpu))
    ]
    if not gpus:
        context.log.say(f"ROCm {rocm.version} has rocBLAS kernels for this GPU, so no others are attached.")
        return None
    target = context.work.scratch / "kernels"
    host.remove_tree(target)
    unpacked = _unpack(context, wanted.archive) if wanted.archive else None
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


def package(context: BuildContext, by_gpu: Path) -> tuple[Path, Path]:
    """Makes the archive and the wheel of what `collect` returned."""
    plan, scratch, rocm = context.plan, context.work.scratch, context.tools.rocm
    files = wheelfile.files_in(by_gpu)
    # Flat, as rocBLAS's own folder is, unless two GPUs have fallback tables from different builds.
    flat = {path.name: path for path in files.values()}
    if all(
        path == flat[path.name] or disk.sha256(path) == disk.sha256(flat[path.name])
        for path in files.values()
    ):
        files = flat
    found = [path for pattern in _LICENCES for path in sorted(rocm.path.glob(pattern))] if rocm else []
    return (
        kernel_archive.pack(files, scratch / f"rocblas-{plan.key.label}.tar.gz"),
        kernel_wheel.create(plan, by_gpu, scratch, {f"rocblas/{path.name}": path for path in found}),
    )


def _unpack(context: BuildContext, archive: Download) -> Path:
    url = archive.url
    if not urlsplit(url).scheme:
        url = disk.inside(context.options.data.repository or Path.cwd(), url).absolute().as_uri()
    saved = net.download(url, context.work.downloads / archive.sha256[:24] / archive.name, archive.sha256)
    saved.parent.touch()  # for pruning, which goes by age
    folder = context.work.scratch / "kernel-archive"
    host.remove_tree(folder)
    kernel_archive.unpack(saved, folder)
    return folder
