"""Peak memory of `relbot publish` with a 1.9 GB wheel, uploaded to the GitHub stand-in. The bar is 150 MB.

    python benchmarks/upload_memory.py

The wheel is a sparse file and the stand-in only hashes it, so the run needs no disk space.
"""

import argparse
import io
import os
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from relbot import disk
from tests.publish.builds import edit_manifest, make_dist
from tests.support.github_standin import GitHubStandIn

BAR = 150e6
ZEROS = bytes(1_000_000)


class SparseFile(io.FileIO):
    def write(self, data):
        if data != ZEROS:
            return super().write(data)
        self.seek(len(data), os.SEEK_CUR)
        return len(data)


def make_build(dist, megabytes):
    wheel = dist / make_dist(dist).wheels[0].name
    with SparseFile(wheel, "r+") as file, zipfile.ZipFile(file, "a") as archive:  # noqa: SIM117
        with archive.open("torch/lib/libtorch_hip.so", "w") as member:
            for _ in range(megabytes):
                member.write(ZEROS)
    facts = {"size": wheel.stat().st_size, "sha256": disk.sha256(wheel)}
    edit_manifest(dist, lambda manifest: manifest["packages"][0].update(facts))
    return facts


def resident(processes):
    sizes = []
    for process in processes:
        with suppress(psutil.Error):
            sizes.append(process.memory_info().rss)
    return sizes


def measure(folder, env):
    """Peak bytes of relbot alone and together with its children, then wall and CPU seconds."""
    started, before = time.monotonic(), os.times()
    child = psutil.Popen(
        [sys.executable, "-m", "relbot", "publish", "dist"], cwd=folder, env=os.environ | env
    )
    alone = together = 0
    while child.poll() is None:
        with suppress(psutil.Error):
            sizes = resident([child, *child.children(recursive=True)]) or [0]
            alone, together = max(alone, sizes[0]), max(together, sum(sizes))
        time.sleep(0.02)
    if child.returncode:
        sys.exit("relbot publish failed")
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return alone, together, time.monotonic() - started, cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1900)
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as folder, GitHubStandIn() as hub:
        hub.largest_kept = len(ZEROS)
        sent = make_build(Path(folder, "dist"), megabytes)
        alone, together, wall, cpu = measure(folder, hub.env)
        arrived = hub.releases[0].assets[0]
        assert not hub.drafts and {"size": arrived.size, "sha256": arrived.sha256} == sent
        print(f"wheel {arrived.size / 1e6:,.0f} MB, {len(hub.api_requests)} API requests")
    print(f"peak memory: relbot {alone / 1e6:.0f} MB, with twine check {together / 1e6:.0f} MB")
    print(f"wall {wall:.1f} s, CPU {cpu:.1f} s, load average {os.getloadavg()[0]:.1f}")
    return together >= BAR


if __name__ == "__main__":
    sys.exit(main())
