"""Tells the user what is about to be installed, and what can hurt."""

from pathlib import Path

from relbot import console, text
from relbot.client.install import machine_warnings
from relbot.client.install.line import Line
from relbot.model.names import TORCH
from relbot.presentation.notes.requirements import official_advice


def show(line: Line, download: Path | None) -> None:
    """Lists what will be installed, or else saved in the folder `download`."""
    build, installed = line.build, {} if download else line.interpreter.installed
    rows = [f"{build.key.title}, into {download or line.interpreter.prefix}:"]
    for one in line.packages:
        row = f"  {one.project} {one.version}"
        if old := installed.get(one.project):
            row += " (already there)" if old == one.version else f" (replaces {old})"
        rows.append(row)
    rows += [f"  {name}={value} whenever this Python runs" for name, value in build.runtime_env.items()]
    if size := sum(one.size for one in (line.packages if download else line.missing)):
        rows.append(f"Download: {text.megabytes(size)}, and the packages that torch requires.")
    if optional := [one.project for one in build.optional_extras if one not in line.extras]:
        rows.append(f"--extras would add {', '.join(optional)}.")
    if build.tested_on:
        rows.append(f"Tested on {text.one_line(build.tested_on)}.")
    rows += [f"Notes: {build.url}", *(f"  - {text.one_line(note)}" for note in build.notes)]
    if build.official_wheel:
        advice = official_advice(text.one_line(build.official_wheel))
        rows.append(f"An official wheel may serve you better: {advice}")
    console.log("\n".join(rows))
    for warning in machine_warnings.about_build(build, line.machine, for_this_machine=not download):
        console.warn(text.one_line(warning))
    earlier = line.earlier.still_in(line.interpreter) if line.earlier and not download else {}
    if earlier.get(TORCH) != line.versions.get(TORCH):
        for name in sorted(earlier.keys() - line.versions.keys()):
            console.warn(f"This release has no {name}, and the one that is installed fits the earlier torch.")
