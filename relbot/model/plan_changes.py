"""Says which inputs differ between two plans of one build."""

from collections.abc import Iterator, Mapping

from relbot.model.plan import Plan, ProjectPlan


def plan_changes(old: Plan, new: Plan) -> list[str]:
    """One clause for each difference that makes a revision due. `backticks` mark code."""
    before, after = ({project.name: project for project in plan.projects} for plan in (old, new))
    changes = [f"{name} is added" for name in after if name not in before]
    changes += [f"{name} is left out" for name in before if name not in after]
    for name in filter(before.__contains__, after):
        changes += [f"{name}: {change}" for change in _of_project(before[name], after[name])]
    changes += _of_values("the toolchain's", *(_toolchain(plan) for plan in (old, new)))
    if _kernels(old) != _kernels(new):
        changes.append("the rocBLAS kernels are others")
    changes += _of_contents("the reroute of", _reroutes(old), _reroutes(new))
    return changes + list(_of_values("the run-time variable", old.advice.runtime_env, new.advice.runtime_env))


def _of_project(old: ProjectPlan, new: ProjectPlan) -> Iterator[str]:
    commits = [project.source.commit if project.source else None for project in (old, new)]
    if old.upstream_version != new.upstream_version:
        yield f"version {new.upstream_version} replaces {old.upstream_version}"
    elif commits[0] != commits[1]:
        yield "commit `{1:.12}` replaces `{0:.12}`".format(*map(str, commits))
    if (old.prebuilt and old.prebuilt.sha256) != (new.prebuilt and new.prebuilt.sha256):
        yield "another wheel is given"
    yield from _of_values("the setting", old.recipe.env, new.recipe.env)
    recipes = (old.recipe, new.recipe)
    yield from _of_contents(
        "the patch", *({p.name: p.directory + p.sha256 for p in r.patches} for r in recipes)
    )
    yield from _of_contents("the file", *({f.target: f.sha256 for f in r.files} for r in recipes))
    yield from _of_contents("the requirement", *(dict.fromkeys(r.requires, "") for r in recipes))
    if old.recipe.patches != new.recipe.patches and set(old.recipe.patches) == set(new.recipe.patches):
        yield "the patches are in another order"
    if (old.recipe.steps, old.recipe.directory) != (new.recipe.steps, new.recipe.directory):
        yield "the build steps are others"


def _of_values(what: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for name in sorted(old.keys() | new.keys()):
        if name not in new:
            yield f"{what} `{name}` is removed"
        elif name not in old:
            yield f"{what} `{name}={new[name]}` is added"
        elif old[name] != new[name]:
            yield f"{what} `{name}={new[name]}` replaces `{name}={old[name]}`"


def _of_contents(what: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            fate = "removed" if name not in new else "changed" if name in old else "added"
            yield f"{what} `{name}` is {fate}"


def _reroutes(plan: Plan) -> dict[str, str]:
    """Each operator's reroutes in their order, as one text to compare."""
    effects: dict[str, str] = {}
    for reroute in plan.advice.reroutes:
        effects[reroute.operator] = effects.get(reroute.operator, "") + str(reroute.effect)
    return effects


def _toolchain(plan: Plan) -> dict[str, str]:
    fields = {name: getattr(plan.toolchain, name) for name in ("route", "rocm", "image")}
    return {name: value for name, value in fields.items() if value}


def _kernels(plan: Plan) -> object:
    kernels = plan.kernels
    return kernels and (kernels.archs, kernels.archive and kernels.archive.sha256)
