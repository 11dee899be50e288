"""Asks for a function on every row of a batch. A compiler pass works out how."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tazza._base.dtypes import INT64
from tazza._base.errors import AxisError, DTypeError, InvalidValueError
from tazza._base.opaque import opaque
from tazza._base.tree import (
    get_leaves,
    get_structure,
    is_container,
    is_sequence,
    map_leaves,
    match_children,
    replace_leaves,
)
from tazza._interop.arrays import capture_all
from tazza._ir import primitives, sizes
from tazza._ir.graph import Parameter, Value, get_graph
from tazza._ir.operands import as_value
from tazza._ir.options import SizeLike, as_int, as_size
from tazza._ir.sizes import Size
from tazza._jit.function import Function
from tazza._tracing.array import TracedArray
from tazza._tracing.proxy import Proxy, unwrap
from tazza._tracing.regions import Flat, Slot, flatten
from tazza._transforms.calls import describe, is_array
from tazza._transforms.habits import compile_like


class _Placed(NamedTuple):
    """A leaf of the arguments or of the result, and its axis of rows."""

    leaf: Any
    axis: int | None
    name: str

    def resolve_axis(self, rank: int, option: str) -> int:
        assert self.axis is not None
        if not -rank <= self.axis < rank:
            raise AxisError(
                f"{option} has axis {self.axis} for {self.name}, whose batch has rank {rank}"
            )
        return self.axis % rank


@opaque
def vmap(
    f: Callable[..., Any],
    in_axes: Any = 0,
    out_axes: Any = 0,
    *,
    axis_size: SizeLike | None = None,
) -> Function[...]:
    """The function that applies `f` to each row of its arguments, and stacks the results.

    It runs as one program on whole arrays, with no loop over the rows. Unless `f` comes from `jit`,
    it is traced on every call, and compiled whenever that gives a new program; `jit(vmap(f))` saves
    the tracing.

    Args:
        f: The function. It must not write to its arguments.
        in_axes: The axis that runs over the rows, or None for what all rows share. A tuple has an
            entry for each positional argument, and an entry may nest as far as its argument does.
            Arrays that are passed by keyword have their rows along axis 0.
        out_axes: Where the rows go in the result, in the same form. None is for a result that does
            not depend on the row, which is then not stacked.
        axis_size: The number of rows. It is needed if no argument has any.

    >>> import numpy as np
    >>> vmap(np.dot, in_axes=(0, None))(np.eye(2), np.array([3.0, 4.0]))
    array([3., 4.])
    """
    if not callable(f):
        raise DTypeError(f"vmap needs a function, not {describe(f)}")
    if is_container(in_axes) and not is_sequence(in_axes):
        raise DTypeError(
            "in_axes must be an int, None, or a tuple with an entry for each positional argument, "
            f"not a {describe(in_axes)}. For one argument, write in_axes=(entry,)"
        )
    in_axes, out_axes = _read_axes(in_axes, "in_axes"), _read_axes(out_axes, "out_axes")

    def batched(*args: Any, **kwargs: Any) -> Any:
        return _call_on_rows(
            f, capture_all(args), capture_all(kwargs), in_axes, out_axes, axis_size
        )

    # A size that is traced is gone with its trace.
    key = None
    if not isinstance(axis_size, Proxy):
        options = in_axes, out_axes, None if axis_size is None else as_int(axis_size)
        key = vmap, get_structure(options), *get_leaves(options)
    maker = functools.partial(vmap, axis_size=axis_size), (f, in_axes, out_axes)
    return compile_like(batched, f, maker, key)


def map_rows(
    size: Size,
    inputs: Sequence[Value],
    build: Callable[..., Sequence[Value]],
    find_shared: Callable[[], Sequence[int]] = tuple,
) -> list[Value]:
    """Stacks what `build(number, *rows)` gives for each row of `inputs`.

    Afterwards, `find_shared` tells the positions of the results that are not to be stacked.
    """
    graph = get_graph()
    parameters = [Parameter(INT64, ()), *(Parameter(x.dtype, x.shape[1:]) for x in inputs)]
    region = graph.add_region("the function under vmap", parameters, build, is_numbered=True)
    shared = tuple(find_shared())
    shapes = [x.shape if i in shared else (size, *x.shape) for i, x in enumerate(region.results)]
    entries: dict[str, Any] = {"shared": shared} if shared else {}
    return graph.add_op("vmap", [size, *inputs], shapes, entries, regions=[region])


def _read_axes(axes: Any, option: str) -> Any:
    def read(axis: Any) -> int | None:
        if axis is not None and (isinstance(axis, bool) or not hasattr(axis, "__index__")):
            raise DTypeError(f"{option} must hold ints and None, not {describe(axis)}")
        return None if axis is None else as_int(axis)

    return map_leaves(read, axes)


def _place(tree: Any, axes: Any, name: str, option: str) -> Iterator[_Placed]:
    """Each leaf of `tree`, with the entry of `axes` that stands for it or for a container of it."""
    if not is_container(tree) and not is_container(axes):
        yield _Placed(tree, axes, name)
        return
    model = axes if is_container(axes) else tree
    for child, entry, label in match_children(tree, model, option):
        path = label.removeprefix(option)
        yield from _place(child, entry if model is axes else axes, name + path, label)


def _place_arguments(args: Sequence[Any], kwargs: dict[str, Any], in_axes: Any) -> list[_Placed]:
    entries = in_axes if is_sequence(in_axes) else [in_axes] * len(args)
    if len(entries) != len(args):
        raise InvalidValueError(
            f"in_axes has {len(entries)} entries, but {len(args)} arguments were passed by position"
        )
    placed: list[_Placed] = []
    for position, (argument, entry) in enumerate(zip(args, entries, strict=True)):
        for x in _place(argument, entry, f"argument {position}", f"in_axes[{position}]"):
            # None, a flag or a string has no rows, and says how to treat all of them.
            has_rows = is_array(x.leaf) or x.leaf.__class__ in (int, float)
            placed.append(x if has_rows else x._replace(axis=None))
    for keyword, argument in kwargs.items():
        for x in _place(argument, 0, f"argument {keyword!r}", "in_axes"):
            placed.append(x if is_array(x.leaf) else x._replace(axis=None))
    return placed


def _take_batch(placed: _Placed) -> Value:
    """The value, with its rows first."""
    value = as_value(unwrap(placed.leaf))
    if value.rank == 0:
        raise AxisError(
            f"{placed.name} is a scalar, which has no rows to map over. To give it to every row, "
            "pass it by position with None in in_axes"
        )
    return _move_axis(value, placed.resolve_axis(value.rank, "in_axes"), 0)


def _count_rows(axis_size: SizeLike | None, names: Sequence[str], inputs: Sequence[Value]) -> Size:
    counts = [(name, x.shape[0]) for name, x in zip(names, inputs, strict=True)]
    if axis_size is not None:
        size = sizes.fit_int64(as_size(unwrap(axis_size)))
        get_graph().require(0, "<=", size, "axis_size cannot be negative, but is {}", size)
        counts.append(("axis_size", size))
    if not counts:
        raise InvalidValueError("vmap needs an argument that has rows, or else axis_size")
    # A static size gives the better code.
    first, size = next((pair for pair in counts if isinstance(pair[1], int)), counts[0])
    for name, count in counts:
        message = f"vmap needs equally many rows, but has {{}} in {_quote(first)} and {{}} in "
        get_graph().require(count, "==", size, message + _quote(name), size, count)
    return size


def _quote(name: str) -> str:
    """Braces in a key would be taken for a message's holes."""
    return name.replace("{", "(").replace("}", ")")


