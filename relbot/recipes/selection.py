"""Selects the rules that apply to one GPU of a build."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from relbot.model.names import MAIN_PROJECTS
from relbot.recipes.library import Library, rules_of
from relbot.recipes.query import Query
from relbot.recipes.reading import RecipeSource
from relbot.recipes.schema import Condition, Rule
from relbot.recipes.values import in_range

_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")


@dataclass(frozen=True)
class GpuRules:
    arch: str
    rules: tuple[tuple[RecipeSource, Rule], ...]
    separators: Mapping[str, str]
    settle: Mapping[str, str]
    placeholders: Mapping[str, str]

    def of(self, project: str) -> list[tuple[RecipeSource, Rule]]:
        return [(source, rule) for source, rule in self.rules if project in rule.project]

    def fill(self, text: str) -> str:
        return fill(text, self.placeholders)


def fill(text: str, placeholders: Mapping[str, str]) -> str:
    """Fills in the placeholders. Other braces stay, since the build machine fills in some more."""
    return _PLACEHOLDER.sub(lambda match: placeholders.get(match[1], match[0]), text) if "{" in text else text


def select(library: Library, query: Query, arch: str) -> GpuRules:
    chain = library.chain(arch, query.extras)
    projects = {*MAIN_PROJECTS, *query.extras}
    return GpuRules(
        arch=arch,
        rules=tuple(
            (source, rule)
            for source, rule in rules_of(chain)
            if rule.id not in query.drop_rules
            and projects.intersection(rule.project)
            and _holds(rule.when, query, arch)
        ),
        separators={name: value for source in chain for name, value in source.content.separators.items()},
        settle={name: value for source in chain for name, value in source.content.settle.items()},
        placeholders={
            "arch": arch,
            "archs": ";".join(query.archs),
            "torch": query.torch,
            "rocm": query.rocm or "",
        },
    )


def _holds(when: Condition, query: Query, arch: str) -> bool:
    choices = (
        (when.arch, arch),
        (when.os, query.os),
        (when.toolchain, query.toolchain),
        (when.runtime, query.runtime),
    )
    ranges = ((when.torch, query.torch), (when.rocm, query.rocm), (when.python, query.python))
    return all(not allowed or value in allowed for allowed, value in choices) and all(
        not versions or (version is not None and in_range(version, versions)) for versions, version in ranges
    )
