"""`relbot verify`: inspect a build's wheels, install them in a clean environment and test them."""

import argparse
from collections import Counter
from pathlib import Path

from relbot import console, text
from relbot.commands import options
from relbot.config import loading
from relbot.model.manifest import Manifest
from relbot.model.reroutes import is_refusal
from relbot.stores import private_files
from relbot.verify.pipeline import verify


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dist", type=Path, metavar="DIST", help="the folder that `relbot build` filled")
    parser.add_argument(
        "--no-gpu",
        action="store_true",
        help="skip the GPU checks; the release then says 'not tested on a GPU'",
    )
    parser.add_argument(
        "--torch-wheel",
        type=options.optional_path,
        metavar="WHEEL",
        help="the local torch that the companions were built against",
    )
    parser.add_argument(
        "--work-dir", type=options.optional_path, metavar="DIR", help="where to make the environment"
    )


def run(args: argparse.Namespace) -> None:
    gpu = False if args.no_gpu else None
    manifest = verify(
        args.dist,
        gpu=gpu,
        torch_wheel=args.torch_wheel,
        work_dir=args.work_dir or _configured_work_dir(),
        fetch_private=lambda url, target: private_files.fetch_with_token(loading.load().root, url, target),
    )
    console.emit(_summary(manifest))


def _configured_work_dir() -> Path | None:
    repository = loading.load()
    folder = repository.config.build.work_dir
    return repository.root / Path(folder).expanduser() if folder else None


def _summary(manifest: Manifest) -> str:
    assert manifest.verification
    checks = manifest.verification.checks
    counts = Counter(check.outcome for check in checks)
    missing = sum(bool(excuse and excuse.gap) for excuse in map(manifest.excuse, checks))
    refused = sum(check.known and is_refusal(check.detail) for check in checks)
    others = {
        "of them only on a second run": sum(bool(check.flaky) for check in checks),
        "failed as the recipe expects": counts["failed"] - missing - refused,
        "called a refused operator": refused,
        "failed for want of code in this ROCm": missing,
        "untested": counts["untested"],
    }
    parts = [f"{counts['passed']} checks passed"]
    parts += [f"{count} {what}" for what, count in others.items() if count]
    where = " Not tested on a GPU." if manifest.plan.key.has_device else ""
    if device := manifest.verification.device:
        where = f" Tested on {device}."
    if manifest.reroutes:
        operators = {reroute.operator for reroute in manifest.reroutes}
        where += f" Rerouted or refused: {text.shorten(', '.join(sorted(operators)), 300)}."
    return f"{manifest.plan.tag}: {', '.join(parts)}.{where}"
