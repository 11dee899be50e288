"""Traces a Python function into a region, such as a branch or the body of a loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tazza._base.dtypes import DType, as_dtype
from tazza._base.errors import TraceError
from tazza._base.tree import get_leaves, map_leaves, outline
from tazza._interop import arrays
from tazza._ir.graph import Index, Parameter, Region, Value, get_graph
from tazza._ir.operands import as_operand, convert
from tazza._ir.sizes import Shape, Size, Symbolic
from tazza._tracing.arguments import IMMUTABLE
from tazza._tracing.array import TracedArray
from tazza._tracing.proxy import Proxy, unwrap
from tazza._tracing.scalars import TracedInt, TracedNumber

_NUMBERS = (bool, int, float)


class Slot:
    """The type of an array or a number, as a leaf of a tree."""

    __slots__ = ("dtype", "is_scalar", "is_weak", "shape")

    def __init__(
        self, dtype: DType, shape: Shape, *, is_scalar: bool = False, is_weak: bool = False
    ) -> None:
        self.dtype = dtype
        self.shape = shape
        # Whether it is one of NumPy's scalars, or one of Python's, and not an array.
        self.is_scalar = is_scalar
        self.is_weak = is_weak

    def convert(self, leaf: Any) -> Value:
        """The value of an array or a number, traced or not, in this dtype."""
        return convert(as_operand(unwrap(leaf)), self.dtype)

    def wrap(self, value: Value, *, is_row_major: bool = True) -> Proxy:
        """A proxy that may be assigned to. It is a scalar only if `value` has rank 0."""
        if value.rank == 0 and self.is_weak:
            return TracedNumber(value)
        is_scalar = value.rank == 0 and self.is_scalar
        return TracedArray(
            value.with_weakness(False), is_scalar=is_scalar, is_row_major=is_row_major
        )


class Steps:
    """Stands for the index of a loop, which is below `limit`."""

    def __init__(self, limit: Size) -> None:
        self.limit = limit


class Flat(NamedTuple):
    """A tree, apart from its arrays and numbers."""

    # It has a slot in place of each value. Other leaves, such as None, are as they were.
    tree: Any
    values: Sequence[Value]

    @property
    def slots(self) -> list[Slot]:
        return [leaf for leaf in get_leaves(self.tree) if type(leaf) is Slot]

    def rebuild(self, values: Iterable[Value], *, is_row_major: bool = True) -> Any:
        """The tree, with proxies for other values. They are row-major, as NumPy's copies are."""
        remaining = iter(values)

        def wrap(x: Any) -> Any:
            return x.wrap(next(remaining), is_row_major=is_row_major) if type(x) is Slot else x

        return map_leaves(wrap, self.tree)


def describe(leaf: Any, name: str) -> Any:
    """The slot of an array or a number, traced or not. A static leaf stands for itself."""
    leaf = arrays.stand_in(leaf)
    if leaf.__class__ in _NUMBERS:
        return Slot(np.dtype(leaf.__class__), (), is_weak=True)
    if isinstance(leaf, np.ndarray | np.generic) and not isinstance(leaf, np.character):
        return Slot(
            as_dtype(leaf.dtype), unwrap(leaf.shape), is_scalar=isinstance(leaf, np.generic)
        )
    if not isinstance(leaf, IMMUTABLE):
        raise TraceError(
            f"{name} holds a {type(leaf).__name__}. Use arrays, numbers, and trees of them"
        )
    return leaf


def flatten(tree: Any, name: str) -> Flat:
    """Makes values of the arrays and numbers in a tree, traced or not. Messages call it `name`."""
    values: list[Value] = []

    def take(leaf: Any) -> Any:
        slot = describe(leaf, name)
        if type(slot) is Slot:
            values.append(slot.convert(leaf))
        return slot

    return Flat(outline(take, tree), values)


def keep_writes(function: Callable[..., Any], *args: Any, copies: Any, name: str) -> Any:
    """Calls `function`, which may write to the arrays in `copies` only if it returns them."""
    result = function(*args)
    returned = {id(x._memory) for x in get_leaves(result) if type(x) is TracedArray}
    for x in get_leaves(copies):
        if type(x) is TracedArray and x._memory.version and id(x._memory) not in returned:
            raise TraceError(
                f"the assignment to {name} would be lost, since that is a copy. Return the array, "
                "or assign to a .copy()"
            )
    return result


def trace_region(
    name: str, function: Callable[..., Any], arguments: Sequence[Any], *, is_numbered: bool = False
) -> tuple[Region, Flat]:
    """Calls `function(*arguments)` in a new region, which yields what that returns.

    Each `Slot` or `Steps` among the leaves of `arguments` becomes an argument of the region, in
    order, and the function gets a proxy for it. See `Graph.add_region` for the rest.
    """
    leaves = [leaf for leaf in get_leaves(arguments) if type(leaf) in (Slot, Steps)]
    returned: list[Flat] = []

    def build(*given: Value | Symbolic) -> Sequence[Value]:
        remaining: Any = iter(given)

        def wrap(leaf: Any) -> Any:
            if type(leaf) is Steps:
                return TracedInt(next(remaining))
            return leaf.wrap(next(remaining)) if type(leaf) is Slot else leaf

        returned.append(flatten(function(*map_leaves(wrap, arguments)), f"the result of {name}"))
        return returned[0].values

    parameters = [
        Index(x.limit) if type(x) is Steps else Parameter(x.dtype, x.shape) for x in leaves
    ]
    return get_graph().add_region(name, parameters, build, is_numbered=is_numbered), returned[0]
