"""Brings a project's tree to the planned commit, patched, and keeps it while its inputs stay the same."""

from functools import partial
from pathlib import Path

from relbot import host
from relbot.building.context import BuildContext
from relbot.building.sources import edits
from relbot.building.sources.checkout import check_out
from relbot.building.sources.mirrors import Mirrors
from relbot.building.sources.tracked_tree import TrackedTree
from relbot.errors import BuildError
from relbot.model.names import TORCH
from relbot.model.plan import ProjectPlan
from relbot.recipes.apply import apply_recipe
from relbot.workfolder.layout import digest

CXX_SOURCES = (".cpp", ".cc")
_COMPILED = (*CXX_SOURCES, ".cu", ".hip")


def is_prepared(context: BuildContext, project: ProjectPlan) -> bool:
    patched = context.work.holds(f"{project.name}/patches", context.keys[project.name])
    return patched and _has_tree(context, project)


def prepare(context: BuildContext, project: ProjectPlan) -> TrackedTree:
    """Carries on in the project's tree, or makes it anew.

    One made for other inputs is never reused: CMake would keep the old Python or GPU, and succeed.
    """
    if tree := _carry_on(context, project):
        context.log.say(f"Carrying on in the tree of {project.name}")
        return tree
    return replace(context, project)


def for_building(context: BuildContext, project: ProjectPlan) -> TrackedTree:
    """Returns the prepared tree, looked at once more: hours may have passed since preflight."""
    return _carry_on(context, project) or replace(context, project)


def replace(context: BuildContext, project: ProjectPlan) -> TrackedTree:
    """Checks the project out anew, and patches it."""
    if project.source is None:
        raise BuildError(f"The plan has no source for {project.name}.", "Make the plan again.")
    work, mirrors = context.work, Mirrors(context.work.mirrors, context.base)
    commit = project.source.commit or _pinned_commit(context, mirrors, project)
    folder = work.source(project.name)
    context.log.say(f"Checking out {project.name} {project.source.ref} ({commit[:12]})")
    mirrors.fetch(project.source.url, commit)  # first, so that a failure costs no earlier build its tree
    edits.discard_tree(work, project.name)
    work.record(f"{project.name}/mirrors", "")  # claims the tree, should this be killed
    used = check_out(mirrors, project.source.url, commit, folder)
    work.record(f"{project.name}/mirrors", "\n".join(mirror.name for mirror in used))
    tree = TrackedTree.start(folder, work.state / project.name)
    _apply_recipe(context, project, folder)
    tree.take_patched()
    if not context.folder(project).is_dir():
        host.remove_tree(folder)
        raise BuildError(
            f"{project.name} has no folder '{project.recipe.directory}'.", "Correct the recipe's 'directory'."
        )
    work.record(f"{project.name}/patches", context.keys[project.name])
    work.record(f"{project.name}/tree", _tree_key(context, project))
    return tree


def _tree_key(context: BuildContext, project: ProjectPlan) -> str:
    """Hashes what a tree was made for. A build folder also remembers where it, the cache and ROCm are."""
    rocm, cache = context.tools.rocm and context.tools.rocm.path, context.cache and context.cache.program
    # Steps run once, and may have read any file that a patch changes.
    inputs = context.keys[project.name] if project.recipe.steps else context.key_before_patches(project)
    return digest(inputs, cache, rocm, context.work.root)


def _has_tree(context: BuildContext, project: ProjectPlan) -> bool:
    recorded = context.work.holds(f"{project.name}/tree", _tree_key(context, project))
    parts = [context.work.source(project.name), *context.work.mirrors_of(project.name)]
    return recorded and all(part.is_dir() for part in parts)


def _carry_on(context: BuildContext, project: ProjectPlan) -> TrackedTree | None:
    """Returns the tree as it is, brought to the plan's patches. None if it would not do for this plan."""
    work = context.work
    tree = _has_tree(context, project) and TrackedTree.load(
        work.source(project.name), work.state / project.name
    )
    if not tree:
        return None
    edits.collect(tree)
    if not (tree.is_spent or work.holds(f"{project.name}/patches", context.keys[project.name])):
        work.forget(f"{project.name}/patches")
        if not tree.patch_again(partial(_apply_recipe, context, project), work.scratch / project.name):
            return None
        work.record(f"{project.name}/patches", context.keys[project.name])
    if tree.is_spent:
        context.log.say(f"What changed in the tree of {project.name} needs a clean build folder")
        return None
    return tree


def _apply_recipe(context: BuildContext, project: ProjectPlan, folder: Path) -> None:
    for change in apply_recipe(project.recipe, folder, context.options.data):
        context.log.detail(f"{project.name}: {change}")


def count_compiled(context: BuildContext, folder: Path, suffixes: tuple[str, ...] = _COMPILED) -> int:
    """Counts the project's own C++ and GPU sources: the measure of how much machine it needs."""
    listing = Mirrors(context.work.mirrors, context.base).git(folder, "ls-files", "-z")
    return sum(name.endswith(suffixes) for name in listing.split("\0"))


def _pinned_commit(context: BuildContext, mirrors: Mirrors, project: ProjectPlan) -> str:
    """Reads the commit that torch pins from its mirror, since its tree need not be checked out."""
    pin_file = project.source and project.source.pin_file
    torch = context.plan.project(TORCH).source
    if not (pin_file and torch and torch.commit):
        raise BuildError(
            f"{project.name} is pinned by a file in torch's source, which this plan does not have.",
            "Build it together with torch, not against a given wheel.",
        )
    of_torch = torch.commit

    def read(mirror: Path) -> str:
        there = mirrors.git(mirror, "ls-tree", of_torch, "--", pin_file)
        return mirrors.git(mirror, "cat-file", "blob", f"{of_torch}:{pin_file}").strip() if there else ""

    commit = mirrors.read(torch.url, of_torch, read)
    if len(commit) not in (40, 64) or commit.strip("0123456789abcdef"):
        raise BuildError(
            f"torch {torch.ref} has no commit of {project.name} in {pin_file}.",
            f"Correct the pin file in the recipe of {project.name}.",
        )
    return commit
