"""The process in which one contestant's products are checked and timed."""

import itertools
import statistics
import time
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from bench.cpu.contestants import THREADS, Call
from bench.kinds import Workload
from bench.processes import serve

_TURN_SECONDS, _LEAST_CALLS, _LONG_SECONDS = 0.1, 3, 0.5
# The weights repeat after a prime number of outputs, so that all are checked at little cost.
_PERIOD, _BLOCK = 251, 32
_FLOAT32_BOUND, _BFLOAT16_ROUNDING = 1e-4, 2**-8


def _draw_weights(width: str, terms: int) -> list[Any]:
    generator = np.random.default_rng(0)
    if width == "int8":
        values = generator.integers(-128, 128, (_PERIOD, terms), np.int8)
        return [values, generator.random((_PERIOD, 1), np.float32)]
    if width == "int4":
        nibbles = generator.integers(0, 256, (_PERIOD, terms // _BLOCK, _BLOCK // 2), np.uint8)
        return [nibbles, generator.random((_PERIOD, terms // _BLOCK, 1)).astype(np.float16)]
    return [generator.standard_normal((_PERIOD, terms)).astype(width)]


def _widen(values: Any, scales: Any = None) -> Any:
    if values.dtype == np.uint8:
        levels = np.stack([values & 15, values >> 4], axis=-1).reshape(*scales.shape[:2], _BLOCK)
        return ((levels.astype(np.float32) - 8) * scales).reshape(values.shape[0], -1)
    return values.astype(np.float32) if scales is None else values.astype(np.float32) * scales


def _multiply_exactly(a: Any, b: Any) -> tuple[Any, Any]:
    """The product, and the error that sums in float32 may have."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    return a @ b, _FLOAT32_BOUND * (abs(a) @ abs(b))


def _check(actual: Any, expected: Any, bound: Any) -> None:
    if actual.shape != expected.shape:
        raise ValueError(f"its result has shape {actual.shape}, not {expected.shape}")
    if wrong := np.count_nonzero(~(abs(actual.astype(np.float64) - expected) <= bound)):
        raise ValueError(f"{wrong} of its {expected.size} results are wrong")


def _draw_factors(dtype: str, rows: int, terms: int, columns: int) -> tuple[Any, Any]:
    generator, left, right = np.random.default_rng(0), (rows, terms), (terms, columns)
    if dtype == "int8":
        a = generator.integers(0, 256, left, np.uint8)
        return a, generator.integers(-128, 128, right, np.int8)
    a, b = generator.standard_normal(left), generator.standard_normal(right)
    return a.astype(dtype), b.astype(dtype)


def _time(call: Call) -> float:
    """The first call only warms the caches, unless it is so long that they do not matter."""
    marks = [time.perf_counter()]
    while len(marks) <= _LEAST_CALLS or marks[-1] < marks[0] + _TURN_SECONDS:
        call()
        marks.append(time.perf_counter())
        if marks[1] - marks[0] > _LONG_SECONDS:
            return marks[1] - marks[0]
    return statistics.median(b - a for a, b in itertools.pairwise(marks[1:]))


class Runner:
    """Each public method is a request. Those that open a workload replace the last one."""

    def start(self) -> str:
        self._calls: list[Call] = []
        return ""

    def open_floor(self, size: int) -> None:
        from bench.cpu.contestants import floor

        entry = floor.enter("floor", Workload("read", "sum", (size,), "uint8"), [])
        assert entry
        self._calls = entry.calls

    def open_row(self, width: str, terms: int, size: int) -> int:
        """One row times constants of about `size` bytes. Returns their exact size."""
        import tazza as tz

        self._calls = []
        period = _draw_weights(width, terms)
        outputs = size // sum(part[0].nbytes for part in period) // 64 * 64
        places = np.arange(outputs) % _PERIOD
        parts = [tz.constant(part[places]) for part in period]
        row = np.random.default_rng(1).standard_normal((1, terms), np.float32)
        multiply = tz.jit(lambda x: x @ _widen(*map(tz.asarray, parts)).T)
        _check(multiply(row), *(x[:, places] for x in _multiply_exactly(row, _widen(*period).T)))
        self._calls = [lambda: multiply(row)]
        return sum(part.nbytes for part in parts)

    def open_product(self, who: str, dtype: str, sizes: tuple[int, ...], is_constant: bool) -> None:
        a, b = _draw_factors(dtype, *sizes)
        expected, bound = _multiply_exactly(a, b)
        fetch: Callable[[Any], Any] = np.asarray
        if who == "torch":
            import torch

            torch.set_num_threads(THREADS)
            x, y = (torch.from_numpy(x.astype(np.float32)).to(torch.bfloat16) for x in (a, b))
            self._calls, fetch = [lambda: x @ y], lambda result: result.float().numpy()
        else:
            import tazza as tz

            sums, weights = "int32" if dtype == "int8" else None, tz.constant(b)
            by_constant = tz.jit(lambda a: tz.matmul(a, weights, dtype=sums))
            by_argument = tz.jit(lambda a, b: tz.matmul(a, b, dtype=sums))
            self._calls = [lambda: by_constant(a) if is_constant else by_argument(a, b)]
        if a.dtype == ml_dtypes.bfloat16:
            bound += _BFLOAT16_ROUNDING * abs(expected)
        bound *= 0 if dtype == "int8" else 10 if who == "torch" else 1
        _check(fetch(self._calls[0]()), expected, bound)

    def time(self) -> float:
        """The median seconds of a turn's calls, in the fastest way."""
        return min(map(_time, self._calls))


if __name__ == "__main__":
    serve(Runner())
