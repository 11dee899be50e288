"""Judges a contestant's results."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from bench.kinds import FILLS, MAX_DRAW, Workload

# Peers sum naively in float32 and approximate their functions, so they get this many times the
# error that Tazza's contract allows.
PEER_LEEWAY = 10

# Small enough that the temporaries stay in cache.
_CHUNK = 1 << 14
_STANDARD_ERRORS = 6


class Expected(NamedTuple):
    value: Any
    # The greatest error of each element, or of all.
    bound: Any


def as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, (tuple, list)) else [results]


def describe_mismatch(
    w: Workload, results: list[Any], expected: list[Expected], is_peer: bool
) -> str | None:
    """None if the results are right."""
    shapes = [w.shape] if w.kind in FILLS else [each.value.shape for each in expected]
    wanted = [f"{w.dtype}{list(shape)}" for shape in shapes]
    found = [f"{result.dtype}{list(result.shape)}" for result in results]
    if found != wanted:
        return f"the results are {', '.join(found)}, not {', '.join(wanted)}"
    if not all(result.flags.c_contiguous for result in results):
        return "a result is a view, which leaves the work undone"
    if w.kind in FILLS:
        return _describe_bad_draws(w, results[0].ravel(), is_peer)
    for index, (result, each) in enumerate(zip(results, expected)):
        if fault := _describe_wrong_element(result, each, PEER_LEEWAY if is_peer else 1):
            return f"in result {index}, {fault}"
    return None


def _describe_wrong_element(result: Any, expected: Expected, leeway: int) -> str | None:
    actual, exact = result.ravel(), expected.value.ravel()
    bounds = np.broadcast_to(expected.bound.ravel(), exact.shape)
    if np.array_equal(actual[:_CHUNK], exact[:_CHUNK]) and np.array_equal(actual, exact):
        return None
    for start in range(0, exact.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        errors = abs(np.subtract(actual[part], exact[part], dtype=np.float64))
        is_right = errors <= bounds[part] * leeway
        if not is_right.all():
            at = start + int(is_right.argmin())
            return (
                f"element {at} is {actual[at]:.9g}, "
                f"not within {bounds[at] * leeway:.2g} of {exact[at]:.9g}"
            )
    return None


def _describe_bad_draws(w: Workload, draws: Any, is_peer: bool) -> str | None:
    # The bounds, the mean, the variance and the fourth standardized moment.
    low, high, mean, variance, kurtosis = {
        "uniform": (0, 1, 0.5, 1 / 12, 1.8),
        "gaussian": (-7, 7, 0, 1, 3),
        "uniform_int": (-MAX_DRAW, MAX_DRAW, 0, MAX_DRAW * (MAX_DRAW + 1) / 3, 1.8),
    }[w.kind]
    unit = draws.astype(np.float32)
    least, most = unit.min(), unit.max()
    # Some peers round a draw up to 1.
    if not low <= least <= most <= high or (w.kind == "uniform" and most == 1 and not is_peer):
        return f"the draws range from {least} to {most}"

    unit -= mean
    unit /= math.sqrt(variance)
    squares = unit * unit
    # The terms, their mean and their standard deviation.
    statistics = {
        "mean": (unit, 0, 1),
        "variance": (squares, 1, 1.5),
        "kurtosis": (squares * squares, kurtosis, 10),
        "correlation of neighbours": (unit * np.roll(unit, 1), 0, 1),
    }
    # float16 has few values to draw.
    bias = 5e-3 if w.dtype == "float16" else 0
    for name, (terms, wanted, deviation) in statistics.items():
        found = terms.mean()
        if abs(found - wanted) > bias + _STANDARD_ERRORS * deviation / math.sqrt(draws.size):
            return f"the standardized draws' {name} is {found:.4g}, not {wanted}"
    return None
