"""Takes the miniature upstream through the production flow of `relbot run`, then through `pip install`."""

import shutil
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from relbot import console, host
from relbot.building.options import BuildOptions
from relbot.config import loading
from relbot.datafiles import DataFiles
from relbot.errors import BuildError, UsageError
from relbot.flow import run as run_flow
from relbot.model.manifest import Manifest
from relbot.model.names import MANIFEST_FILE
from relbot.recipes.registry import Recipes
from relbot.rehearsal.downloader import install_and_compute
from relbot.rehearsal.miniature import create_upstream
from relbot.rehearsal.target import RehearsalTarget, choose_target
from relbot.stores.folder import FolderStore


def rehearse(arch: str, store_folder: Path | None, out: Path | None, *, verbose: bool) -> str:
    """Rehearses in a scratch folder, and returns a sentence on what the installed wheels computed.

    The release stays in `store_folder`, and a copy of the build in `out`, where those are given.
    """
    recipes = Recipes(DataFiles())
    archs = _archs(arch, recipes)
    _check_machine()
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} is in use.", "Give --out a new or empty folder.")
    scratch = _scratch_folder()
    try:
        store = FolderStore.create(store_folder or scratch / "store", rehearsal=True)
        console.log(
            "This is a rehearsal. It builds a miniature that stands in for PyTorch, "
            "and its wheels can never reach a real release or index."
        )
        console.set_verbose(verbose)
        with nullcontext() if verbose or console.in_actions() else console.headings_only():
            manifest = _release(choose_target(archs, recipes, scratch), recipes, store, scratch)
            with console.section("Install as a downloader would"):
                index = store.site_url + manifest.plan.key.index_path
                computed = install_and_compute(index, manifest, Path(sys.executable), scratch)
        if out:
            _copy_build(store, manifest, out)
    finally:
        host.remove_tree(scratch)
    return computed


def _archs(name: str, bundled: Recipes) -> tuple[str, ...]:
    try:
        return bundled.archs([name])
    except UsageError:  # a maintainer's recipes may add a GPU
        return Recipes(loading.load().data).archs([name])


def _check_machine() -> None:
    tools = ("git", "gcc" if host.WINDOWS else "make")
    if lacking := [tool for tool in tools if not shutil.which(tool)]:
        packages = "Git for Windows and MinGW-w64" if host.WINDOWS else "git, make and a C compiler"
        raise BuildError(
            f"The rehearsal needs {' and '.join(lacking)}.", f"Install {packages}, and try again."
        )


def _scratch_folder() -> Path:
    """Makes a folder in the cache, since /tmp may forbid running programs.

    If the cache's path has a space, which hipcc cannot take, the folder goes into /tmp all the same.
    """
    cache = host.cache_folder().absolute()
    cache.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="rehearsal-", dir=None if " " in str(cache) else cache))


def _release(target: RehearsalTarget, recipes: Recipes, store: FolderStore, scratch: Path) -> Manifest:
    if target.why_no_gpu:
        console.warn(f"Rehearsing for cpu, with no GPU code: {target.why_no_gpu}.")
    upstream = create_upstream(scratch / "upstream", **({"rocm": target.rocm.version} if target.rocm else {}))
    config = upstream.write_repository(
        scratch / "repository", arch=",".join(target.archs), target=target.settings(recipes)
    )
    repository = loading.load(config)
    how = BuildOptions(out=scratch / "dist", work_dir=scratch / "work", data=repository.data)
    result = run_flow.run(repository, store, run_flow.RunOptions(how, retry=True))
    build = next(iter(result.builds), None)
    if result.exit_code or build is None or build.state != "published":
        raise BuildError(
            "The rehearsal did not get as far as a release.",
            "The lines above say why. With --store DIR, the log and the report are kept there.",
        )
    return Manifest.from_json(store.read_asset(str(build.tag), MANIFEST_FILE), MANIFEST_FILE)


def _copy_build(store: FolderStore, manifest: Manifest, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name in (*(file.name for file in manifest.local_files), MANIFEST_FILE):
        (out / name).write_bytes(store.read_asset(str(manifest.plan.tag), name))
