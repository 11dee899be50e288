"""The standard's functions that rearrange, join and index arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tazza._base.errors import InvalidValueError
from tazza._ir import broadcasting
from tazza._ops import shapes
from tazza._ops.numpy_api import editing
from tazza._tracing.proxy import unwrap
from tazza._tracing.scalars import wrap_size
from tazza.array_api._define import Array, Axes, Shape, compiled


@compiled
def broadcast_arrays(*arrays: Array) -> list[Array]:
    return [*np.broadcast_arrays(*arrays)]


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(wrap_size, broadcasting.broadcast_shapes([(), *unwrap(shapes)])))


@compiled
def broadcast_to(x: Array, /, shape: Shape) -> Array:
    return np.broadcast_to(x, shape)


@compiled
def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    return np.concatenate(arrays, axis)


@compiled
def expand_dims(x: Array, /, axis: Axes = 0) -> Array:
    return np.expand_dims(x, axis)


@compiled
def flip(x: Array, /, *, axis: Axes | None = None) -> Array:
    return np.flip(x, axis)


@compiled
def moveaxis(x: Array, source: Axes, destination: Axes, /) -> Array:
    return np.moveaxis(x, source, destination)


@compiled
def permute_dims(x: Array, /, axes: tuple[int, ...]) -> Array:
    return np.transpose(x, axes)


@compiled
def repeat(x: Array, repeats: Array | int, /, *, axis: int | None = None) -> Array:
    return np.repeat(x, repeats, axis)


@compiled
def reshape(x: Array, /, shape: Shape, *, copy: bool | None = None) -> Array:
    """A traced array has no layout, so it can always be viewed."""
    reshaped = shapes.reshape(x, shape)
    return reshaped.copy() if copy else reshaped


@compiled
def roll(x: Array, /, shift: Shape, *, axis: Axes | None = None) -> Array:
    return np.roll(x, shift, axis)


@compiled
def squeeze(x: Array, /, axis: Axes) -> Array:
    return np.squeeze(x, axis)


@compiled
def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    return np.stack(arrays, axis)


@compiled
def tile(x: Array, repetitions: tuple[int, ...], /) -> Array:
    return np.tile(x, repetitions)


@compiled
def unstack(x: Array, /, *, axis: int = 0) -> Sequence[Array]:
    return editing.unstack(x, axis=axis)


@compiled
def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    if axis is None and x.ndim != 1:
        raise InvalidValueError(f"take needs an axis for an array of rank {x.ndim}")
    return np.take(x, indices, axis)


@compiled
def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    return np.take_along_axis(x, indices, axis)


@compiled
def where(condition: Array, x1: Array, x2: Array, /) -> Array:
    return np.where(condition, x1, x2)


@compiled
def nonzero(x: Array, /) -> tuple[Any, ...]:
    return np.nonzero(x)
