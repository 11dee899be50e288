"""Arithmetic on shapes, which is done while tracing so that sizes stay symbolic.

A model computes its shapes with the same operators as its data. A node whose inputs are all small
and listed gives such a result too. Any other, and any case that is not plain, goes to the compiler.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._codes import BITS
from tazza.onnx._graph import Node
from tazza.onnx._narrow import Narrow
from tazza.onnx._values import (
    MAX_LISTED,
    Fed,
    as_numbers,
    from_elements,
    get_elements,
    holds,
    is_listed,
    is_small,
    is_static,
)

_MAX_POWER = 4


class _NotPlainError(Exception):
    pass


def _require(condition: object) -> None:
    if not holds(condition):
        raise _NotPlainError


def _divide(a: Any, b: Any) -> Any:
    if type(a) is float:
        return a / b
    _require(b > 0)
    return a // b if holds(a >= 0) else extend.max_size(a, 0) // b - extend.max_size(-a, 0) // b


def _take_modulus(a: Any, b: Any, *, fmod: int) -> Any:
    _require(type(a) is not float and holds(b > 0) and (not fmod or holds(a >= 0)))
    return a % b


def _choose_extreme(
    of_sizes: Callable[[Any, Any], Any], of_floats: Callable[[Any, Any], Any]
) -> Callable[..., Any]:
    def fold(*numbers: Any) -> Any:
        if type(numbers[0]) is float:
            return float(functools.reduce(of_floats, numbers))
        _require(all(isinstance(x, int) and x.__class__ is not bool for x in numbers))
        return functools.reduce(of_sizes, numbers)

    return fold


_find_greatest = _choose_extreme(extend.max_size, np.maximum)
_find_least = _choose_extreme(extend.min_size, np.minimum)


def _choose(condition: Any, a: Any, b: Any) -> Any:
    if is_static(condition):
        return a if condition else b
    _require(type(a) is not float)
    return tz.where(condition, a, b)


def _raise(base: Any, exponent: Any) -> Any:
    if type(base) is float:
        _require(is_static(exponent))
        return math.pow(base, exponent)
    _require(isinstance(base, int) and is_static(exponent) and exponent in range(_MAX_POWER + 1))
    return base ** int(exponent)


_TESTS: dict[str, Callable[..., Any]] = {
    "And": operator.and_,
    "Equal": operator.eq,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
    "Not": lambda a: a ^ True,
    "Or": operator.or_,
    "Xor": operator.xor,
}
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Abs": abs,
    "Add": operator.add,
    "Ceil": math.ceil,
    "Div": _divide,
    "Floor": math.floor,
    "Max": _find_greatest,
    "Min": _find_least,
    "Mod": _take_modulus,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Pow": _raise,
    "Reciprocal": lambda a: 1 / a,
    "Round": round,
    "Sqrt": math.sqrt,
    "Sub": operator.sub,
    "Where": _choose,
    **_TESTS,
}
# These only move the elements of their first input, or for `Concat` of all. Their rules use nothing
# but NumPy's functions, and so can be run on the elements' positions.
_MOVES = frozenset(
    "Concat Expand Flatten Gather Reshape Slice Split Squeeze Tile Transpose Unsqueeze".split()  # noqa: SIM905
)


def _fold_elementwise(node: Node, inputs: list[Any]) -> Any:
    shape = np.broadcast_shapes(*(x.shape for x in inputs))
    _require(math.prod(shape) <= MAX_LISTED)
    columns = []
    for x in inputs:
        elements = get_elements(x)
        places = np.broadcast_to(np.arange(len(elements)).reshape(x.shape), shape)
        columns.append([elements[place] for place in places.flat])
    function = functools.partial(_ELEMENTWISE[node.operator], **node.attributes)
    dtype = np.bool if node.operator in _TESTS else inputs[node.operator == "Where"].dtype
    results = [*map(function, *columns)]
    if node.operator in ("Ceil", "Floor", "Round"):
        results = [*map(math.copysign, results, columns[0])]
    return from_elements(results, shape, dtype)


def _fold_move(node: Node, inputs: list[Any]) -> list[Any]:
    assert node.rule is not None
    count = len(inputs) if node.operator == "Concat" else 1
    elements: list[Any] = []
    operands: list[Any] = []
    for x in inputs[:count]:
        operands.append(np.arange(math.prod(x.shape)).reshape(x.shape) + len(elements))
        elements += get_elements(x)
    for x in inputs[count:]:
        _require(x is None or type(x) is np.ndarray)
        operands.append(x if x is None or node.operator == "Gather" else as_numbers(x))
    if node.operator in ("Expand", "Tile"):
        _require(len(elements) * math.prod(operands[1]) <= MAX_LISTED)
    moved = node.rule.function(*operands, **node.attributes)
    return [
        from_elements((elements[place] for place in part.flat), part.shape, inputs[0].dtype)
        for part in (moved if isinstance(moved, list) else [moved])
    ]


def _fold_cast(x: Any, *, to: Any, **narrow_options: object) -> Any:
    _require(to not in BITS)
    elements = get_elements(x)
    if type(x) is not np.ndarray:
        _require(to in (np.int32, np.int64) and x.dtype.kind == "i")
        _require(all(isinstance(element, int) for element in elements) or to == x.dtype)
        return from_elements(elements, x.shape, to)
    if to.kind in "iu":
        return from_elements(map(int, elements), x.shape, to)
    # Through a Python float, a longer integer would be rounded twice.
    _require(all(type(element) is float or abs(element) <= 2**53 for element in elements))
    return from_elements(elements, x.shape, to)


def _fold_fill(shape: Any, *, value: Any = None) -> Any:
    sizes = tuple(get_elements(shape))
    _require(is_small(sizes) and type(value) is np.ndarray and value.size == 1)
    return np.full(sizes, value.reshape(()))


def _fold_range(*bounds: Any, stash_type: object = None) -> Any:
    numbers = [number for bound in bounds for number in get_elements(bound)]
    _require(len(numbers) == 3 and all(type(number) is int for number in numbers))
    steps = range(*numbers)
    _require(len(steps) <= MAX_LISTED)
    return np.array(steps, bounds[0].dtype)


def _fold_reduction(
    combine: Callable[..., Any],
    x: Any,
    axes: Any = None,
    *,
    keepdims: int,
    noop_with_empty_axes: int = 0,
) -> Any:
    listed = axes if axes is None or type(axes) is list else as_numbers(axes)
    _require(len(x.shape) == 1)
    _require(listed in ([0], [-1]) or not (listed or noop_with_empty_axes))
    return from_elements([combine(*get_elements(x))], (1,) * bool(keepdims), x.dtype)


_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "ReduceMax": _find_greatest,
    "ReduceMin": _find_least,
    "ReduceProd": lambda *numbers: math.prod(numbers),
    "ReduceSum": lambda *numbers: sum(numbers),
}
_OTHERS: dict[str, Callable[..., Any]] = {
    "Cast": _fold_cast,
    "CastLike": lambda x, like, **options: _fold_cast(x, to=like.dtype),
    "ConstantOfShape": _fold_fill,
    "Range": _fold_range,
    **{name: functools.partial(_fold_reduction, x) for name, x in _REDUCTIONS.items()},
}


def _list_data(node: Node, inputs: list[Any]) -> list[Any]:
    """The inputs whose elements matter."""
    return [x for x in inputs[: 1 if node.operator == "CastLike" else None] if x is not None]


def _has_fold(node: Node) -> bool:
    tables = _ELEMENTWISE, _MOVES, _OTHERS
    return node.rule is not None and any(node.operator in table for table in tables)


def _joins_sizes(node: Node, inputs: list[Any]) -> bool:
    """A shape in which only some sizes come from data keeps the others."""
    return (
        node.operator == "Concat"
        and any(map(is_listed, inputs))
        and all(type(x) not in (tuple, Fed) and len(x.shape) == 1 for x in inputs)
        and all(x.dtype == np.int64 and is_small(x.shape) for x in inputs)
    )


def fold(node: Node, inputs: list[Any]) -> list[Any] | None:
    """The node's results, if they can be listed."""
    if not _has_fold(node):
        return None
    data = _list_data(node, inputs)
    if not (all(map(is_listed, data)) or _joins_sizes(node, data)):
        return None
    try:
        with np.errstate(all="ignore"):
            if node.operator in _MOVES:
                return _fold_move(node, inputs)
            if node.operator in _ELEMENTWISE:
                return [_fold_elementwise(node, inputs)]
            return [_OTHERS[node.operator](*inputs, **node.attributes)]
    except (_NotPlainError, ArithmeticError, ValueError, IndexError, TypeError):
        # The compiler gives what overflows its value, and what is wrong its message.
        return None


def find_deciding_feeds(node: Node, inputs: list[Any], results: list[Any]) -> frozenset[str]:
    """The feeds whose elements would let the node be folded."""
    data = _list_data(node, inputs)
    if not _has_fold(node) or not all(type(x) is Fed or is_listed(x) for x in data):
        return frozenset()
    if type(results[0]) is Narrow:
        return frozenset()
    # What comes from a float, or from a whole batch of lengths, is data. To compile it in would
    # take a compile for each value, or for each size of the batch.
    has_floats = any(type(x) is Fed and x.dtype.kind not in "biu" for x in data)
    is_summary = node.operator in ("ReduceMax", "ReduceMin", "ReduceSum")
    if is_summary or (has_floats and results[0].dtype.kind in "biu"):
        return frozenset()
    return frozenset(name for x in data if type(x) is Fed for name in x.feeds)
