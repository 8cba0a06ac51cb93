"""Finds and checks rocBLAS's kernel files, which Tensile generates. Every matrix product needs them.

For each GPU there is an index, which names tables, which name kernels in code objects. The `*_fallback`
tables have no GPU in their names, yet fit only the build of rocBLAS that made them.
"""

import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgpack

from relbot.inspection import code_objects
from relbot.inspection.findings import UnreadableError
from relbot.inspection.knowledge import knowledge

VARIABLE = "ROCBLAS_TENSILE_LIBPATH"
GPU_NAME = re.compile(r"gfx[0-9a-f]+")

FOLDER_PATTERNS = (
    "lib/rocblas/library",
    "lib64/rocblas/library",
    "lib/*-linux-gnu/rocblas/library",
    "lib/*-linux-gnu/rocblas/*/library",  # Debian: one for each version of rocBLAS
    "bin/rocblas/library",  # Windows
    "rocblas/lib/library",  # before ROCm 5.2
)
_TABLE = r"\.(?:dat|yaml)(?:\.\w+)?"
_SHARED_TABLE = re.compile(rf"TensileLibrary(\w*_fallback)?{_TABLE}")
_CODE_SUFFIXES = (".co", ".hsaco")
_MAX_TABLE = 1 << 28


def library_prefix(prefix: Path) -> Path:
    """Where a ROCm's maths libraries are: the pip SDK keeps them in a package beside its others."""
    if not prefix.name.startswith("_rocm_sdk_"):
        return prefix
    return next(iter(sorted(prefix.parent.glob("_rocm_sdk_libraries*"))), prefix)


def kernel_folder(prefix: Path) -> Path | None:
    """The folder in which this ROCm's rocBLAS looks unless VARIABLE names another."""
    for pattern in FOLDER_PATTERNS:
        if found := [folder for folder in library_prefix(prefix).glob(pattern) if folder.is_dir()]:
            return max(found, key=lambda folder: [int(n) for n in re.findall(r"\d+", folder.parent.name)])
    return None


def files_seen_by(folder: Path | None, gpu: str) -> list[Path]:
    """Every file in the place where rocBLAS looks for this GPU: a subfolder of its name wins."""
    if folder is None:
        return []
    place = folder / gpu if (folder / gpu).is_dir() else folder
    return sorted(path for path in place.glob("*") if path.is_file())


def kernel_files(folder: Path | None, gpu: str) -> list[Path]:
    """All that rocBLAS loads for `gpu`: its own files, and the fallback tables."""
    files = files_seen_by(folder, gpu)
    own = [path for path in files if gpu in GPU_NAME.findall(path.name)]
    return sorted(own + shared_tables(files)) if own else []


def shared_tables(files: Iterable[Path]) -> list[Path]:
    return [path for path in files if _SHARED_TABLE.fullmatch(path.name)]


def has_kernels(folder: Path | None, gpu: str) -> bool:
    """Whether the index that rocBLAS opens first is there. Code objects without it are never found."""
    return _index(kernel_files(folder, gpu), gpu) is not None


def check(folder: Path, gpu: str) -> None:
    """Reads every file for `gpu`. Raises UnreadableError for garbage, or a missing or another GPU's file.

    Fallback tables that do not fit are for `unusable_tables` to tell, since some GPUs need few of them.
    """
    files = kernel_files(folder, gpu)
    present = _kernels_in(files, gpu)
    if not any(path.suffix in _CODE_SUFFIXES for path in files):
        raise UnreadableError("there is no code object (.hsaco or .co) among them")
    for shared in shared_tables(files):
        _read_table(shared)
    for name, path in _tables(files, gpu).items():
        if is_fallback(name):
            continue
        if path is None:
            raise UnreadableError(f"the index names {name}.dat, which is missing")
        if not _kernels_named(path) <= present:
            raise UnreadableError(f"{path.name} names kernels that none of the code objects has")


def unusable_tables(folder: Path | None, gpu: str) -> list[str]:
    """The fallback tables that the GPU's index names, and that are missing or from another build."""
    files = kernel_files(folder, gpu)
    wanted = {name: path for name, path in _tables(files, gpu).items() if is_fallback(name)}
    present = _kernels_in((path for path in files if re.search(r"_fallback|^Kernels", path.name)), gpu)
    return [name for name, path in wanted.items() if path is None or not _kernels_named(path) <= present]


def relies_on_fallback(folder: Path | None, gpu: str) -> bool:
    """Whether the GPU has no tuned tables, so that every product goes through the fallback tables."""
    return all(map(is_fallback, _tables(kernel_files(folder, gpu), gpu)))


def is_fallback(table: str) -> bool:
    return table.endswith("_fallback")


def _index(files: Iterable[Path], gpu: str) -> Path | None:
    by_name = {path.name.partition(".")[0]: path for path in files if re.search(f"{_TABLE}$", path.name)}
    names = (f"TensileLibrary_lazy_{gpu}", f"TensileLibrary_{gpu}", "TensileLibrary")  # in rocBLAS's order
    return next(filter(None, map(by_name.get, names)), None)


def _tables(files: list[Path], gpu: str) -> dict[str, Path | None]:
    """The tables that the index names, each with its file if that is there."""
    index = _index(files, gpu)
    by_name = {path.name.partition(".")[0]: path for path in files if path.suffix not in _CODE_SUFFIXES}
    return {name: by_name.get(name) for name in sorted(_placeholders(_read_table(index)))} if index else {}


def _placeholders(index: object) -> Iterator[str]:
    pending = [index]
    while pending:
        node = pending.pop()
        if isinstance(node, dict) and node.get("type") == "Placeholder":
            yield str(node.get("value"))
        elif isinstance(node, dict | list):
            pending += node.values() if isinstance(node, dict) else node


def _kernels_named(table: Path) -> set[str]:
    solutions = [entry for entry in _read_table(table)["solutions"] if isinstance(entry, dict)]
    return {str(entry.get("kernelName") or entry.get("name")) for entry in solutions}


def _read_table(path: Path) -> dict[str, Any]:
    table: Any
    if ".yaml" in path.suffixes:  # a rare form, and tens of megabytes of it would take minutes to parse
        with path.open("rb") as file:
            table = {"solutions": []} if re.search(rb"(?m)^(solutions|library):", file.read(4096)) else None
    else:
        try:
            content = path.read_bytes()
            content = (
                zlib.decompressobj().decompress(content, _MAX_TABLE) if path.suffix == ".zlib" else content
            )
            table = msgpack.unpackb(content, strict_map_key=False)
        except (msgpack.UnpackException, TypeError, ValueError, zlib.error):
            table = None
    if not (isinstance(table, dict) and isinstance(table.get("solutions"), list)):
        raise UnreadableError(f"{path.name} is not one of Tensile's tables")
    return table


def _kernels_in(files: Iterable[Path], gpu: str) -> set[str]:
    kernels: set[str] = set()
    for path in files:
        if path.suffix not in _CODE_SUFFIXES:
            continue
        try:
            code = code_objects.read(path.read_bytes())
        except UnreadableError as problem:
            raise UnreadableError(f"{path.name} cannot be loaded: {problem}") from None
        if code.targets and knowledge().targets_for(gpu).isdisjoint(code.targets):
            raise UnreadableError(f"{path.name} holds code for {', '.join(sorted(code.targets))}")
        kernels |= code.kernels
    return kernels
