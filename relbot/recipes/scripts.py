"""Reads the scripts that recipes add to the GPU checks. The plan carries their text to the runner."""

import ast

from relbot.datafiles import DataFiles
from relbot.errors import UsageError
from relbot.model.recipe import ScriptCheck
from relbot.recipes import inputs
from relbot.recipes.reading import RecipeSource
from relbot.recipes.schema import Rule

MAX_BYTES = 64 << 10  # the text travels in every plan and manifest


def read_checks(data: DataFiles, source: RecipeSource, rule: Rule) -> list[ScriptCheck]:
    try:
        return [
            ScriptCheck(id=entry.id, title=entry.title or entry.id, source=_text(data, entry.script))
            for entry in rule.gpu_checks
        ]
    except UsageError as problem:
        location = ("rules", source.content.rules.index(rule), "gpu-checks")
        raise source.error(location, problem.message, problem.remedy) from None


def syntax_warning(check: ScriptCheck) -> str:
    """Says so if the script does not parse. It only warns, as the target's Python may be newer than ours."""
    try:
        ast.parse(check.source)
    except (SyntaxError, ValueError) as problem:
        return (
            f"The script of the check '{check.id}' is not valid Python, so the check would fail: {problem}."
        )
    return ""


def _text(data: DataFiles, name: str) -> str:
    if data.find("files", name).stat().st_size > MAX_BYTES:
        raise UsageError(f"files/{name} is larger than {MAX_BYTES >> 10} kB.", "Keep a check's script short.")
    try:
        return inputs.with_lf(inputs.read(data, "files", name)).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"files/{name} is not UTF-8 text.", "Save it as UTF-8.") from None
