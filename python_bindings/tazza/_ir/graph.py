"""The program that a trace builds."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Final, Literal

import numpy as np

from tazza import _native
from tazza._base import dtypes
from tazza._base.dtypes import DType
from tazza._base.errors import InvalidValueError, OutOfRangeError, TraceError
from tazza._base.location import find_user_line
from tazza._ir import attributes, sizes
from tazza._ir.attributes import Attribute, Verbatim
from tazza._ir.constants import Constants
from tazza._ir.layouts import Layouts, Order
from tazza._ir.sizes import Bounds, Derivation, Monomial, Shape, Size, SizeTable, Symbolic
from tazza._ir.tape import Recorder, Tape, TensorType

active_graph: ContextVar[Graph | None] = ContextVar("active_graph", default=None)

_MAX_CHAINED_TERMS = 32

# The values of arith::CmpIPredicate.
_PREDICATES = {"==": 0, "<=": 3}


class Value:
    """A tensor in a graph."""

    __slots__ = ("dtype", "graph", "handle", "is_weak", "layout", "shape")

    def __init__(
        self,
        graph: Graph,
        handle: int,
        dtype: DType,
        shape: Shape,
        is_weak: bool = False,
        layout: Order | None = None,
    ) -> None:
        self.graph: Final = graph
        self.handle: Final = handle
        self.dtype: Final = dtype
        self.shape: Final = shape
        # Whether it stands for a Python float or bool, and so adapts to the dtype that it meets.
        self.is_weak: Final = is_weak
        # The order of its axes in memory that `with_layout` asked for, should it be returned.
        self.layout: Final = layout

    def with_weakness(self, is_weak: bool) -> Value:
        return Value(self.graph, self.handle, self.dtype, self.shape, is_weak, self.layout)

    def with_layout(self, layout: Order | None) -> Value:
        return Value(self.graph, self.handle, self.dtype, self.shape, self.is_weak, layout)

    @property
    def rank(self) -> int:
        return len(self.shape)


class Graph:
    """Adds ops to a builder, and pairs each dynamic size in the IR with a symbolic one."""

    def __init__(self, name: str, tape: Tape | None = None) -> None:
        """What is added is written on `tape` too."""
        self.sizes = SizeTable()
        self.layouts = Layouts()
        # The layout of each argument.
        self.orders: list[Order] = []
        self.seed_count = 0
        # Whether the program's caller supplies them.
        self.has_fresh_seeds = True
        self._builder = _native.Builder(name) if tape is None else Recorder(name, tape)
        self._constants = Constants()
        # Where each symbol is read: an axis of a tensor, or the data of a scalar.
        self._sources: dict[Size, tuple[int, int | None]] = {}
        self._indices: dict[Size, int] = {}
        self._replayed_seeds: Iterator[int] | None = None
        self._is_line_fixed = False

    def run(self, function: Callable[[], Any]) -> Any:
        """Calls `function` with this as the active graph."""
        token = active_graph.set(self)
        try:
            return function()
        except ValueError as error:
            # NumPy words a failed conversion its own way, and so hides the advice.
            if type(error) is ValueError and isinstance(error.__cause__, TraceError):
                raise error.__cause__.with_traceback(error.__traceback__) from None
            raise
        finally:
            active_graph.reset(token)

    def run_on_one_line(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls `function`, all of whose ops get the user's present line, which is found once."""
        outer, self._is_line_fixed = self._is_line_fixed, False
        self._locate()
        self._is_line_fixed = True
        try:
            return function(*args, **kwargs)
        finally:
            self._is_line_fixed = outer

    def finish(self, results: Sequence[Value]) -> _native.Program:
        return self._builder.finish([self._get_handle(result) for result in results])

    def add_argument(self, dtype: DType, shape: Shape, order: Order = ()) -> Value:
        """Appends an argument that is stored in `order`. Each dynamic size must be a symbol."""
        self.orders.append(order)
        if list(order) == sorted(order):
            return self._add_stored_argument(dtype, shape)
        stored = self._add_stored_argument(dtype, tuple(shape[axis] for axis in order))
        inverse = tuple(map(order.index, range(len(order))))
        return self.add_op("transpose", [stored], [shape], {"permutation": inverse})[0]

    def _add_stored_argument(self, dtype: DType, shape: Shape) -> Value:
        static = [size if isinstance(size, int) else _native.DYNAMIC for size in shape]
        handle = self._builder.add_argument(dtypes.to_code(dtype), static)
        for axis, size in enumerate(shape):
            # Only a size with a name recurs, and the compiler checks those.
            if isinstance(size, Symbolic):
                self._sources.setdefault(size, (handle, axis))
        return Value(self, handle, dtype, shape)

    def add_constant(self, array: np.ndarray[Any, Any]) -> Value:
        dtype = dtypes.as_dtype(array.dtype)
        self._locate()
        stored, steps = self._constants.split(array)
        value = Value(self, self._builder.add_constant(stored), dtype, stored.shape)
        for name, shape, entries in steps:
            (value,) = self.add_op(name, [value], [shape], entries)
        return value

    def add_op(
        self,
        name: str,
        operands: Sequence[Value | Size],
        shapes: Sequence[Shape | None],
        attributes: dict[str, Attribute],
    ) -> list[Value]:
        """Appends a tazza op, which the dialect verifies and gives its result types.

        `shapes` only names the results' dynamic sizes. None is for sizes that depend on data.
        """
        self._locate()
        results = self._add(f"tazza.{name}", [*map(self._get_handle, operands)], **attributes)
        if len(results) != len(shapes):
            raise InvalidValueError(f"{name} has {len(results)} results, not {len(shapes)}")
        values = [self._wrap(handle, shape) for handle, shape in zip(results, shapes, strict=True)]
        self.layouts.add_op(name, (x for x in operands if isinstance(x, Value)), values, attributes)
        return values

    def replay(self, tape: Tape, arguments: Sequence[Value], results: Sequence[int]) -> list[Value]:
        """Appends the ops on a tape. Returns the values that stand for `results` there."""
        handles = tape.replay(self._builder, [*map(self._get_handle, arguments)])
        return [self._wrap(handles[result], None) for result in results]

    def add_fresh_seed(self) -> Value:
        """A uint64 scalar that is new on every call: an argument beyond the user's own."""
        if self._replayed_seeds is not None:
            return self.add_constant(np.asarray(next(self._replayed_seeds), dtypes.UINT64))
        if not self.has_fresh_seeds:
            raise TraceError(
                "a random fill in an exported function needs a seed. Pass seed=, and to choose it "
                "on each call, make it an argument and export that as Spec((), 'uint64')"
            )
        self.seed_count += 1
        return self.add_argument(dtypes.UINT64, ())

    @contextmanager
    def replay_seeds(self, seeds: Iterable[int]) -> Iterator[None]:
        """Within this, the seeds of an earlier call take the place of fresh ones."""
        outer, self._replayed_seeds = self._replayed_seeds, iter(seeds)
        try:
            yield
        finally:
            self._replayed_seeds = outer

    def add_argument_like(self, dtype: DType, shape: Shape, order: Order = ()) -> Value:
        """Appends an argument whose dynamic sizes are its own."""
        static = [size if isinstance(size, int) else _native.DYNAMIC for size in shape]
        return self.add_argument_of_type((dtypes.to_code(dtype), static), order)

    def add_argument_of_type(self, kind: TensorType, order: Order = ()) -> Value:
        code, static = kind
        shape = [
            self.sizes.add_symbol("?", sizes.AXIS_BOUNDS, None) if size == _native.DYNAMIC else size
            for size in static
        ]
        return self.add_argument(dtypes.from_code(code), tuple(shape), order)

    def read_size(self, scalar: Value, bounds: Bounds, hint: int | None = None) -> Symbolic:
        """The data of an int64 scalar, as a size."""
        symbol = self.sizes.add_symbol("?", bounds, hint)
        self._sources[symbol] = self._get_handle(scalar), None
        return symbol

    def size_to_data(self, size: Symbolic) -> Value:
        """The low 64 bits of a size, as an int64 scalar."""
        source = self._sources.get(size)
        if source is not None and source[1] is None:
            return Value(self, source[0], dtypes.INT64, ())
        return self.add_op("from_size", [size], [()], {})[0]

    def require(
        self,
        lhs: Size,
        relation: Literal["==", "<="],
        rhs: Size,
        message: str,
        *values: Size,
        kind: Literal["value", "index"] = "value",
    ) -> None:
        """Fails unless the relation holds: now if that can be known, else when the program runs.

        Each `{}` in the message stands for the next of `values`.
        """
        answer = sizes.is_equal(lhs, rhs) if relation == "==" else sizes.is_less(lhs, rhs + 1)
        if answer is False:
            error = OutOfRangeError if kind == "index" else InvalidValueError
            raise error(message.format(*values))
        if answer is None:
            self._locate()
            operands = [self._get_index(lhs), self._get_index(rhs)]
            condition = self._add("arith.cmpi", operands, predicate=_PREDICATES[relation])
            operands = [*condition, *map(self._get_index, values)]
            self._add("tazza.check", operands, kind=attributes.enum("error", kind), message=message)

    def _locate(self) -> None:
        if self._is_line_fixed:
            return
        # An op that is called outside jit serves many call sites, so it has no line of its own.
        if location := find_user_line(inside=Graph.run.__code__):
            self._builder.locate(os.fsencode(location.file), location.line)

    def _add(self, name: str, operands: Sequence[int], /, **entries: Attribute) -> list[int]:
        return self._builder.add_op(name, operands, attributes.format_dictionary(entries))

    def _wrap(self, handle: int, names: Shape | None) -> Value:
        code, static = self._builder.get_type(handle)
        if names is not None and len(names) != len(static):
            raise InvalidValueError(f"a result has rank {len(static)}, and so not shape {names}")
        shape: list[Size] = [*static]
        for axis, size in enumerate(static if _native.DYNAMIC in static else ()):
            if size == _native.DYNAMIC:
                shape[axis] = self._add_unknown_size(handle, axis) if names is None else names[axis]
        return Value(self, handle, dtypes.from_code(code), tuple(shape))

    def _add_unknown_size(self, tensor: int, axis: int) -> Symbolic:
        symbol = self.sizes.add_symbol("?", sizes.AXIS_BOUNDS, hint=None)
        self._sources[symbol] = tensor, axis
        return symbol

    def _get_handle(self, operand: Value | Size) -> int:
        if not isinstance(operand, Value):
            return self._get_index(operand)
        if operand.graph is not self:
            raise _report_escape()
        return operand.handle

    def _get_index(self, size: Size) -> int:
        """The IR for the low 64 bits of a size, built on first use."""
        if size not in self._indices:
            self._indices[size] = self._build_index(size)
        return self._indices[size]

    def _build_index(self, size: Size) -> int:
        if isinstance(size, int):
            wrapped = (size - sizes.INT64_MIN) % 2**64 + sizes.INT64_MIN
            return self._add("arith.constant", [], value=Verbatim(f"{wrapped} : index"))[0]
        if size.table is not self.sizes:
            raise _report_escape()
        if size in self._sources:
            tensor, axis = self._sources[size]
            if axis is None:
                return self._add("tazza.to_size", [tensor])[0]
            return self._add("tensor.dim", [tensor, self._get_index(axis)])[0]

        if len(size.terms) > _MAX_CHAINED_TERMS:
            # Cuts at powers of two keep the recursion shallow, and let running sums share parts.
            cut = 2 ** ((len(size.terms) - 1).bit_length() - 1)
            parts = size.terms[:cut], size.terms[cut:]
            return self._apply("addi", *(Symbolic(self.sizes, part) for part in parts))
        monomial, coefficient = size.terms[-1]
        term = self._get_term(monomial, coefficient)
        if size != term:
            return self._apply("addi", term, size - term)
        if coefficient != 1:
            return self._apply("muli", self._get_term(monomial), coefficient)
        if len(monomial) > 1:
            return self._apply("muli", self._get_term(monomial[:-1]), self._get_term(monomial[-1:]))
        derivation = self.sizes.atoms[monomial[0]].derivation
        assert derivation is not None
        return self._build_derivation(derivation)

    def _build_derivation(self, derivation: Derivation) -> int:
        operation, lhs, rhs = derivation
        if operation in ("min", "max"):
            return self._apply(f"{operation}si", lhs, rhs)
        if sizes.get_bounds(lhs).low >= 0:
            return self._apply("divui" if operation == "floordiv" else "remui", lhs, rhs)
        if operation == "floordiv":
            return self._apply("floordivsi", lhs, rhs)
        return self._get_index(lhs - lhs // rhs * rhs)

    def _get_term(self, monomial: Monomial, coefficient: int = 1) -> Symbolic:
        return Symbolic(self.sizes, ((monomial, coefficient),))

    def _apply(self, name: str, lhs: Size, rhs: Size) -> int:
        return self._add(f"arith.{name}", [self._get_index(lhs), self._get_index(rhs)])[0]


def get_graph() -> Graph:
    """The graph of the function that is being traced."""
    graph = active_graph.get()
    if graph is None:
        raise _report_escape()
    return graph


def require_active(table: SizeTable) -> None:
    """Fails unless `table` belongs to the function that is being traced."""
    if get_graph().sizes is not table:
        raise _report_escape()


def _report_escape() -> TraceError:
    return TraceError(
        "a traced value was used outside the call that traced it. Return it from that function, "
        "instead of storing it in a global, an attribute or a closure"
    )
