"""What flows through a graph while it is traced.

A tensor is a traced array, a NumPy array that is a constant, or a `Narrow`, or one of the classes
here. A sequence is a tuple of tensors, and an optional is its content or None.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._codes import decode
from tazza.onnx._narrow import Narrow

# Enough for the two pads of each axis.
MAX_LISTED = 2 * extend.MAX_RANK


@dataclass(frozen=True, eq=False)
class Listed:
    """A small tensor of integers or bools, some of which are dynamic sizes or data of rank 0."""

    elements: tuple[Any, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


@dataclass(frozen=True, eq=False)
class Fed:
    """A small tensor whose elements the trace would know if it knew those of some feeds."""

    array: Any
    feeds: frozenset[str]

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(self.array.shape)

    @property
    def dtype(self) -> Any:
        return self.array.dtype


@dataclass(frozen=True, eq=False)
class Unrounded:
    """A tensor of a half type, whose array is still in float32."""

    array: Any
    dtype: np.dtype[Any]

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(self.array.shape)


class FeedsNeededError(Exception):
    """Asks for another trace, which knows the elements of these feeds."""

    def __init__(self, feeds: frozenset[str]) -> None:
        self.feeds = feeds


def is_static(number: object) -> bool:
    # `isinstance` takes a traced int for an int.
    return type(number) in (bool, int, float)


def holds(comparison: object) -> bool:
    """Whether a comparison of sizes is true, and not false or left to run time."""
    return comparison is True


def is_small(shape: tuple[Any, ...]) -> bool:
    return all(map(is_static, shape)) and math.prod(shape) <= MAX_LISTED


def is_listed(value: Any) -> bool:
    return type(value) is Listed or (type(value) is np.ndarray and value.size <= MAX_LISTED)


def from_elements(elements: Iterable[Any], shape: tuple[int, ...], dtype: Any) -> Any:
    listed = tuple(elements)
    if all(map(is_static, listed)):
        return np.array(listed, dtype).reshape(shape)
    return Listed(listed, shape, np.dtype(dtype))


def from_sizes(sizes: Iterable[Any]) -> Any:
    listed = tuple(sizes)
    return from_elements(listed, (len(listed),), np.int64)


def get_elements(value: Any) -> list[Any]:
    """In row-major order. Those that only the running program knows are arrays of rank 0."""
    if type(value) is Listed:
        return list(value.elements)
    if type(value) is np.ndarray:
        return list(value.ravel().tolist())
    if type(value) is Fed:
        raise FeedsNeededError(value.feeds)
    return list(as_tensor(value).ravel())


def as_tensor(value: Any) -> Any:
    """A traced array, so that NumPy's functions on it go to the compiler."""
    if type(value) is Fed:
        return as_tensor(value.array)
    if type(value) is Unrounded:
        return value.array.astype(value.dtype)
    if type(value) is Listed:
        return tz.stack([tz.asarray(x, value.dtype) for x in value.elements]).reshape(value.shape)
    if type(value) is Narrow:
        raise tz.DTypeError(f"it cannot take {value.dtype}; cast or dequantize that first")
    if value is None or type(value) is tuple:
        kind = "nothing" if value is None else "a sequence"
        raise tz.DTypeError(f"it needs a tensor, but is given {kind}")
    return tz.asarray(value) if type(value) is np.ndarray else value


def as_decoded(value: Any) -> Any:
    """The same, with a narrow type's values in a type that holds them all."""
    return decode(value.codes, value.dtype) if type(value) is Narrow else as_tensor(value)


def as_tree(value: Any) -> Any:
    """A traced array, or a `Narrow` of one."""
    return Narrow(value.codes, value.dtype) if type(value) is Narrow else as_tensor(value)


def as_tensors(value: Any) -> Any:
    """The same for what may also be a sequence or an empty optional."""
    if type(value) is tuple:
        return tuple(map(as_tree, value))
    return None if value is None else as_tree(value)


def as_sequence(value: Any) -> tuple[Any, ...]:
    if type(value) is not tuple:
        raise tz.DTypeError(f"it needs a sequence, but is given {describe(value)}")
    return value


def as_sizes(value: Any) -> list[Any]:
    """Ints, which may be known only at run time."""
    if value.dtype.kind not in "iu":
        raise tz.DTypeError(f"it needs integers, but is given {describe(value)}")
    return [x if isinstance(x, int) else extend.read_size(x) for x in get_elements(value)]


def as_numbers(value: Any) -> list[Any]:
    """Python's own numbers. The compiled code serves just these."""
    elements = get_elements(value)
    if not all(isinstance(x, int) or is_static(x) for x in elements):
        raise tz.TraceError(
            f"it needs to know the values of its operand of {describe(value)} in order to compile, "
            "but they depend on data"
        )
    return [x if is_static(x) else int(x) for x in elements]


def get_only(elements: list[Any]) -> Any:
    if len(elements) != 1:
        raise tz.InvalidValueError(f"it needs one number, but is given {len(elements)}")
    return elements[0]


def describe(value: Any) -> str:
    if value is None:
        return "nothing"
    if type(value) is tuple:
        return f"a sequence of {len(value)}"
    sizes = (str(size) if is_static(size) else "?" for size in value.shape)
    return f"{value.dtype}[{', '.join(sizes)}]"
