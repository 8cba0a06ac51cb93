"""Deletes a project's tree without losing what a person changed in it."""

from relbot import console, host
from relbot.building.sources import edits
from relbot.workfolder.layout import WorkDir


def discard_tree(work: WorkDir, project: str) -> None:
    tree, state = work.source(project), work.state / project
    if kept := edits.set_aside(tree, state, work.edits, work.changed_by_its_build(project)):
        console.warn(f"The tree of {project} is replaced. What was edited in it is kept in {kept}.")
    work.forget(f"{project}/files.json")
    work.forget(f"{project}/tree")
    host.remove_tree(tree)
    host.remove_tree(state)
