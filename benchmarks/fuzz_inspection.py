"""Fuzzes the bundle, ELF, DLL and wheel readers. Exits with 1 if one raises anything but its refusal.

python -m benchmarks.fuzz_inspection [--seconds 120] [--first-seed 0]
"""

import argparse
import sys
import tempfile
import time
import traceback
from collections import Counter
from itertools import count
from pathlib import Path

from tests.inspection import fuzzing


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        share = args.seconds / len(fuzzing.TARGETS)
        return bool(sum(fuzz(target, args.first_seed, share, Path(folder)) for target in fuzzing.TARGETS))


def fuzz(target, first_seed, seconds, folder):
    outcomes, slowest, end = Counter(), 0.0, time.monotonic() + seconds
    for seed in count(first_seed):
        start = time.process_time()
        try:
            outcomes[fuzzing.attempt(target, seed, folder)] += 1
        except Exception:
            outcomes["faults"] += 1
            print(f"{target}, seed {seed}:\n{traceback.format_exc(limit=-3)}")
        slowest = max(slowest, time.process_time() - start)
        if time.monotonic() > end or outcomes["faults"] >= 5:
            break
    print(f"{target}: {outcomes.total():,} inputs, {dict(outcomes)}, slowest {slowest:.2f} CPU seconds")
    return outcomes["faults"]


if __name__ == "__main__":
    sys.exit(main())
