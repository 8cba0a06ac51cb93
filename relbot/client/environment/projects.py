"""Finds the uv or Poetry project around the current folder, and the environment to work on."""

import os
import shutil
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from relbot import console, process
from relbot.errors import UsageError
from relbot.machine.python import target_python

PYPROJECT_FILE = "pyproject.toml"
Tool = Literal["uv", "poetry"]
_MAKE_ENVIRONMENT = {"uv": "uv venv --python 3.12", "poetry": "poetry env use python3.12"}


@dataclass(frozen=True)
class Project:
    tool: Tool
    file: Path  # its pyproject.toml
    environment: Path | None  # None until the tool has made one

    @property
    def lock(self) -> Path:
        folder = _workspace_root(self.file.parent) if self.tool == "uv" else self.file.parent
        return folder / f"{self.tool}.lock"

    def owns(self, prefix: Path) -> bool:
        return self.environment is not None and self.environment.resolve() == prefix.resolve()


def find_project(start: Path) -> Project | None:
    """Finds the project that uv or Poetry would work on in the folder `start`."""
    folder = next((each for each in (start, *start.parents) if (each / PYPROJECT_FILE).is_file()), None)
    if folder is None:
        return None
    file, settings = folder / PYPROJECT_FILE, read_settings(folder / PYPROJECT_FILE)
    tools, described = table(settings, "tool"), table(settings, "project")
    if described.get("name") == "relbot":  # a clone of the builds' repository, not an application
        return None
    root = _workspace_root(folder)
    backend = str(table(settings, "build-system").get("build-backend"))
    by_poetry = (folder / "poetry.lock").exists() or "poetry" in tools or backend.startswith("poetry")
    if by_poetry and not (root / "uv.lock").exists():
        return Project("poetry", file, _poetry_environment(folder))
    environment = root / (os.environ.get("UV_PROJECT_ENVIRONMENT") or ".venv")
    signs = (root != folder, "uv" in tools, (folder / "uv.lock").exists())
    if described and (any(signs) or _made_by_uv(environment)):
        return Project("uv", file, environment if _is_environment(environment) else None)
    return None


def readable_project(start: Path) -> Project | None:
    """Like `find_project`, for a command that has no need to edit the project."""
    try:
        return find_project(start)
    except UsageError as problem:
        console.warn(f"{problem.message} Going on as if there were no project.")
        return None


def find_python(chosen: Path | None, project: Project | None) -> Path:
    """Finds the Python to work on: `chosen`, the active environment's, the project's, .venv's or PATH's."""
    if chosen and chosen.parts:
        return target_python(chosen)
    if project and not project.environment:
        console.warn(
            f"The {project.tool} project in {project.file.parent} has no environment yet, "
            f"so it is passed over. A command such as `{_MAKE_ENVIRONMENT[project.tool]}` makes one."
        )
    if _has_active_environment():
        return target_python(None)
    if project and project.environment:
        return target_python(project.environment)
    if _is_environment(Path(".venv")):
        return target_python(Path(".venv"))
    python = target_python(None)
    # uvx puts the throwaway environment that it runs relbot in first on PATH.
    if "UV" in os.environ and python.parent.parent == Path(sys.prefix):
        raise UsageError(
            "No environment is active.", "Activate the application's environment, or name it with --python."
        )
    return python


def _has_active_environment() -> bool:
    """Whether an environment other than relbot's own is active, if only by PATH, as in a Dockerfile."""
    if os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX"):
        return True
    python = shutil.which("python")
    prefix = Path(python).parent.parent if python else None
    return prefix is not None and _is_environment(prefix) and prefix != Path(sys.prefix)


def _workspace_root(folder: Path) -> Path:
    """Finds the root of the uv workspace around a project. Its members share a lock and an environment."""
    for parent in (folder, *folder.parents):
        if (parent / PYPROJECT_FILE).is_file():
            workspace = table(read_settings(parent / PYPROJECT_FILE), "tool", "uv", "workspace")
            patterns = workspace.get("members")
            if isinstance(patterns, list) and any(folder.match(str(parent / each)) for each in patterns):
                return parent
    return folder


def _poetry_environment(folder: Path) -> Path | None:
    if poetry := shutil.which("poetry"):
        result = process.run([poetry, "env", "info", "--path"], cwd=folder, timeout=60)
        if result.ok and _is_environment(found := Path(result.stdout.strip().rpartition("\n")[2])):
            return found
    return folder / ".venv" if _is_environment(folder / ".venv") else None


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file()


def _made_by_uv(environment: Path) -> bool:
    return _is_environment(environment) and b"\nuv = " in (environment / "pyvenv.cfg").read_bytes()


def read_settings(source: Path | str) -> dict[str, object]:
    """Parses a pyproject.toml, or its text."""
    try:
        return tomllib.loads(source if isinstance(source, str) else source.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as problem:
        raise UsageError(f"{source} cannot be read: {problem}.", "Correct it, and try again.") from None


def table(settings: dict[str, object], *names: str) -> dict[str, object]:
    for name in names:
        found = settings.get(name)
        settings = found if isinstance(found, dict) else {}
    return settings
