"""Tells rocBLAS where this package's kernels are, without hiding ROCm's own from any other GPU.

This file is the `__init__.py` of the kernels wheel. It runs whenever Python starts, so it imports little.
"""

# Importing pathlib would slow every start.
# ruff: noqa: PTH100, PTH103, PTH104, PTH106, PTH108, PTH111, PTH112, PTH116, PTH117, PTH118, PTH120
# ruff: noqa: PTH208, PTH211

import os
import zlib

_PACKAGE = os.path.dirname(os.path.abspath(__file__))
_LIBRARY = os.path.join(_PACKAGE, "library")


def folder(series: str) -> str:
    """The value for ROCBLAS_TENSILE_LIBPATH, on a machine with a ROCm of this series."""
    if chosen := os.environ.get("ROCBLAS_TENSILE_LIBPATH"):
        return chosen
    try:
        system = _system_folder(series)
        return _shared_with(system) if system else _LIBRARY
    except OSError:  # no cache to write to, or no right to make links: this release's GPUs still work
        return _LIBRARY


def _system_folder(series: str) -> "str | None":
    """The kernel folder of the rocBLAS that torch will load."""
    site = os.path.dirname(_PACKAGE)
    side_by_side = [f"/opt/{name}/lib" for name in _names("/opt") if f"{name}.".startswith(f"rocm-{series}.")]
    for libraries in (
        f"{site}/relbot_rocm_runtime/lib",
        f"{site}/_rocm_sdk_libraries/lib",
        *filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)),
        *([f"{os.environ['ROCM_PATH']}/lib"] if os.environ.get("ROCM_PATH") else []),
        *side_by_side,
        *("/opt/rocm/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64"),
    ):
        for version in ("", *_names(f"{libraries}/rocblas")):  # Debian has a folder for each version
            if os.path.isdir(found := os.path.join(libraries, "rocblas", version, "library")):
                return os.path.abspath(found)
    return None


def _shared_with(system: str) -> str:
    """A folder in the user's cache with one link for each GPU, since rocBLAS prefers such a subfolder.

    Its name follows both paths and their contents, so a moved environment or a new ROCm gets a new one.
    """
    state = f"{_LIBRARY} {_names(_LIBRARY)} {system} {os.stat(system).st_mtime_ns}"
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if not os.path.isabs(cache):
        return _LIBRARY
    shared = os.path.join(cache, "relbot-rocblas-kernels", f"{zlib.crc32(os.fsencode(state)):08x}")
    if os.path.isdir(shared):
        return shared
    links: dict[str, str] = {}
    for name in _names(system):
        if name.startswith(("TensileLibrary_lazy_gfx", "TensileLibrary_gfx")):
            links.setdefault(name.partition(".")[0].rpartition("_")[2], system)
        elif name.startswith("gfx"):
            links[name] = os.path.join(system, name)
    links.update({gpu: os.path.join(_LIBRARY, gpu) for gpu in _names(_LIBRARY)})
    partial = f"{shared}.{os.urandom(4).hex()}"
    os.makedirs(partial)
    try:
        for gpu, target in links.items():
            os.symlink(target, os.path.join(partial, gpu), target_is_directory=True)
        os.rename(partial, shared)
    except OSError:
        for name in _names(partial):
            os.unlink(os.path.join(partial, name))
        os.rmdir(partial)
    return shared if os.path.isdir(shared) else _LIBRARY  # another process may have been first


def _names(path: str) -> "list[str]":
    """Newest first, where the names are versions."""
    try:
        return sorted(os.listdir(path), key=lambda name: (len(name), name), reverse=True)
    except OSError:
        return []
