"""Turns the edits in the work trees into patches, and the rules that apply them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from relbot import console, disk
from relbot.building import last_build
from relbot.building.last_build import LastBuild
from relbot.building.sources import edits
from relbot.building.sources.tracked_tree import TrackedTree
from relbot.datafiles import DataFiles
from relbot.errors import UsageError
from relbot.recipes import reading
from relbot.recipes.diffs import as_commit
from relbot.recipes.library import SAVED_PATCHES, Library
from relbot.workfolder.layout import WorkDir

RULES_FILE = f"recipes/{SAVED_PATCHES}.yml"
_RULES_HEAD = """\
# `relbot patch` adds its rules at the end. Widen a rule's `when` to use its patch in more builds.
schema: 1
amends: base
rules:
"""


@dataclass(frozen=True)
class SavedPatch:
    path: Path
    project: str
    files: list[str]
    copy: Path  # in the work folder, since the repository may be a checkout that the next job cleans


def save(work: WorkDir, name: str, repository: Path) -> list[SavedPatch]:
    """Write one patch for each edited tree. A patch that the tree has already gets a further commit."""
    name = name.strip().removeprefix("patches/").removesuffix(".patch").lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,99}", name):
        raise UsageError(
            f"'{name}' is not a name for a patch.", "Use letters, digits and '-', as in fix-topk."
        )
    with work.locked():
        found = list(last_build.all_in(work).values())
        for build, tree in found:
            edits.collect(tree)
            _tell_what_is_left_out(tree, work.changed_by_its_build(build.project))
        if not (edited := [(build, tree) for build, tree in found if tree.origins.edited]):
            raise UsageError(f"The trees in {work.trees} have no edits.", _where_edits_went(work))
        names = [f"{name}-{build.project}" if len(edited) > 1 else name for build, _ in edited]
        patches = [_patch(each, *pair, repository) for each, pair in zip(names, edited, strict=True)]
        rules = [_rule(each, build) for each, (build, _) in zip(names, edited, strict=True)]
        _write(repository, dict(patches), "".join(rules))
        return [_mark_saved(work, *pair, path) for pair, (path, _) in zip(edited, patches, strict=True)]


def _tell_what_is_left_out(tree: TrackedTree, builds_own: set[str]) -> None:
    if outputs := tree.origins.edited_outputs:
        console.warn(
            f"No patch can hold a change to {edits.listed(outputs)}, which the build generates or git "
            "ignores. If the change is yours, make it in the template or script behind the file."
        )
    if unclear := tree.changed_while_building - builds_own:
        console.warn(
            f"{edits.listed(unclear)} changed while the build ran, and counts as the build's doing. "
            "If the change is yours, save the file once more and run this again."
        )


def _where_edits_went(work: WorkDir) -> str:
    if latest := max(work.edits.glob("*"), default=None):
        return f"`relbot shell` opens a tree. The edits that were last saved or set aside are in {latest}."
    return "`relbot shell` opens the last build's tree."


def _patch(name: str, build: LastBuild, tree: TrackedTree, repository: Path) -> tuple[Path, bytes]:
    path, data = repository / "patches" / f"{name}.patch", DataFiles(repository)
    commit = as_commit(name, edits.as_diff(tree))
    if build.patches[-1:] == (path.name,) and path.is_file():
        return path, path.read_bytes().rstrip(b"\n") + b"\n" + commit
    rule_ids = Library(reading.read_all(data)).rule_ids
    if path.name in (*data.matching("patches", "*"), *build.patches) or name in rule_ids:
        raise UsageError(f"A patch or a rule is named {name} already.", "Choose another name.")
    return path, commit


def _rule(name: str, build: LastBuild) -> str:
    """Only for the series and GPUs that it was tried with, so that it makes no other build due."""
    if build.patches[-1:] == (f"{name}.patch",):
        return ""
    series = ".".join(map(str, Version(build.key.torch).release[:2]))
    return (
        f"  - id: {json.dumps(name)}\n"
        f"    project: {build.project}\n"
        f'    when: {{torch: "{series}", arch: [{", ".join(build.key.archs)}]}}\n'
        f"    patches: {name}.patch\n"
    )


def _write(repository: Path, patches: dict[Path, bytes], rules: str) -> None:
    """All or nothing: the rules' file may have been reshaped by hand."""
    file = repository / RULES_FILE
    before = file.read_bytes() if file.is_file() else None
    if rules:
        start = _RULES_HEAD.encode() if before is None else before.rstrip(b"\r\n") + b"\n"
        disk.write_atomically(file, start + rules.encode())
        try:
            Library(reading.read_all(DataFiles(repository)))
        except UsageError as problem:
            file.unlink() if before is None else disk.write_atomically(file, before)
            raise UsageError(
                f"The rule cannot be added to {file}: {problem.message}",
                "Let the file end with its list of rules, indented by two spaces, or give it another name.",
            ) from None
    for path, content in patches.items():
        disk.write_atomically(path, content)


def _mark_saved(work: WorkDir, build: LastBuild, tree: TrackedTree, path: Path) -> SavedPatch:
    """The next build compares the tree with its own plan's patches, and changes only what differs."""
    origins, copy = tree.origins, edits.new_folder(work.edits, build.project) / path.name
    disk.write_atomically(copy, path.read_bytes())
    saved = SavedPatch(path, build.project, sorted(origins.edited), copy)
    work.forget(f"{build.project}/patches")
    origins.patched, origins.edited = origins.patched | origins.edited, {}
    tree.save()
    patches = tuple(dict.fromkeys([*build.patches, path.name]))
    build.model_copy(update={"patches": patches}).save(work, build.failed_targets)
    return saved
