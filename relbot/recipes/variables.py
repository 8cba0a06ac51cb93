"""Works out a project's build variables, agreed among the GPUs that share the wheel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from relbot.errors import UsageError
from relbot.recipes.schema import Rule
from relbot.recipes.selection import GpuRules
from relbot.recipes.values import meaning


@dataclass(frozen=True)
class Variables:
    env: dict[str, str]
    warnings: tuple[str, ...]


def agree(selections: Sequence[GpuRules], project: str, overrides: Mapping[str, str]) -> Variables:
    wanted = {selection.arch: _set_by(selection, project) for selection in selections}
    settle = {name: value for selection in selections for name, value in selection.settle.items()}
    env, warnings = {}, []
    for name in dict.fromkeys(name for variables in wanted.values() for name in variables):
        values = {arch: variables[name] for arch, variables in wanted.items() if name in variables}
        env[name] = next(iter(values.values()))
        if name in overrides or len({meaning(value) for value in values.values()}) == 1:
            continue
        if name in settle:
            env[name] = settle[name]
            losers = {arch: value for arch, value in values.items() if meaning(value) != meaning(env[name])}
            warnings.append(f"The shared wheel has {name}={env[name]}, though {_wishes(name, losers)}.")
        else:
            raise UsageError(
                f"These GPUs cannot share a {project} wheel: {_wishes(name, values)}.",
                f"Give each a target of its own, or add 'settle: {{{name}: VALUE}}' to a recipe.",
            )
    chosen = {name: selections[0].fill(value) for name, value in overrides.items()}
    return Variables(env | _appended(selections, project, env | chosen) | chosen, tuple(warnings))


def _set_by(selection: GpuRules, project: str) -> dict[str, str]:
    return {
        name: selection.fill(value) for _, rule in selection.of(project) for name, value in rule.env.items()
    }


def _appended(selections: Sequence[GpuRules], project: str, env: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that rules append to: the value first, then each item once."""
    items: dict[str, list[str]] = {}
    for selection in selections:
        for rule in _by_rank([rule for _, rule in selection.of(project)]):
            if not rule.when.admits(env):
                continue
            for name, more in rule.append.items():
                items.setdefault(name, [env.get(name, "")]).extend(map(selection.fill, more))
    separators = {name: value for selection in selections for name, value in selection.separators.items()}
    return {
        name: separators.get(name, " ").join(filter(None, dict.fromkeys(listed)))
        for name, listed in items.items()
    }


def _by_rank(rules: Sequence[Rule]) -> list[Rule]:
    """Puts the ranked rules in order among themselves. The order of items is part of a release's tag."""
    ranked = iter(
        sorted((rule for rule in rules if rule.rank is not None), key=lambda rule: (rule.rank, rule.id))
    )
    return [rule if rule.rank is None else next(ranked) for rule in rules]


def _wishes(name: str, values: Mapping[str, str]) -> str:
    return " and ".join(f"{arch} asks for {name}={value}" for arch, value in values.items())
