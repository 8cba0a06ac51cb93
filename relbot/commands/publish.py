"""`relbot publish`: check a build folder and release it."""

import argparse
from pathlib import Path

from relbot import console, text
from relbot.commands import options
from relbot.config import loading
from relbot.model.plan import Plan
from relbot.publish.pipeline import publish
from relbot.stores.opening import open_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dist", nargs="?", default="", help="the build folder; default: dist")
    parser.add_argument("--plan", default="", metavar="FILE", help="refuse a build of any other plan")
    parser.add_argument(
        "--again",
        type=options.release_tag,
        metavar="TAG",
        help="record what `relbot verify TAG --out DIST` found",
    )
    parser.add_argument(
        "--save-links",
        type=options.optional_path,
        metavar="DIR",
        help="save the release's relbot_links wheel, which is not in the build folder",
    )
    options.add_config(parser)
    options.add_store(parser)
    options.add_dry_run(parser)


def run(args: argparse.Namespace) -> None:
    repository = loading.load(args.config)
    expected = Plan.load(Path(args.plan)) if args.plan else None
    store = open_store(args.store, args.repo, repository.root, persistent=console.in_actions())
    dist = Path(args.dist or "dist")
    if args.again:
        from relbot.flow import retest, site

        withdrew = retest.record(args.again, store, repository, dist, dry_run=args.dry_run)
        if withdrew and not (args.dry_run or console.in_actions()):  # a job starts the watch itself
            site.renew(repository, store)
        return
    release = publish(
        dist,
        store,
        repository.config,
        root=repository.root,
        expected=expected,
        demand_gpu_test=bool(expected),
        save_links=args.save_links,
        dry_run=args.dry_run,
    )
    if release:
        console.set_outputs({"url": release.url})
        console.add_summary(f"Published [{text.markdown(release.title)}]({store.release_url(release.tag)}).")
        console.emit(release.url)
