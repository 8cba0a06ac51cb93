"""`relbot index`: build the pip indexes, the download page and the catalogue, or confirm a deployment."""

import argparse
from pathlib import Path

from relbot import console
from relbot.commands import options
from relbot.config import loading
from relbot.config.loading import Repository
from relbot.errors import UsageError
from relbot.flow.selection import matrix_health
from relbot.presentation.site import live
from relbot.presentation.site.pipeline import refresh_site, site_address
from relbot.stores.base import Store
from relbot.stores.opening import open_store

_PATIENCE = 660  # seconds; Pages may serve a cached file for ten minutes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    options.add_store(parser)
    parser.add_argument("--out", default="", metavar="DIR", help="default with --store: its site/ folder")
    parser.add_argument(
        "--confirm",
        default="",
        metavar="MARKER",
        help="build nothing; wait until the live site serves MARKER",
    )
    parser.add_argument(
        "--wait", type=_seconds, default="", metavar="SECONDS", help=f"for --confirm; default: {_PATIENCE}"
    )
    options.add_dry_run(parser)


def run(args: argparse.Namespace) -> None:
    repository = loading.load(args.config)
    store = open_store(args.store, args.repo, repository.root)
    site_url = site_address(repository, store)
    if marker := args.confirm.strip():
        console.log(f"Waiting for {site_url} to serve {marker}.")
        live.confirm(site_url, marker, args.wait)
        console.log("The live site is current.")
        return
    out = _out(args)
    if _only_for_pages(repository, store) and not _pages_are_on(repository, store):
        console.set_outputs({"changed": "false", "marker": ""})
        return
    site = refresh_site(repository, store, out, matrix_health(repository, store), dry_run=args.dry_run)
    deploy = site.changed and not args.dry_run and _pages_are_on(repository, store)
    console.set_outputs({"changed": str(deploy).lower(), "marker": site.marker})
    builds = site.catalogue.builds
    counts = {
        "builds": len(builds),
        "withdrawn": sum(build.yanked is not None for build in builds),
        "unreadable": len(site.catalogue.unreadable),
    }
    summary = ", ".join(f"{what}: {count}" for what, count in counts.items())
    state = "" if site.changed else " Nothing changed since the last site."
    console.log(
        f"{'Would write' if args.dry_run else 'Wrote'} {out} ({summary}; marker {site.marker}).{state}"
    )
    console.emit(site_url)


def _seconds(value: str) -> int:
    if value.strip() and not value.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"'{value}' is not a whole number of seconds.")
    return int(value.strip() or _PATIENCE)


def _out(args: argparse.Namespace) -> Path:
    if args.store and not args.store.is_dir():
        raise UsageError(
            f"There is no store at {args.store}.", "Check the path, or make one with `relbot run`."
        )
    if not args.out and not args.store:
        raise UsageError("There is no folder to write the site to.", "Give --out DIR, or --store DIR.")
    return Path(args.out) if args.out else Path(args.store, "site")


def _only_for_pages(repository: Repository, store: Store) -> bool:
    """Whether this is the watch's step. With no deployed catalogue, it would read every release each time."""
    publish = repository.config.publish
    return console.in_actions() and store.actions is not None and publish.pages and not publish.site_url


def _pages_are_on(repository: Repository, store: Store) -> bool:
    if not repository.config.publish.pages:
        return False
    if not store.serves_site():
        console.warn(
            "GitHub Pages is off, so the site is not deployed; the releases work without it.\n"
            "Set Settings > Pages > Source to GitHub Actions, or set `publish.pages: false` in the config."
        )
        return False
    return True
