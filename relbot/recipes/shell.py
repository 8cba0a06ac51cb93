"""Writes a recipe as lines for a POSIX shell to evaluate, for someone who builds by hand."""

import re
import shlex

from relbot.model.names import BACKENDS_WITHOUT_ROCM
from relbot.model.recipe import ProjectRecipe, Recipe

# What the builder would fill in, as the user's shell can find it.
_EXPANSIONS = {
    "{rocm_path}": '"$ROCM_PATH"',
    "{python}": '"$(command -v python)"',
    "{source}": '"$PWD"',
    "{jobs}": '"${MAX_JOBS:-1}"',
}
# CMake finds what pip installed, such as MKL, only through this.
_FIND_ENVIRONMENT = 'export CMAKE_PREFIX_PATH="${VIRTUAL_ENV:-${CONDA_PREFIX:-}}:${CMAKE_PREFIX_PATH:-}"'
_PLACEHOLDER = re.compile("(" + "|".join(map(re.escape, _EXPANSIONS)) + ")")


def exports(recipe: Recipe, rocm_path: str) -> str:
    """Writes the exports. `rocm_path` is a word of the shell, quoted already."""
    lines = [_FIND_ENVIRONMENT]
    if recipe.archs[0] not in BACKENDS_WITHOUT_ROCM:
        # With ROCM_PATH unset, torch that finds no ROCm builds for the CPU and says nothing.
        lines += [
            "unset HSA_OVERRIDE_GFX_VERSION",
            f"export ROCM_PATH={rocm_path}",
        ]
    exported: dict[str, str] = {}
    for name, project in recipe.projects.items():
        lines += [f"# {name}", *_reminders(project)]
        for variable, value in project.env.items():
            line = f"export {variable}={_word(value)}"
            if variable not in exported:
                lines.append(line)
            elif exported[variable] != value:
                lines.append(_comment(f"only for {name}: {line}"))
            exported.setdefault(variable, value)
    return "\n".join(lines)


def _reminders(project: ProjectRecipe) -> list[str]:
    commands = [("pip", "install", *project.requires)] if project.requires else []
    return [_comment("first: " + " ".join(map(_word, command))) for command in (*commands, *project.steps)]


def _comment(text: str) -> str:
    return "# " + " ".join(text.splitlines())


def _word(value: str) -> str:
    return (
        "".join(_EXPANSIONS.get(part) or shlex.quote(part) for part in _PLACEHOLDER.split(value) if part)
        or "''"
    )
