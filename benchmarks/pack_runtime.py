"""Packs this machine's ROCm for one GPU, measures that, and inspects the wheel.

python benchmarks/pack_runtime.py gfx906 FOLDER       leaves the wheel in FOLDER
"""

import json
import os
import resource
import sys
import tempfile
import zipfile
from pathlib import Path

from relbot.building.toolchain.discovery import system_name
from relbot.machine.rocm import find_installations
from relbot.rocm import gaps
from relbot.rocm.packing import runtime_wheel


def main(gpu: str, out: Path) -> None:
    rocm = find_installations()[0]
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        before = sum(os.times()[:4])
        selection = runtime_wheel.select(rocm, [gpu], os.environ)
        packed = runtime_wheel.pack(selection, system_name(), Path(scratch), print)
        cpu = sum(os.times()[:4]) - before
        wheel = packed.rename(out / packed.name)
        own, child = (
            resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(scratch)
            installed = sum(member.file_size for member in archive.infolist())
        lacking = gaps.find(Path(scratch, runtime_wheel.PACKAGE), [gpu])
    figures = {
        "wheel": wheel.name,
        "libraries_mb": sum(library.path.stat().st_size for library in selection.libraries.values()) // 10**6,
        "installed_mb": installed // 10**6,
        "wheel_mb": wheel.stat().st_size // 10**6,
        "cpu_seconds": round(cpu),
        "peak_mb": (own + child) * 1024 // 10**6,  # at most: relbot's own peak, and patchelf's
        "lacking": [gap.library for gap in lacking],
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
