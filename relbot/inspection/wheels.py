"""Inspects wheels, each alone and then as a set."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from relbot.errors import UsageError
from relbot.inspection import coverage, matching, needs
from relbot.inspection.findings import InspectedWheel, Inspection
from relbot.inspection.reading import read_wheel
from relbot.model.manifest import Manifest
from relbot.model.names import BACKENDS_WITHOUT_ROCM, MAIN_PROJECTS, MANIFEST_FILE


def inspect_wheels(
    paths: Iterable[Path], archs: Sequence[str] = (), *, expected: Collection[str] = ()
) -> Inspection:
    """Reads the wheels and lists their problems.

    GPU code must cover `archs` and each wheel's label. `expected` names the projects of a whole set.
    """
    gpus = [arch for arch in archs if arch not in BACKENDS_WITHOUT_ROCM]
    read = [read_wheel(path) for path in dict.fromkeys(paths)]
    wheels = [wheel for wheel, _ in read]
    problems = [problem for _, own in read for problem in own]
    notes: list[str] = []
    for wheel in wheels:
        if wheel.identity:
            problems += [*coverage.problems(wheel, gpus, wheels), *needs.false_promises(wheel)]
            notes += [*coverage.notes(wheel, gpus), *needs.notes(wheel)]
    problems += matching.missing(wheels, expected)
    projects = [wheel.project for wheel in wheels if wheel.identity]
    if len(set(projects)) == len(projects):
        problems += matching.conflicts(sorted(wheels, key=_build_order))
    else:
        notes.append("Several wheels are of one project, so they were not compared as a set.")
    return Inspection(tuple(wheels), tuple(problems), tuple(notes), needs.requirements(wheels))


def expected_projects(paths: Sequence[Path]) -> Collection[str]:
    """Returns the projects that these wheels need to be a whole set.

    One wheel stands alone. Two of the three main projects are a set that lacks the third.
    """
    projects = [canonicalize_name(path.name.partition("-")[0]) for path in paths]
    if len(set(projects).intersection(MAIN_PROJECTS)) < 2:
        return ()
    manifest = paths[0].parent / MANIFEST_FILE
    try:
        plan = Manifest.load(manifest).plan
    except UsageError:
        return MAIN_PROJECTS
    return [project.name for project in plan.projects if not project.extra and not project.prebuilt]


def _build_order(wheel: InspectedWheel) -> int:
    return MAIN_PROJECTS.index(wheel.project) if wheel.project in MAIN_PROJECTS else len(MAIN_PROJECTS)
