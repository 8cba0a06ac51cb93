"""Turns a config into the two workflows.

Only the schedule and relbot's source are written into them. The rest of the config chooses among
fixed steps, or travels at run time from `relbot plan` to the later jobs.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from relbot.config.loading import Repository
from relbot.errors import UsageError
from relbot.model.names import BUILD_WORKFLOW, WATCH_WORKFLOW
from relbot.workflows import schedule, source, templates
from relbot.yamlfile import Location

FOLDER = Path(".github/workflows")
# How `generate` knows its own files, so it can never change.
SIGNATURE = "# Written by `relbot generate`."
HOSTED_RUNNER = "ubuntu-24.04"  # `ubuntu-latest` moves
VERIFY_MINUTES = 90

T = TypeVar("T")


def render_workflows(repository: Repository) -> dict[Path, str]:
    """The workflows' text by their path in the repository."""
    config = repository.config
    _checked(repository, ("watch", "schedule"), lambda: schedule.check(config.watch.schedule))
    chosen = config.relbot_source
    values = {
        "source": _checked(
            repository, ("relbot-source",), lambda: source.requirement(chosen, repository.root)
        )
        if chosen
        else None,
        "schedule": config.watch.schedule,
        "containers": any(target.toolchain == "container" for target in config.targets),
        "windows": any(target.os == "windows" for target in config.targets),
        "pages": config.publish.pages,
        "private_index": config.publish.private_index is not None,
        "hosted_runner": HOSTED_RUNNER,
        "verify_minutes": VERIFY_MINUTES,
    }
    return {
        FOLDER / name: _signed(name, templates.render(repository.data, f"{name}.j2", **values))
        for name in (WATCH_WORKFLOW, BUILD_WORKFLOW)
    }


def _checked(repository: Repository, location: Location, check: Callable[[], T]) -> T:
    assert repository.document is not None
    try:
        return check()
    except ValueError as problem:
        message, _, remedy = str(problem).rpartition("\n")
        raise repository.document.error(location, f"{location[-1]}: {message}", remedy) from None


def _signed(name: str, body: str) -> str:
    text = f"{SIGNATURE} Edits are lost: change .github/relbot.yml and run it again.\n{body.lstrip()}"
    try:
        YAML(typ="base", pure=True).load(text)
    except YAMLError as problem:
        raise UsageError(
            f"workflow_templates/{name}.j2 does not give valid YAML: {' '.join(str(problem).split())}",
            "Correct the template, or delete it to use relbot's own.",
        ) from None
    return text