def _move_axis(x: Value, source: int, target: int) -> Value:
    order = [axis for axis in range(x.rank) if axis != source]
    order.insert(target, source)
    return primitives.transpose(x, order)


def _call_on_rows(
    f: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    in_axes: Any,
    out_axes: Any,
    axis_size: SizeLike | None,
) -> Any:
    arguments = _place_arguments(args, kwargs, in_axes)
    mapped = [x for x in arguments if x.axis is not None]
    inputs = [*map(_take_batch, mapped)]
    size = _count_rows(axis_size, [x.name for x in mapped], inputs)
    returned: list[Flat] = []
    results: list[_Placed] = []

    def build(_: Value, *rows: Value) -> Sequence[Value]:
        proxies = (
            TracedArray(row, is_scalar=row.rank == 0, owner="an argument under vmap")
            for row in rows
        )
        leaves = (x.leaf if x.axis is None else next(proxies) for x in arguments)
        row_args, row_kwargs = replace_leaves((args, kwargs), leaves)
        result = f(*row_args, **row_kwargs)
        flat = flatten(result, "the result under vmap")
        placed = zip(
            _place(result, out_axes, "the result", "out_axes"), get_leaves(flat.tree), strict=True
        )
        results.extend(x for x, leaf in placed if type(leaf) is Slot)
        returned.append(flat)
        return flat.values

    values = map_rows(
        size, inputs, build, lambda: [i for i, x in enumerate(results) if x.axis is None]
    )
    return returned[0].rebuild(
        value if x.axis is None else _move_axis(value, 0, x.resolve_axis(value.rank, "out_axes"))
        for x, value in zip(results, values, strict=True)
    )
