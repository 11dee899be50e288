"""The standard's functions that make and convert arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from tazza._base.dtypes import DType
from tazza._base.errors import InvalidValueError
from tazza._interop import arrays
from tazza._interop.devices import request_device
from tazza._ir.graph import active_graph
from tazza._ir.operands import to_array
from tazza._jit.copies import to_device
from tazza._ops import creation
from tazza._ops.numpy_api import algebra, calculus
from tazza.array_api._define import Array, Shape, compiled


def _place(array: Array, device: str | None) -> Array:
    request_device(device, "a new array")
    return array


def asarray(
    obj: Any, /, *, dtype: DType | None = None, device: str | None = None, copy: bool | None = None
) -> Array:
    model = arrays.stand_in(obj)
    is_kept = isinstance(model, np.ndarray | np.generic) and (dtype is None or dtype == model.dtype)
    if copy is not None and not copy and not is_kept:
        raise InvalidValueError("copy=False, but it takes a copy to make this array")
    if active_graph.get() is not None:
        x = _place(creation.asarray(obj, dtype), device)
        return x.copy() if copy else x
    if not is_kept or copy:
        obj = creation.asarray(to_array(obj) if np.isscalar(obj) else obj, dtype)
    return obj if device is None else to_device(obj, device)


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Array:
    return asarray(x, device=device, copy=copy)


@compiled
def astype(x: Array, dtype: DType, /, *, copy: bool = True, device: str | None = None) -> Array:
    return _place(x.astype(dtype, copy=copy), device)


@compiled
def arange(
    start: Array | float,
    /,
    stop: Array | float | None = None,
    step: Array | float = 1,
    *,
    dtype: DType | None = None,
    device: str | None = None,
) -> Array:
    return _place(creation.arange(start, stop, step, dtype), device)


@compiled
def linspace(
    start: Array | float,
    stop: Array | float,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: str | None = None,
    endpoint: bool = True,
) -> Array:
    return _place(calculus.linspace(start, stop, num, endpoint, dtype=dtype), device)


@compiled
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType | None = None,
    device: str | None = None,
) -> Array:
    return _place(algebra.eye(n_rows, n_cols, k, dtype), device)


@compiled
def full(
    shape: Shape,
    fill_value: Array | float,
    *,
    dtype: DType | None = None,
    device: str | None = None,
) -> Array:
    return _place(creation.full(shape, fill_value, dtype), device)


@compiled
def zeros(shape: Shape, *, dtype: DType | None = None, device: str | None = None) -> Array:
    return _place(creation.zeros(shape, dtype), device)


@compiled
def ones(shape: Shape, *, dtype: DType | None = None, device: str | None = None) -> Array:
    return _place(creation.ones(shape, dtype), device)


@compiled
def full_like(
    x: Array, /, fill_value: Array | float, *, dtype: DType | None = None, device: str | None = None
) -> Array:
    return _place(creation.full_like(x, fill_value, dtype), device)


@compiled
def zeros_like(x: Array, /, *, dtype: DType | None = None, device: str | None = None) -> Array:
    return _place(creation.zeros_like(x, dtype), device)


@compiled
def ones_like(x: Array, /, *, dtype: DType | None = None, device: str | None = None) -> Array:
    return _place(creation.ones_like(x, dtype), device)


empty, empty_like = zeros, zeros_like


@compiled
def meshgrid(*arrays: Array, indexing: str = "xy") -> list[Array]:
    return [*np.meshgrid(*arrays, indexing=indexing)]  # type: ignore[call-overload]


@compiled
def tril(x: Array, /, *, k: int = 0) -> Array:
    return np.tril(x, k)


@compiled
def triu(x: Array, /, *, k: int = 0) -> Array:
    return np.triu(x, k)
