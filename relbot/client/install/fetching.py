"""Downloads a build's files with their hashes checked, showing progress."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from relbot import console, text
from relbot.client.install.sources import ReleaseSource
from relbot.errors import CheckError, RemoteError
from relbot.model.catalogue import File

UNCHANGED = "The environment was not changed."


def fetch(files: Sequence[File], folder: Path, source: ReleaseSource) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TransferSpeedColumn

    terminal = sys.stderr.isatty()
    columns = (TextColumn("{task.description}"), BarColumn(), DownloadColumn(), TransferSpeedColumn())
    with Progress(*columns, console=Console(stderr=True), disable=not terminal) as progress:
        for file in files:
            if not terminal:
                console.log(
                    f"Downloading {file.name}" + (f" ({text.megabytes(file.size)})" if file.size else "")
                )
            task = progress.add_task(file.name.partition("-")[0], total=file.size or None)
            try:
                source.save(file.url, folder / file.name, file.sha256, partial(progress.advance, task))
            except (CheckError, RemoteError) as problem:
                problem.remedy = f"{UNCHANGED} {problem.remedy}"
                raise
