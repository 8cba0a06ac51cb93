"""Renders an inspection as JSON and as text."""

from collections.abc import Iterator
from typing import Any

from relbot import text
from relbot.inspection.findings import Binary, InspectedWheel, Inspection
from relbot.model.manifest import Requirements


def as_data(inspection: Inspection) -> dict[str, Any]:
    return {
        "files": [_wheel_data(wheel) for wheel in inspection.files],
        "problems": [{"id": problem.id, "message": problem.message} for problem in inspection.problems],
        "notes": list(inspection.notes),
        "requirements": inspection.requirements.to_data(),
    }


def as_lines(inspection: Inspection) -> Iterator[str]:
    for wheel in inspection.files:
        if wheel.identity:
            yield wheel.path.name
            yield f"  GPU code: {', '.join(wheel.archs) or 'none'}"
            yield from (
                f"    {binary.path}: {_bundles(binary)}" for binary in wheel.binaries if binary.bundles
            )
            yield from (f"    {path}: {arch}" for path, arch in wheel.kernel_packs.items())
    if needs := list(_needs(inspection.requirements)):
        yield from ["Needs", *needs]
    yield from (f"Note: {note}" for note in inspection.notes)
    yield from (f"Problem [{problem.id}]: {problem.message}" for problem in inspection.problems)
    if not inspection.problems:
        yield "No problems."


def _wheel_data(wheel: InspectedWheel) -> dict[str, Any]:
    return {
        "path": str(wheel.path),
        "archs": list(wheel.archs),
        "split": wheel.split,
        "libraries": [
            {"path": binary.path, "bundles": len(binary.bundles), "targets": binary.targets}
            for binary in wheel.binaries
            if binary.bundles
        ],
    }


def _bundles(binary: Binary) -> str:
    total = len(binary.bundles)
    targets = [name if count == total else f"{name} (in {count})" for name, count in binary.targets.items()]
    return f"{text.count(total, 'bundle')} for {', '.join(targets) or 'no GPU'}"


def _needs(needs: Requirements) -> Iterator[str]:
    rows = {
        "glibc": needs.glibc and f"{needs.glibc} or later",
        "libstdc++": needs.glibcxx and f"GLIBCXX_{needs.glibcxx} or later",
        "ROCm": ", ".join(needs.rocm_libraries),
        "other libraries": ", ".join(needs.other_libraries),
        "search paths left from the build": ", ".join(needs.search_paths),
    }
    return (f"  {name}: {value}" for name, value in rows.items() if value)
