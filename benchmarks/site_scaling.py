"""Times the site's build from 100 and from 1,000 releases. The larger must take under ten times as long.

Run it from the checkout: python -m benchmarks.site_scaling
"""

import argparse
import itertools
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from relbot.datafiles import DataFiles
from relbot.presentation.site.pipeline import build_site
from relbot.recipes.query import Query
from relbot.recipes.registry import Recipes
from relbot.stores.folder import FolderStore
from tests.support.downloads import ON_A_CARD, add_release

SMALL, LARGE = 100, 1000
LIMIT = 10
ARCHS = ("gfx900", "gfx906", "gfx1010", "gfx1012", "gfx1150")
PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
RECIPES = Recipes(DataFiles())


def fill(store, count):
    """A matrix of 50 targets, built for one torch after another, with the real recipes' notes."""
    torches = (f"2.{minor}.{patch}" for minor in range(7, 17) for patch in range(2))
    for torch, arch, python, rocm in itertools.islice(
        itertools.product(torches, ARCHS, PYTHONS, ("6.4", "7.2")), count
    ):
        advice = RECIPES.resolve(Query((arch,), torch, python, rocm)).advice
        tag = "cp{0}-cp{0}-linux_x86_64".format(python.replace(".", ""))
        fields = {"wheel_tag": tag, "kernels": True, "verification": ON_A_CARD, "plan": {"advice": advice}}
        add_release(store, torch, arch, python, rocm, **fields)


def command(store):
    arguments = [sys.executable, "-m", "relbot", "index", "--store", store]
    subprocess.run(arguments, cwd=store, check=True, capture_output=True)


def without_start_up(store):
    folder = FolderStore(store)
    build_site(folder, store / "site", recipes=RECIPES, site_url=folder.site_url)


def cpu_seconds():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def measure(stores, runs):
    """{case: {releases: [(wall, CPU)]}}. The sizes take turns, so that other load hits both alike."""
    samples = defaultdict(lambda: defaultdict(list))
    for _, build, (count, store) in itertools.product(
        range(runs), (command, without_start_up), stores.items()
    ):
        shutil.rmtree(store / "site", ignore_errors=True)
        for state in ("from nothing", "catalogue reused"):
            wall, cpu = time.perf_counter(), cpu_seconds()
            build(store)
            case = f"{build.__name__.replace('_', ' ')}, {state}"
            samples[case][count].append((time.perf_counter() - wall, cpu_seconds() - cpu))
    return samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        stores = {count: Path(scratch, str(count)) for count in (SMALL, LARGE)}
        for count, store in stores.items():
            fill(store, count)
        samples = measure(stores, runs)
        sizes = {
            name: (stores[LARGE] / "site" / name).stat().st_size for name in ("index.html", "catalogue.json")
        }
    print(
        f"| Median of {runs}, wall / CPU | {SMALL} releases | {LARGE:,} releases | Ratio |\n|---|--:|--:|--:|"
    )
    worst = 0
    for case, by_count in samples.items():
        small, large = (
            [statistics.median(c) for c in zip(*by_count[n], strict=True)] for n in (SMALL, LARGE)
        )
        ratios = [big / little for little, big in zip(small, large, strict=True)]
        worst = max(worst, ratios[1])
        print(
            "| {} | {:.2f} / {:.2f} s | {:.2f} / {:.2f} s | {:.1f} / {:.1f} |".format(
                case, *small, *large, *ratios
            )
        )
    print(f"\nAt {LARGE:,}:", ", ".join(f"{name} {size / 1e6:.2f} MB" for name, size in sizes.items()))
    return worst >= LIMIT


if __name__ == "__main__":
    sys.exit(main())
