"""`relbot rehearse`: the production flow of `relbot run` on the miniature upstream, then `pip install`."""

import argparse
import shutil
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from relbot import console, host
from relbot.building.options import BuildOptions
from relbot.commands import options
from relbot.config import loading
from relbot.datafiles import DataFiles
from relbot.errors import BuildError, UsageError
from relbot.flow import run as run_flow
from relbot.model.manifest import Manifest
from relbot.model.names import MANIFEST_FILE
from relbot.recipes.catalogue import Recipes
from relbot.rehearsal.downloader import install_and_compute
from relbot.rehearsal.miniature import create_upstream
from relbot.rehearsal.target import Target, choose_target
from relbot.stores.folder import FolderStore

DEFAULT_ARCH = "gfx906"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--arch", type=str.strip, help=f"default: {DEFAULT_ARCH}; cpu stands in where hipcc cannot target it"
    )
    parser.add_argument(
        "--store", type=options.optional_path, metavar="DIR", help="keep the release and the site here"
    )
    parser.add_argument(
        "--out",
        type=options.optional_path,
        metavar="DIR",
        help="copy the wheels and manifest here, for verify and publish",
    )
    parser.add_argument("--verbose", action="store_true", help="show every step, command and line of output")


def run(args: argparse.Namespace) -> None:
    started = time.monotonic()
    catalogue = Recipes(DataFiles())
    archs = _archs(args.arch or DEFAULT_ARCH, catalogue)
    _check_machine()
    if args.out and args.out.exists() and (not args.out.is_dir() or any(args.out.iterdir())):
        raise UsageError(f"{args.out} is in use.", "Give --out a new or empty folder.")
    scratch = _scratch_folder()
    try:
        store = FolderStore.create(args.store or scratch / "store", rehearsal=True)
        console.log(
            "This is a rehearsal. It builds a miniature that stands in for PyTorch, "
            "and its wheels can never reach a real release or index."
        )
        console.set_verbose(args.verbose)
        with nullcontext() if args.verbose or console.in_actions() else console.headings_only():
            manifest = _release(choose_target(archs, catalogue, scratch), catalogue, store, scratch)
            with console.section("Install as a downloader would"):
                index = store.site_url + manifest.plan.key.index_path
                computed = install_and_compute(index, manifest, Path(sys.executable), scratch)
        if args.out:
            _copy_build(store, manifest, args.out)
    finally:
        host.remove_tree(scratch)
    console.emit(f"The rehearsal passed in {time.monotonic() - started:.0f} s. {computed}")
    console.log(
        f"Its release and download page are in {store.path}."
        if args.store
        else "Nothing is left of it; --store DIR keeps the release and the download page."
    )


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
    """In the cache, since /tmp may forbid running programs; but hipcc takes no path with a space."""
    cache = host.cache_folder().absolute()
    cache.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="rehearsal-", dir=None if " " in str(cache) else cache))


def _release(target: Target, catalogue: Recipes, store: FolderStore, scratch: Path) -> Manifest:
    if target.why_no_gpu:
        console.warn(f"Rehearsing for cpu, with no GPU code: {target.why_no_gpu}.")
    upstream = create_upstream(scratch / "upstream", **({"rocm": target.rocm.version} if target.rocm else {}))
    config = upstream.write_repository(
        scratch / "repository", arch=",".join(target.archs), target=target.settings(catalogue)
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
    for name in (*(artifact.name for artifact in manifest.artifacts), MANIFEST_FILE):
        (out / name).write_bytes(store.read_asset(str(manifest.plan.tag), name))
