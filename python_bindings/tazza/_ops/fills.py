"""Fills. Shapes and values may be traced."""

from __future__ import annotations

from tazza._base.dtypes import FLOAT32, INT32, DTypeLike, as_dtype
from tazza._interop.devices import request_device
from tazza._ir.attributes import Attribute
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, as_integers, as_operand, convert, get_kind
from tazza._ir.options import ShapeLike, as_shape
from tazza._ir.primitives import dynamic_part, emit
from tazza._ops.define import Result, op


def place_fill(device: str | None) -> None:
    request_device(device, "a fill")


def emit_fill(name: str, shape: ShapeLike, *operands: Value, **entries: Attribute) -> Value:
    sizes = as_shape(shape)
    return emit(name, *operands, *dynamic_part(sizes), shape=sizes, static_sizes=sizes, **entries)


def _as_element(value: ArrayLike, dtype: DTypeLike | None) -> Value:
    operand = as_operand(value)
    if dtype is not None:
        return convert(operand, as_dtype(dtype))
    kind = get_kind(operand)
    if isinstance(kind, type):
        return convert(operand, FLOAT32 if kind is float else INT32)
    return convert(operand, kind)


@op(result=Result.ARRAY)
def constant_fill(
    shape: ShapeLike, value: ArrayLike, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Value:
    """One value everywhere. By default, a Python float gives float32 and a Python int int32.

    In every fill, `device` is "cpu", "cuda" or "cuda:N", and inside `jit` it places the whole
    function. None follows the other arrays of the call.
    """
    place_fill(device)
    return emit_fill("constant_fill", shape, _as_element(value, dtype))


@op(result=Result.ARRAY)
def diagonal_fill(
    shape: ShapeLike, value: ArrayLike, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Value:
    """`value` where all indices are equal, and zero elsewhere. The dtype is as in constant_fill."""
    place_fill(device)
    return emit_fill("diagonal_fill", shape, _as_element(value, dtype))


@op(result=Result.ARRAY)
def range_fill(
    shape: ShapeLike, *, dtype: DTypeLike = "float32", device: str | None = None
) -> Value:
    """Each element's row-major index."""
    place_fill(device)
    return emit_fill("range_fill", shape, dtype=as_dtype(dtype))


@op()
def lengths_range_fill(
    lengths: ArrayLike, *, dtype: DTypeLike = "int32", device: str | None = None
) -> Value:
    """0 to n - 1 for each length n, joined. The result's size depends on the data."""
    place_fill(device)
    counts = as_integers(lengths, None, "lengths")
    return emit("lengths_range_fill", counts, shape=None, dtype=as_dtype(dtype))
