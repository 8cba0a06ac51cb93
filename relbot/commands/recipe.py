"""`relbot recipe`: what a build would do to the sources, with no network and no config needed."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from typing import get_args

from relbot import console, host
from relbot.commands import options
from relbot.config import loading
from relbot.config.schema import Target
from relbot.errors import UsageError
from relbot.model import spelling
from relbot.model.names import TORCH, OperatingSystem
from relbot.model.plan import RuntimeKind, ToolchainKind
from relbot.model.recipe import Recipe
from relbot.recipes import description, projects, shell
from relbot.recipes.catalogue import Recipes
from relbot.recipes.query import Query
from relbot.upstream.table import known_releases


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument(
        "--arch", action="append", help="a GPU or a card's name, several with commas, cpu or vulkan"
    )
    parser.add_argument(
        "--torch", type=options.spelled(_torch), help="default: the checkout's, else the newest known release"
    )
    parser.add_argument("--python", type=options.python_version, help="default: the target's, else this one")
    parser.add_argument("--rocm", type=options.rocm_version, help="default: the target's, else the recipe's")
    _add_choice(parser, "--os", get_args(OperatingSystem), "this machine's")
    _add_choice(parser, "--toolchain", get_args(ToolchainKind), "system")
    _add_choice(parser, "--runtime", get_args(RuntimeKind), "system")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print JSON")
    output.add_argument("--shell", action="store_true", help="print exports for a POSIX shell")
    output.add_argument("--apply", metavar="CHECKOUT", help="put torch's patches and files into its checkout")
    options.add_dry_run(parser)


def run(args: argparse.Namespace) -> None:
    repository = loading.load(args.config)
    catalogue = Recipes(repository.data)
    archs = _archs(args, repository, catalogue)
    target = _matching_target(args, archs, repository, catalogue)
    query = _query(args, archs, target, catalogue)
    recipe = _with_kernels_of(target, catalogue.resolve(query), query)
    for warning in recipe.warnings:
        console.warn(warning)
    if args.apply:
        from relbot.recipes.apply import apply_recipe

        done = apply_recipe(recipe.projects[TORCH], Path(args.apply), repository.data, dry_run=args.dry_run)
        console.emit("\n".join(done) or f"torch {query.torch} needs no patch or file for {','.join(archs)}.")
    elif args.shell:
        console.emit(shell.exports(recipe, target.rocm_path, query.toolchain))
    elif args.json:
        console.emit_json(description.as_data(recipe, query, catalogue.rules(query)))
    else:
        console.emit(description.as_text(recipe, query, catalogue.rules(query)))


def _add_choice(parser: argparse.ArgumentParser, name: str, choices: tuple[str, ...], default: str) -> None:
    parser.add_argument(
        name,
        type=str.lower,
        choices=(*choices, ""),
        metavar="{" + ",".join(choices) + "}",
        help=f"default: the target's, else {default}",
    )


def _torch(text: str) -> str:
    return spelling.torch_version(text.strip().removeprefix("release/"))


def _archs(args: argparse.Namespace, repository: loading.Repository, catalogue: Recipes) -> tuple[str, ...]:
    if names := [name for name in args.arch or () if name.strip()]:
        return catalogue.archs(names)
    configured = {archs for archs, _ in _targets(repository, catalogue)}
    if len(configured) != 1:
        raise UsageError("No GPU is named.", 'Add --arch, such as --arch gfx906 or --arch "RX 5700 XT".')
    return configured.pop()


def _targets(repository: loading.Repository, catalogue: Recipes) -> list[tuple[tuple[str, ...], Target]]:
    found = []
    for number, target in enumerate(repository.config.targets):
        try:
            found.append((catalogue.archs(target.arch), target))
        except UsageError as problem:
            if repository.document is None or not catalogue.gpus():  # a faulty recipe raises its own error
                raise
            location = ("targets", number, "arch")
            raise repository.document.error(location, problem.message, problem.remedy) from None
    return found


def _matching_target(
    args: argparse.Namespace, archs: tuple[str, ...], repository: loading.Repository, catalogue: Recipes
) -> Target:
    """The config's target for these GPUs that is nearest to the options, else the defaults."""

    def nearness(target: Target) -> tuple[bool, ...]:
        rocm = target.rocm or catalogue.default_rocm(archs, target.toolchain)
        same_rocm = bool(rocm and args.rocm) and f"{rocm}".split(".")[:2] == args.rocm.split(".")[:2]
        return (
            args.toolchain == target.toolchain,
            same_rocm,
            args.python in target.python,
            target.os == host.SYSTEM,
        )

    candidates = [
        target
        for theirs, target in _targets(repository, catalogue)
        if theirs == archs and (args.os or target.os) == target.os
    ]
    this_python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return max(candidates, key=nearness, default=Target(arch=archs, python=(this_python,), os=host.SYSTEM))


def _query(args: argparse.Namespace, archs: tuple[str, ...], target: Target, catalogue: Recipes) -> Query:
    toolchain = args.toolchain or ("pip" if spelling.is_nightly(args.rocm) else target.toolchain)
    default = catalogue.default_rocm(archs, toolchain)
    rocm = default and (args.rocm or target.rocm or default)
    if rocm == spelling.LATEST:
        rocm = catalogue.default_rocm(archs, "pip")
        console.warn(
            f"The latest ROCm cannot be looked up offline; this is for {rocm}. --rocm names another."
        )
    return Query(
        archs=archs,
        torch=_torch_to_resolve(args.torch, args.apply),
        python=args.python or target.python[0],
        rocm=rocm,
        os=args.os or target.os,
        toolchain=toolchain,
        extras=target.extras,
        drop_rules=target.drop_rules,
        env=target.env,
        runtime=args.runtime or target.runtime,
    )


def _torch_to_resolve(asked: str | None, checkout: str | None) -> str:
    found = None
    if checkout:
        with suppress(OSError, ValueError):  # version.txt ends in a0 even on a release's tag
            written = (Path(checkout) / "version.txt").read_text(encoding="utf-8-sig")
            found = spelling.torch_version(written.strip().removesuffix("a0"))
        if not asked and not found and Path(checkout).is_dir():
            raise UsageError(
                f"{checkout} has no version.txt that says which torch it is.",
                "Give the root of torch's checkout, or add --torch.",
            )
    if asked and found and spelling.series(asked) != spelling.series(found):
        console.warn(f"The checkout is torch {found}, but this recipe is for torch {asked}.")
    return asked or found or str(max(known_releases(TORCH)))


def _with_kernels_of(target: Target, recipe: Recipe, query: Query) -> Recipe:
    if target.kernels is None or query.toolchain == "pip":
        return recipe
    kernels = projects.with_archive(recipe, target.kernels.url, target.kernels.sha256)
    return recipe.model_copy(update={"kernels": kernels})
