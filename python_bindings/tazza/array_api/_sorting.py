"""The standard's functions that sort and search, and those of sets."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from tazza._ops import sorting
from tazza.array_api._define import Array, compiled


@compiled
def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    return sorting.sort(x, axis, descending=descending)


@compiled
def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    return sorting.argsort(x, axis, descending=descending)


@compiled
def searchsorted(
    x1: Array, x2: Array, /, *, side: Literal["left", "right"] = "left", sorter: Array = None
) -> Array:
    return np.searchsorted(x1, x2, side, sorter)


@compiled
def isin(x1: Array, x2: Array, /, *, invert: bool = False) -> Array:
    return np.isin(x1, x2, invert=invert)


@compiled
def unique_all(x: Array, /) -> Any:
    return np.unique_all(x)


@compiled
def unique_counts(x: Array, /) -> Any:
    return np.unique_counts(x)


@compiled
def unique_inverse(x: Array, /) -> Any:
    return np.unique_inverse(x)


@compiled
def unique_values(x: Array, /) -> Array:
    return np.unique_values(x)
