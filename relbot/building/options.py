"""How to build on this machine. Nothing here changes what the wheels are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from relbot.datafiles import DataFiles
from relbot.net import FetchPrivate


@dataclass(frozen=True)
class BuildOptions:
    out: Path
    work_dir: Path
    data: DataFiles
    jobs: int | None = None  # None follows cores and memory
    torch_wheel: Path | None = None  # the file of a plan's `given` torch
    interpreter: Path | None = None  # None finds one
    fresh: bool = False  # ignore finished wheels and half-built trees
    low_priority: bool = False  # give way to whatever else the machine runs
    tests_here: bool = True  # the GPU test, if the plan has one, will run on this machine
    cache: Literal["auto", "ccache", "sccache", "none"] = "auto"
    remote_cache: str | None = None
    disk_limit_gb: float = 100
    extra_hours: float = 4  # for each extra, so that one that hangs cannot use up the job's time
    # Saves a wheel that its plain address hides, as a private repository's does. False if it cannot.
    fetch_private: FetchPrivate | None = None
