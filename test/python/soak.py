"""Calls from many threads on changing shapes, checking each result and that memory stays flat.

python test/python/soak.py --calls 1000000 --functions 2000
"""

import argparse
import gc
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import tazza as tz

ROUNDS = 10
# The pool of results is bounded, and this leaves room for how full it happens to be.
ALLOWED_GROWTH_MIB = 16


def scale(x, factor, *, shift):
    return x * factor + shift


def summarize(tree):
    return {"total": tree["x"].sum(1), "peak": tree["x"].max()}


def pad_rows(x, count):
    return np.concatenate([x, tz.zeros((count, x.shape[1]), x.dtype)])


def energy(x):
    return (x * x).sum()


SCALE, SUMMARIZE, PAD_ROWS = map(tz.jit, (scale, summarize, pad_rows))
SLOPE = tz.grad(tz.jit(energy))
# Whole numbers, whose sums are exact in any order.
DATA = np.random.default_rng(0).integers(-8, 8, 2**17).astype(np.float32)


def make_input(generator):
    limit = 360 if generator.random() < 0.01 else 60
    rows, columns = generator.randint(1, limit), generator.randint(1, limit)
    x = DATA[: rows * columns].reshape(rows, columns)
    return generator.choice([x, x, x.T, x[::-1, ::2]])


def call_once(generator):
    x = make_input(generator)
    match generator.randrange(7):
        case 0:
            pair = SCALE(x, 2.0, shift=x[0]), scale(x, 2.0, shift=x[0])
        case 1:
            pair = SUMMARIZE({"x": memoryview(x)})["total"], x.sum(1)
        case 2:
            count = generator.randrange(9)
            pair = PAD_ROWS(x, count), np.pad(x, [(0, count), (0, 0)])
        case 3:
            pair = SLOPE(x), 2 * x
        case 4:
            y = x.copy()
            pair = tz.negative(y, out=y), -x
        case 5:
            pair = tz.cumsum(x, axis=0), x.cumsum(0)
        case _:
            try:
                tz.take(x, np.array([x.size]))
            except tz.OutOfRangeError:
                return
            raise AssertionError("an index out of range was accepted")
    assert np.array_equal(*pair)


def call_many(seed, count):
    generator = random.Random(seed)
    for _ in range(count):
        call_once(generator)


def compile_and_drop(seed, count):
    x = DATA[:100]
    for number in range(seed * count, (seed + 1) * count):
        assert np.array_equal(tz.jit(lambda x, n=number: x + n)(x), x + number)


def get_resident_mib():
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def soak(work, total, threads):
    """Returns how far memory grew after the first half, in which compiles and tables settle."""
    count, sizes = -(-total // (ROUNDS * threads)), []
    with ThreadPoolExecutor(threads) as pool:
        for turn in range(ROUNDS):
            seeds = range(turn * threads, (turn + 1) * threads)
            list(pool.map(work, seeds, [count] * threads))
            sizes.append(get_resident_mib())
    print(f"{work.__name__} x {total}, MiB after each tenth:", *(f"{size:.1f}" for size in sizes))
    return sizes[-1] - sizes[ROUNDS // 2 - 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--functions", type=int, default=2000, help="to compile and drop")
    parser.add_argument("--threads", type=int, default=8)
    options = parser.parse_args()
    os.environ["TAZZA_CACHE_DIR"] = ""
    growth = max(
        soak(call_many, options.calls, options.threads),
        soak(compile_and_drop, options.functions, options.threads),
    )
    print("compiles:", *(f.compile_count for f in (SCALE, SUMMARIZE, PAD_ROWS, SLOPE)))
    if growth > ALLOWED_GROWTH_MIB:
        sys.exit(f"memory grew by {growth:.1f} MiB in a second half")


if __name__ == "__main__":
    main()
