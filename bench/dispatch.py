"""Times what one more kernel adds to a call: `python -m bench.dispatch`.

Each step of a chain needs all of the step before, so none can fuse. The difference between a long
chain and a short one leaves out the call itself. A tiny step stays on the calling thread, and all
of it counts as dispatch. A larger one uses all threads, and its dispatch is what it takes beyond
its share of one thread's time.
"""

import argparse
import functools
import math
import sys
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import tazza as tz
from bench.host import describe_host, parse_count

_SHORT, _LONG = 8, 72
_TINY_SIZE = 4
# A thread's share fits in its cache, and is scrambled until it takes several times the target.
# Were it quicker, a step that one thread did alone would meet the target too.
_ELEMENTS_FOR_EACH_THREAD = 1 << 15
_SCRAMBLES = 5
_CALLS_IN_A_ROUND = 50
_TARGET_ALONE, _TARGET_SHARED = 0.2, 2.0


def _make_chain(size: int, length: int, dynamic: bool) -> Callable[[], object]:
    def mix(vector: Any, matrix: Any) -> Any:
        for _ in range(length):
            terms = matrix + vector
            for _ in range(0 if size == _TINY_SIZE else _SCRAMBLES):
                terms = (terms ^ (terms >> 15)) * matrix
            vector = terms.sum(axis=1, dtype=np.uint32)
        return vector

    generator = np.random.default_rng(0)
    arguments = [generator.integers(1, 99, shape, np.uint32) for shape in (size, (size, size))]
    chain = tz.jit(mix, dynamic=dynamic)
    if (count := chain.lower(*arguments).kernel_count) < length:
        sys.exit(f"a chain of {length} steps has only {count} kernels")
    if not np.array_equal(chain(*arguments), mix(*arguments)):
        sys.exit(f"a chain of {length} steps gives a wrong result")
    return functools.partial(chain, *arguments)


def _time_step(size: int, dynamic: bool, thread_counts: list[int], rounds: int) -> list[float]:
    """Microseconds for a step on each number of threads. Noise only adds, so the least counts."""
    chains = {length: _make_chain(size, length, dynamic) for length in (_SHORT, _LONG)}
    least = {(threads, length): math.inf for threads in thread_counts for length in chains}
    for _ in range(rounds):
        for threads, length in least:
            tz.set_num_threads(threads)
            times = timeit.repeat(chains[length], number=1, repeat=_CALLS_IN_A_ROUND)
            least[threads, length] = min(least[threads, length], *times)
    return [(least[n, _LONG] - least[n, _SHORT]) / (_LONG - _SHORT) * 1e6 for n in thread_counts]


def _print_row(name: str, step: float, work: float, target: float) -> None:
    print(f"| {name} | {step:.3f} | {work:.3f} | {step - work:.3f} | {target} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=parse_count, default=10, help="the least time counts")
    rounds = parser.parse_args().rounds

    threads = tz.get_num_threads()
    print(f"{describe_host()['Machine']}, {threads} threads. Microseconds.\n")
    print("| Kernel | A step | Its arithmetic | Its dispatch | Target |\n|---|--:|--:|--:|--:|")
    for sizes, dynamic in (("static", False), ("dynamic", True)):
        (tiny,) = _time_step(_TINY_SIZE, dynamic, [threads], rounds)
        _print_row(f"Tiny, {sizes} sizes", tiny, 0, _TARGET_ALONE)
        size = math.isqrt(threads * _ELEMENTS_FOR_EACH_THREAD)
        alone, shared = _time_step(size, dynamic, [1, threads], rounds)
        _print_row(f"On all threads, {sizes} sizes", shared, alone / threads, _TARGET_SHARED)


if __name__ == "__main__":
    main()
