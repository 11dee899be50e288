"""Measures what a function's constants cost: python -m bench.weights.

Each row is a chain of equal layers, run in a fresh process with an empty disk cache. What the
weights add is the difference from the same chain with the weights as arguments.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tazza as tz
from bench.host import describe_host, parse_count

_MIB = 1 << 20
_COLUMNS = 512


class Case(NamedTuple):
    name: str
    arrays: int
    mebibytes: int
    uses: int = 1
    is_frozen: bool = True
    # Whether a layer first works on its weights alone.
    scales: bool = False


CASES = (
    Case("1 MiB, used 260 times", 1, 1, uses=260),
    Case("32 MiB", 1, 32),
    Case("64 MiB", 1, 64),
    Case("50 of 4 MiB, not frozen", 50, 4, is_frozen=False),
    Case("100 of 4 MiB", 100, 4),
    Case("100 of 4 MiB, each scaled", 100, 4, scales=True),
)


class Costs(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    new_weights: float = 0
    new_compiles: int = 0
    library_bytes: int = 0


def _draw(case: Case, seed: int) -> list[Any]:
    generator, shape = (
        np.random.default_rng(seed),
        (case.mebibytes * _MIB // 4 // _COLUMNS, _COLUMNS),
    )
    return [generator.random(shape, np.float32) for _ in range(case.arrays)]


def _apply(case: Case, x: Any, weights: Sequence[Any], library: Any = tz) -> Any:
    for w in [*weights] * case.uses:
        if case.scales:
            w = library.sqrt(w) / 2
        x = (x * w).mean(axis=0) + 1
    return x


def _get_usage() -> tuple[float, float, int]:
    """The time, the CPU time, and the peak of memory in bytes."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
    return time.perf_counter(), time.process_time(), peak


def _time(work: Callable[[], Any]) -> tuple[Any, Costs]:
    before, result, after = _get_usage(), work(), _get_usage()
    return result, Costs(after[0] - before[0], after[1] - before[1], after[2] - before[2])


def _measure(case: Case, captures: bool) -> Costs:
    x, freeze = np.ones(_COLUMNS, np.float32), tz.constant if case.is_frozen else np.asarray

    def check(y: Any, values: Sequence[Any]) -> None:
        np.testing.assert_allclose(y, _apply(case, x.astype(np.float64), values, np), rtol=1e-4)

    with tempfile.TemporaryDirectory() as folder:
        os.environ["TAZZA_CACHE_DIR"] = f"{folder}/cache"
        tz.jit(lambda x: x.sum())(x)
        sources = _draw(case, seed=0)
        if not captures:
            function = tz.jit(lambda x, weights: _apply(case, x, weights))
            return _time(lambda: function(x, sources))[1]

        weights: list[Any] = []
        model = tz.jit(lambda x: _apply(case, x, weights))

        def call_with(values: Sequence[Any]) -> Any:
            weights[:] = map(freeze, values)
            return model(x)

        y, first = _time(lambda: call_with(sources))
        check(y, sources)
        others, count = _draw(case, seed=1), model.compile_count
        y, second = _time(lambda: call_with(others))
        check(y, others)
        size = model.export(f"{folder}/model", tz.Spec(x.shape, x.dtype))[1].stat().st_size
        return first._replace(
            new_weights=second.cpu_seconds,
            new_compiles=model.compile_count - count,
            library_bytes=size,
        )


def _measure_apart(case: Case, captures: bool) -> Costs:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure, (case, captures))


def _describe(case: Case, rounds: int) -> str:
    runs = [(_measure_apart(case, False), _measure_apart(case, True)) for _ in range(rounds)]
    passed, captured = (
        Costs(*map(statistics.median_low, zip(*costs, strict=True)))
        for costs in zip(*runs, strict=True)
    )
    size = case.arrays * case.mebibytes * _MIB
    cells = (
        case.name,
        f"{captured.seconds - passed.seconds:+.2f}",
        f"{captured.cpu_seconds - passed.cpu_seconds:+.2f}",
        f"{(captured.peak_bytes - passed.peak_bytes) / size:.2f}",
        f"{captured.new_weights:.2f}",
        f"{captured.new_compiles}",
        f"{captured.library_bytes / _MIB:.1f}",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.weights", description=__doc__)
    parser.add_argument("--rounds", type=parse_count, default=3, help="the median of these counts")
    parser.add_argument("--only", default="", metavar="TEXT", help="the rows whose names have this")
    options = parser.parse_args()
    cases = [case for case in CASES if options.only in case.name]
    if not cases:
        sys.exit(f"no row has '{options.only}' in its name")
    for subject, text in describe_host().items():
        print(f"{subject}: {text}")
    print(
        "\n| Weights | First call, added s | Added CPU s | Added copies "
        "| New weights, CPU s | Their compiles | Library, MiB |\n|---|---|---|---|---|---|---|"
    )
    for case in cases:
        print(_describe(case, options.rounds), flush=True)


if __name__ == "__main__":
    main()
