"""Sequences, whose lengths are compiled in, and optionals."""

from __future__ import annotations

from typing import Literal

import numpy as np

import tazza as tz
from tazza.onnx._operators.common import at, resolve_axis
from tazza.onnx._operators.shapes import cut
from tazza.onnx._registry import Items, Number, Size, Tensor, Value, rule
from tazza.onnx._values import as_sizes, as_tensor, get_only
from tazza.onnx._walk import Body


def _resolve(position: int, items: Items, slack: int = 0) -> int:
    if not -len(items) <= position < len(items) + slack:
        raise tz.OutOfRangeError(f"position {position} is outside a sequence of {len(items)}")
    return position + len(items) if position < 0 else position


@rule("SequenceEmpty", idle=["dtype"])
def make_empty() -> Items:
    return ()


@rule("SequenceConstruct")
def construct(*items: Value) -> Items:
    return items


@rule("SequenceAt")
def get_item(items: Items, index: Size) -> Value:
    # A comparison is traced if only the running program knows the index.
    if type(index == 0) is bool:
        return items[_resolve(int(index), items)]
    try:
        stack = tz.stack([*map(as_tensor, items)])
    except tz.InvalidValueError:
        raise tz.TraceError("data can choose only among items of one shape") from None
    return stack[index]


@rule("SequenceInsert")
def insert(items: Items, item: Value, position: Number | None = None) -> Items:
    place = len(items) if position is None else _resolve(position, items, slack=1)
    return *items[:place], item, *items[place:]


@rule("SequenceErase")
def erase(items: Items, position: Number | None = None) -> Items:
    place = _resolve(-1 if position is None else position, items)
    return *items[:place], *items[place + 1 :]


@rule("SequenceLength")
def count(items: Items) -> Value:
    return np.array(len(items), np.int64)


@rule("ConcatFromSequence")
def join(items: Items, *, axis: int, new_axis: Literal[0, 1]) -> Tensor:
    return (tz.stack if new_axis else tz.concatenate)([*map(as_tensor, items)], axis)


@rule("SplitToSequence")
def split(x: Tensor, lengths: Value, *, axis: int, keepdims: int) -> Items:
    axis = resolve_axis(axis, x.ndim)
    if lengths is None:
        return tuple(x[at(axis, slice(i, i + 1) if keepdims else i)] for i in range(x.shape[axis]))
    if lengths.shape:
        return tuple(cut(x, as_sizes(lengths), axis))
    if (step := int(get_only(as_sizes(lengths)))) <= 0:
        raise tz.InvalidValueError(f"it cannot split into parts of {step}")
    return tuple(x[at(axis, slice(i, i + step))] for i in range(0, x.shape[axis], step))


@rule("SequenceMap")
def apply(items: Items, *others: Value, body: Body) -> list[Items]:
    columns = (x if type(x) is tuple else (x,) * len(items) for x in others)
    rows = [body(*row) for row in zip(items, *columns, strict=True)]
    return [tuple(row[i] for row in rows) for i in range(len(body.graph.outputs))]


@rule("Optional", idle=["type"])
def make_optional(content: Value) -> Value:
    return content


@rule("OptionalHasElement")
def has_element(optional: Value) -> Value:
    return np.array(optional is not None)


@rule("OptionalGetElement")
def get_element(optional: Value) -> Value:
    if optional is None:
        raise tz.InvalidValueError("its optional is empty")
    return optional
