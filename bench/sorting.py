"""Races sorts, searches, scatters and scans against NumPy: python -m bench.sorting.

Both sides run the same NumPy code on the same random data, and allocate their results.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import tazza as tz
from bench.host import describe_host, parse_count

_COUNT = 1 << 20
_SHAPES = (_COUNT,), (_COUNT // 1024, 1024), (_COUNT // 16, 16)


class Case(NamedTuple):
    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    # What NumPy runs instead, and what of either's result must agree.
    in_numpy: Callable[..., Any] | None = None
    digest: Callable[[Any], Any] = lambda result: result


def _find_top_k(x: Any, k: int) -> Any:
    indices = np.argpartition(x, -k)[..., -k:]
    order = np.argsort(-np.take_along_axis(x, indices, -1))
    indices = np.take_along_axis(indices, order, -1)
    return np.take_along_axis(x, indices, -1), indices


def _scatter(ufunc: np.ufunc | None) -> Callable[..., Any]:
    def scatter(x: Any, indices: Any, terms: Any) -> Any:
        x = x.copy()
        if ufunc is None:
            x[indices] = terms
        else:
            ufunc.at(x, indices, terms)
        return x

    return scatter


def _list_sorts(x: Any) -> Iterator[Case]:
    what, half = f"{x.dtype}{list(x.shape)}", x.shape[-1] // 2
    yield Case(f"sort {what}", np.sort, (x,))
    yield Case(f"argsort {what}", np.argsort, (x,), digest=lambda i: np.take_along_axis(x, i, -1))
    yield Case(
        f"partition {what}", lambda x: np.partition(x, half), (x,), digest=lambda y: y[..., half]
    )
    yield Case(
        f"top 8 of {what}",
        lambda x: tz.top_k(x, 8),
        (x,),
        lambda x: _find_top_k(x, 8),
        lambda pair: pair[0],
    )


def list_cases() -> Iterator[Case]:
    generator = np.random.default_rng(0)
    for dtype in "float32", "float64":
        for shape in _SHAPES:
            yield from _list_sorts(generator.standard_normal(shape).astype(dtype))
    x, labels = generator.standard_normal(_COUNT), generator.integers(0, 1000, _COUNT)
    yield Case("sort int64 of 1000 values", np.sort, (labels,))
    yield Case("median", np.median, (x,))
    yield Case("three quantiles", lambda x: np.quantile(x, [0.1, 0.5, 0.9]), (x,))
    yield Case("unique of 1000 values", np.unique, (labels,))
    yield Case("isin 100 values", np.isin, (x, x[:100]))
    yield Case("histogram of 100 bins", lambda x: np.histogram(x, 100)[0], (x,))
    for size in 1000, _COUNT:
        yield Case(f"searchsorted in {size}", np.searchsorted, (np.sort(x[:size]), x))
        arguments = x[:size], generator.integers(0, size, _COUNT), x
        for ufunc in None, np.add, np.maximum:
            name = f"{ufunc.__name__}.at" if ufunc else "assign"
            yield Case(f"{name} into {size}", _scatter(ufunc), arguments)
    for shape in _SHAPES[:2]:
        factors = 1 + x.reshape(shape) / 1000
        yield Case(f"cumprod {list(shape)}", lambda x: np.cumprod(x, -1), (factors,))
        yield Case(f"running max {list(shape)}", lambda x: np.maximum.accumulate(x, -1), (factors,))


def _time(function: Callable[..., Any], arguments: tuple[Any, ...]) -> float:
    start = time.perf_counter()
    function(*arguments)
    return 1e3 * (time.perf_counter() - start)


def _describe(case: Case, rounds: int) -> str:
    in_numpy = case.in_numpy or case.function
    compiled = tz.jit(lambda *arguments: case.function(*arguments))
    actual, expected = (case.digest(f(*case.arguments)) for f in (compiled, in_numpy))
    np.testing.assert_allclose(actual, expected, rtol=1e-12, err_msg=case.name)

    threads = tz.get_num_threads()
    columns = []
    for function, count in (in_numpy, threads), (compiled, 1), (compiled, threads):
        tz.set_num_threads(count)
        columns.append(statistics.median(_time(function, case.arguments) for _ in range(rounds)))
    cells = [case.name, *(f"{column:.2f}" for column in columns), f"{columns[0] / columns[2]:.1f}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.sorting", description=__doc__)
    parser.add_argument("--rounds", type=parse_count, default=9, help="the median of these counts")
    parser.add_argument("--only", default="", metavar="TEXT", help="the rows whose names have this")
    options = parser.parse_args()
    cases = [case for case in list_cases() if options.only in case.name]
    if not cases:
        sys.exit(f"no row has '{options.only}' in its name")
    for subject, text in describe_host().items():
        print(f"{subject}: {text}")
    print(
        f"\n| {_COUNT} elements | NumPy, ms | Tazza on one thread | On {tz.get_num_threads()} "
        "| Times as fast |\n|---|---|---|---|---|"
    )
    for case in cases:
        print(_describe(case, options.rounds), flush=True)


if __name__ == "__main__":
    main()
