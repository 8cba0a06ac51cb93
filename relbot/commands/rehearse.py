"""`relbot rehearse`: the production flow of `relbot run` on the miniature upstream, then `pip install`."""

import argparse
import time

from relbot import console
from relbot.commands import options
from relbot.rehearsal.pipeline import rehearse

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
    computed = rehearse(args.arch or DEFAULT_ARCH, args.store, args.out, verbose=args.verbose)
    console.emit(f"The rehearsal passed in {time.monotonic() - started:.0f} s. {computed}")
    if args.store:
        console.log(f"Its release and download page are in {args.store.resolve()}.")
    else:
        console.log("Nothing is left of it; --store DIR keeps the release and the download page.")
