"""The reroutes that make up for ROCm's libraries where those have no code for a GPU."""

from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from relbot import yamlfile
from relbot.model.plan import Plan
from relbot.model.reroutes import Reroute
from relbot.model.runtime import LibraryGap
from relbot.recipes.schema import RerouteEntry
from relbot.yamlfile import Section

# A ROCm that needs a release's rocBLAS kernel files was not built for the GPU, so it lacks these too.
WITHOUT_KERNEL_FILES = ("rocBLAS", "rocSOLVER")


class _Entry(Section):
    libraries: tuple[str, ...]
    reroutes: tuple[RerouteEntry, ...]


class _Table(Section):
    missing: tuple[_Entry, ...]


def of_release(
    plan: Plan, gaps: Iterable[LibraryGap], earlier: Iterable[Reroute] = ()
) -> tuple[Reroute, ...]:
    """All of a release's reroutes: the measured ones among `earlier`, the recipe's, and those for `gaps`.

    Of a measured one only the names are taken, since it may come from a runner.
    """
    measured = [
        Reroute(operator=one.operator, remedy=one.remedy, dtypes=one.dtypes, origin="gate")
        for one in (*earlier, *plan.reused_reroutes)
        if one.origin == "gate"
    ]
    return with_reroutes_for({gap.library for gap in gaps}, [*dict.fromkeys(measured), *plan.advice.reroutes])


def with_reroutes_for(libraries: Collection[str], reroutes: Iterable[Reroute] = ()) -> tuple[Reroute, ...]:
    """`reroutes`, followed by those that the lack of `libraries` calls for. None comes twice."""
    found = list(reroutes)
    if not libraries:
        return tuple(found)
    for entry in _table():
        if not set(entry.libraries).isdisjoint(libraries):
            records = (record for one in entry.reroutes for record in one.records(one.remedy))
            known = {one.effect for one in found}
            found += [
                one.model_copy(update={"origin": "library"}) for one in records if one.effect not in known
            ]
    return tuple(found)


@cache
def _table() -> tuple[_Entry, ...]:
    return yamlfile.read(Path(__file__).with_suffix(".yml")).parse(_Table).missing
