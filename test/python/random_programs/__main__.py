"""Checks random programs on both pipelines against NumPy, and prints those that fail.

TAZZA_TARGET caps the CPU features used. TAZZA_VERIFY=1 runs MLIR's verifier between passes.
"""

import argparse
import sys
import time

from random_programs.search import search

_PROGRESS_INTERVAL = 500


def main():
    parser = argparse.ArgumentParser(prog="python -m random_programs", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first program")
    parser.add_argument("--count", type=int, default=1000, help="how many seeds to try")
    parser.add_argument("--jobs", type=int, default=1, help="how many worker processes to use")
    parser.add_argument("--no-shrink", action="store_true", help="print failures as generated")
    options = parser.parse_args()
    if options.count < 1 or options.jobs < 1:
        parser.error("--count and --jobs must be at least 1")

    seeds = range(options.seed, options.seed + options.count)
    outcomes = search(seeds, jobs=options.jobs, shrinks=not options.no_shrink)
    start, failed = time.monotonic(), 0
    for done, (_, report) in enumerate(outcomes, 1):
        if report:
            failed += 1
            print(report, end="\n\n", flush=True)
        if done % _PROGRESS_INTERVAL == 0 or done == options.count:
            rate = done / (time.monotonic() - start)
            print(f"{done} programs, {failed} failed, {rate:.1f} a second", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
