"""Checks drawn products and convolutions against NumPy, and prints those that fail.

TAZZA_TARGET caps the CPU features used. TAZZA_VERIFY=1 runs MLIR's verifier between passes.
"""

import argparse
import multiprocessing
import sys
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

from drawn_products import cores
from drawn_products.check import MOST_WORK, ROUTES, check
from drawn_products.kinds import KINDS, draw
from drawn_products.problem import Problem


def count_failures(problems, route):
    """Checks in another process, so that a crash costs only one problem."""
    failures, worker = 0, None
    for name, problem in problems.items():
        worker = worker or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        if error := worker.submit(check, problem, route).exception():
            failures += 1
            print(f"# {name}, {type(error).__name__}: {error}\n{problem!r}\n", flush=True)
            if isinstance(error, BrokenProcessPool):
                worker = None
    return failures


def main():
    parser = argparse.ArgumentParser(prog="python -m drawn_products", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first problem")
    parser.add_argument("--count", type=int, default=100, help="how many seeds to try")
    parser.add_argument("--kind", choices=KINDS, action="append", help="by default, each in turn")
    parser.add_argument("--route", choices=ROUTES, default="tuned")
    parser.add_argument("--show", action="store_true", help="print the problems instead")
    parser.add_argument("--problem", help="check this one, as it was printed, in this process")
    options = parser.parse_args()
    if options.problem:
        check(eval(options.problem, vars(cores) | {"Problem": Problem}), options.route)
        return 0

    kinds, problems = options.kind or KINDS, {}
    for seed in range(options.seed, options.seed + options.count):
        kind = kinds[seed % len(kinds)]
        problems[f"{kind}, seed {seed}"] = draw(kind, seed, MOST_WORK[options.route])
    if options.show:
        print(*problems.values(), sep="\n")
        return 0
    failures = count_failures(problems, options.route)
    print(f"{len(problems)} problems, {failures} failed", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
