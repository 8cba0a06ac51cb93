"""Times `relbot inspect` against `python -m zipfile -t` on a wheel that holds one large GPU library.

    python benchmarks/inspect_wheel.py LIBRARY FOLDER [--auditwheel PROGRAM]

The wheel is made once and kept in FOLDER. Exits with 1 above 1.5 times the time, or 200 MB.
"""

import argparse
import base64
import hashlib
import os
import shutil
import statistics
import subprocess
import sys
import time
import zipfile
from pathlib import Path

MAX_RATIO, MAX_MEGABYTES = 1.5, 200


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", type=Path, help="such as Debian's librocblas.so or librocsparse.so")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--auditwheel", default=shutil.which("auditwheel"))
    args = parser.parse_args()
    wheel = make_wheel(args.library, args.folder)
    print(f"{args.library.stat().st_size / 1e6:,.0f} MB in a wheel of {wheel.stat().st_size / 1e6:,.0f} MB")
    commands = {
        "python -m zipfile -t": [sys.executable, "-m", "zipfile", "-t", wheel],
        "relbot inspect": [sys.executable, "-m", "relbot", "inspect", wheel],
    }
    # Interleaved, so that a busy spell hits both alike.
    rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(args.rounds)]
    results = {
        name: [*map(statistics.median, zip(*(r[name] for r in rounds), strict=True))] for name in commands
    }
    if args.auditwheel:
        results["auditwheel show"] = measure([args.auditwheel, "show", wheel])
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores\n")
    print("| Command | Wall time | CPU time | Peak memory |\n|---|---|---|---|")
    for name, (wall, cpu, memory) in results.items():
        print(f"| `{name}` | {wall:.1f} s | {cpu:.1f} s | {memory:.0f} MB |")
    (base_wall, base_cpu, _), (wall, cpu, memory), *_ = results.values()
    print(f"\n{wall / base_wall:.2f} times the wall time, {cpu / base_cpu:.2f} times the CPU time")
    return max(wall / base_wall, cpu / base_cpu) > MAX_RATIO or memory >= MAX_MEGABYTES


def make_wheel(library, folder):
    name = library.name.partition(".")[0]
    wheel, info = folder / f"{name}-1-cp312-cp312-linux_x86_64.whl", f"{name}-1.dist-info"
    if wheel.exists():
        return wheel
    folder.mkdir(parents=True, exist_ok=True)
    partial = wheel.with_suffix(".part")
    with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(library, f"{name}/{library.name}")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        fields = "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: cp312-cp312-linux_x86_64\n"
        archive.writestr(f"{info}/WHEEL", fields)
        rows = [record_row(archive, entry) for entry in archive.infolist()]
        archive.writestr(f"{info}/RECORD", "".join(rows) + f"{info}/RECORD,,\n")
    return partial.rename(wheel)


def record_row(archive, entry):
    with archive.open(entry) as file:
        digest = base64.urlsafe_b64encode(hashlib.file_digest(file, "sha256").digest())
    return f"{entry.filename},sha256={digest.decode().rstrip('=')},{entry.file_size}\n"


def measure(command):
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    sys.exit(main())
