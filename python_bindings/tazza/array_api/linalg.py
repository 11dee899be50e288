"""The part of the standard's linear algebra that needs no factorization."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from tazza._base.dtypes import DType
from tazza._tracing.advice import get_advice
from tazza._tracing.proxy import MissingAttributeError
from tazza.array_api._define import Array, Axes, compiled


@compiled
def matmul(x1: Array, x2: Array, /) -> Array:
    return x1 @ x2


@compiled
def matrix_transpose(x: Array, /) -> Array:
    return x.mT


@compiled
def tensordot(x1: Array, x2: Array, /, *, axes: int | Sequence[Sequence[int]] = 2) -> Array:
    return np.tensordot(x1, x2, axes)  # type: ignore[arg-type]


@compiled
def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    return np.linalg.vecdot(x1, x2, axis=axis)  # type: ignore[call-overload]


@compiled
def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    return np.linalg.cross(x1, x2, axis=axis)


@compiled
def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    return np.linalg.diagonal(x, offset=offset)


@compiled
def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    return np.linalg.matrix_norm(x, keepdims=keepdims, ord=ord)


@compiled
def matrix_power(x: Array, n: int, /) -> Array:
    return np.linalg.matrix_power(x, n)


@compiled
def outer(x1: Array, x2: Array, /) -> Array:
    return np.linalg.outer(x1, x2)


@compiled
def trace(x: Array, /, *, offset: int = 0, dtype: DType | None = None) -> Array:
    return np.linalg.trace(x, offset=offset, dtype=dtype)


@compiled
def vector_norm(
    x: Array, /, *, axis: Axes | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    return np.linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)  # type: ignore[arg-type]


def __getattr__(name: str) -> NoReturn:
    raise MissingAttributeError(f"{__name__} has no attribute '{name}'. {get_advice(name)}")
