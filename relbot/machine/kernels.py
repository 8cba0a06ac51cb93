"""rocBLAS's kernel files. Without those for its GPU, a right wheel still aborts on the first matmul."""

import gzip
import lzma
import re
import secrets
import shutil
import tarfile
import zlib
from pathlib import Path, PureWindowsPath

from relbot.errors import CheckError, UsageError

VARIABLE = "ROCBLAS_TENSILE_LIBPATH"
MAX_BYTES = 4 << 30
MAX_FILES = 20_000

_FOLDERS = (
    "lib/rocblas/library",
    "lib64/rocblas/library",
    "lib/*-linux-gnu/rocblas/library",
    "lib/*-linux-gnu/rocblas/*/library",  # Debian: one for each version of rocBLAS
    "bin/rocblas/library",  # Windows
    "rocblas/lib/library",  # before ROCm 5.2
)
_MARKER = ".relbot-kernels"  # tells a folder that `assemble` may replace
_REMEDY = "Use a .tar.gz of rocBLAS's kernel files (TensileLibrary*, Kernels.so*) and nothing else."
_UNREADABLE = (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile)


def kernel_folder(rocm_path: Path) -> Path | None:
    for pattern in _FOLDERS:
        if found := [folder for folder in rocm_path.glob(pattern) if folder.is_dir()]:
            return max(found, key=lambda folder: [int(n) for n in re.findall(r"\d+", folder.parent.name)])
    return None


def kernel_files(folder: Path | None, arch: str) -> list[Path]:
    """All that rocBLAS loads for `arch`: its own files, and the fallback tables that they refer to."""
    if folder is None:
        return []
    if (folder / arch).is_dir():
        folder = folder / arch
    files = sorted(path for path in folder.glob("*") if path.is_file())
    own = [path for path in files if arch in re.findall(r"gfx[0-9a-f]+", path.name)]
    shared = [path for path in files if re.fullmatch(r"TensileLibrary(\w*_fallback)?\.(dat|yaml)", path.name)]
    return sorted(own + shared) if own else []


def has_kernels(folder: Path | None, arch: str) -> bool:
    """Whether the index that rocBLAS opens first is there. Code objects without it are never found."""
    index = re.compile(rf"TensileLibrary(_(lazy_)?{re.escape(arch)})?\.(dat|yaml)(\.\w+)?")
    return any(index.fullmatch(path.name) for path in kernel_files(folder, arch))


def assemble(archive: Path, system_folder: Path | None, target: Path) -> Path:
    """Make `target` a folder for ROCBLAS_TENSILE_LIBPATH: the archive's files, then links to the system's.

    The variable replaces the system's folder, so without the links every other GPU would lose its kernels.
    """
    if target.exists() and not (target / _MARKER).exists() and (target.is_file() or any(target.iterdir())):
        raise UsageError(f"{target} exists, and relbot did not make it.", "Move it away.")
    staging = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    staging.mkdir(parents=True)
    try:
        _unpack(archive, staging)
        if system_folder:
            _link_the_rest(system_folder.absolute(), staging)
        (staging / _MARKER).touch()
        if target.exists():
            shutil.rmtree(target)
        staging.rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return target


def _unpack(archive: Path, folder: Path) -> None:
    """Only the last part of each name is kept: archives differ in their folders, and rocBLAS wants none."""
    size = 0
    links: dict[str, str] = {}
    try:
        with tarfile.open(archive) as tar:
            for count, member in enumerate(tar, 1):
                size += member.size
                if size > MAX_BYTES or count > MAX_FILES:
                    limit = f"{MAX_BYTES >> 30} GB or {MAX_FILES:,} files"
                    raise CheckError(f"{archive.name} unpacks to more than {limit}.", _REMEDY)
                if member.isdir():
                    continue
                name = _file_name(member.name, archive)
                if name in links or (folder / name).exists():
                    raise CheckError(f"{archive.name} holds {name} twice.", _REMEDY)
                if member.issym() or member.islnk():
                    links[name] = _file_name(member.linkname, archive)
                elif member.isfile() and (content := tar.extractfile(member)):
                    with (folder / name).open("wb") as file:
                        shutil.copyfileobj(content, file)
                else:
                    raise CheckError(f"{archive.name} holds '{member.name}', which is not a file.", _REMEDY)
    except _UNREADABLE:
        raise CheckError(f"{archive.name} is damaged, or not a tar archive.", _REMEDY) from None
    for name, original in links.items():
        if not (folder / original).is_file():
            raise CheckError(f"{archive.name} links {name} to a file that it does not hold.", _REMEDY)
        (folder / name).hardlink_to(folder / original)
    if not any(folder.iterdir()):
        raise CheckError(f"{archive.name} holds no files.", _REMEDY)


def _file_name(name: str, archive: Path) -> str:
    path = PureWindowsPath(name)  # splits at both kinds of slash
    if path.anchor or ".." in path.parts or not path.name or PureWindowsPath(path.name).anchor:
        raise CheckError(f"{archive.name} names '{name}', which leads outside its folder.", _REMEDY)
    return path.name


def _link_the_rest(system_folder: Path, folder: Path) -> None:
    for original in [*system_folder.glob("*"), *system_folder.glob("gfx*/*")]:
        link = folder / original.name
        if original.is_file() and original.name != _MARKER and not link.exists():
            try:
                link.symlink_to(original)
            except OSError:  # Windows lets few users make links
                shutil.copyfile(original, link)
