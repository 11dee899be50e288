"""Checks random programs against NumPy, and prints those that fail.

TAZZA_TARGET caps the CPU features used. TAZZA_VERIFY=1 runs MLIR's verifier between passes.
TAZZA_TEST_GPU=1 makes --cuda use this machine's GPU, in place of the emulator.
"""

import argparse
import math
import sys
import time

from random_programs.modes import GRADIENTS, LARGE_VALUES, VALUES
from random_programs.runs import CPU_PIPELINES
from random_programs.search import count_allowed_skips, search

_PROGRESS_INTERVAL = 500
_SLOWEST_SHOWN = 8


def main():
    parser = argparse.ArgumentParser(prog="python -m random_programs", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first program")
    parser.add_argument("--count", type=int, default=1000, help="how many seeds to try")
    parser.add_argument("--jobs", type=int, default=1, help="how many worker processes to use")
    parser.add_argument("--seconds", type=float, default=math.inf, help="when to stop early")
    parser.add_argument("--cuda", action="store_true", help="check the GPU's code, not the CPU's")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--gradients", action="store_true", help="check tz.jvp and tz.vjp")
    kinds.add_argument("--large", action="store_true", help="use up to millions of elements")
    parser.add_argument("--no-shrink", action="store_true", help="print failures as generated")
    parser.add_argument("--show", action="store_true", help="print the programs instead")
    options = parser.parse_args()
    if options.count < 1 or options.jobs < 1:
        parser.error("--count and --jobs must be at least 1")

    mode = GRADIENTS if options.gradients else LARGE_VALUES if options.large else VALUES
    pipelines = ["cuda"] if options.cuda else CPU_PIPELINES
    seeds = range(options.seed, options.seed + options.count)
    if options.show:
        print("\n\n".join(mode.generate(seed)[0].write_snippet(pipelines[0]) for seed in seeds))
        return 0

    outcomes = search(
        seeds,
        mode=mode,
        pipelines=pipelines,
        jobs=options.jobs,
        shrinks=not options.no_shrink,
        seconds=options.seconds,
    )
    start, done, failed, skipped, slowest = time.monotonic(), 0, 0, 0, []

    def show_progress():
        counts = f"{done} programs, {failed} failed, {skipped} skipped"
        print(f"{counts}, {done / (time.monotonic() - start):.1f} a second", file=sys.stderr)

    for done, outcome in enumerate(outcomes, 1):
        slowest = sorted([*slowest, outcome], key=lambda each: -each.seconds)[:_SLOWEST_SHOWN]
        skipped += outcome.is_skipped
        if outcome.report:
            failed += 1
            print(outcome.report, end="\n\n", flush=True)
        if done % _PROGRESS_INTERVAL == 0:
            show_progress()
    if done % _PROGRESS_INTERVAL:
        show_progress()
    times = ", ".join(f"{each.seed} ({each.seconds:.1f} s)" for each in slowest)
    print(f"slowest seeds: {times}", file=sys.stderr)
    if skipped > count_allowed_skips(done):
        print("too many programs were skipped", file=sys.stderr)
        return 1
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
