"""Tells the user what is about to be installed, and what can hurt."""

from relbot import console, text
from relbot.client.install.line import Line
from relbot.presentation.caveats import caveats
from relbot.presentation.notes.requirements import official_advice


def show(line: Line) -> None:
    build, installed = line.build, line.interpreter.installed
    rows = [f"{build.key.title}, for {line.interpreter.prefix}:"]
    for one in line.packages:
        row = f"  {one.project} {one.version}"
        if old := installed.get(one.project):
            row += " (already there)" if old == one.version else f" (replaces {old})"
        rows.append(row)
    rows += [f"  {name}={value} whenever this Python runs" for name, value in build.runtime_env.items()]
    if size := sum(one.size for one in line.missing):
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
    for caveat in caveats(build):
        console.warn(text.one_line(str(caveat)))
