"""`Loop`, as a compiled loop wherever its values allow that."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._narrow import from_numpy
from tazza.onnx._operators.common import is_same_size, read_condition
from tazza.onnx._registry import Size, Tensor, Value, rule
from tazza.onnx._values import as_tensor, as_tensors, as_tree, from_elements, is_static
from tazza.onnx._walk import Body

_MAX_UNROLLED = 10_000
# So few steps compile soon, and each then has code for its own sizes.
_FEW_STEPS = 32
_LEAST_ROOM = 64


class _Stored(NamedTuple):
    """A carry whose shape changes, at the start of a vector whose length does not."""

    elements: Tensor
    shape: Tensor

    @property
    def size(self) -> Tensor:
        return self.shape.prod()

    def assign(self, x: Tensor) -> _Stored:
        """What does not fit is cut off."""
        count, elements = extend.min_size(x.size, self.elements.shape[0]), tz.copy(self.elements)
        elements[:count] = x.ravel()[:count]
        return _Stored(elements, tz.asarray([*x.shape], np.int64))


class _ShapesChangeError(Exception):
    """Asks for another trace of a loop, now that more of its axes are known to change."""


def _stack(rows: Iterable[Value]) -> Value:
    return tz.tree.map(lambda *arrays: tz.stack(arrays), *map(as_tree, rows))


class _Loop:
    def __init__(self, body: Body, count: Any, condition: Value, carries: Sequence[Value]) -> None:
        self._body, self._count, self._carries = body, count, carries
        self._start = [*map(as_tensors, carries)]
        self._has_outputs = len(body.graph.outputs) > 1 + len(carries)
        self._condition = np.array(True) if condition is None else condition
        # The axes that change, for each carry that has some.
        self._changing: dict[int, set[int]] = {}

    def _get_shape(self, position: int, otherwise: tuple[int, ...]) -> tuple[int, ...]:
        """A body may take its index and its condition as vectors of one element."""
        graph = self._body.graph
        shape = graph.declared[graph.inputs[position]].shape
        return otherwise if shape is None else (1,) * len(shape)

    def _stack_no_rows(self) -> list[Value] | None:
        """The outputs of a loop that takes no step, if its body declares them."""
        graph = self._body.graph
        rows = [graph.declared[name] for name in graph.outputs[1 + len(self._carries) :]]
        if any(row.dtype is None or row.shape is None for row in rows):
            return None
        shapes = ([0, *(n if type(n) is int else 0 for n in row.shape or ())] for row in rows)
        return [from_numpy(np.zeros(x, row.dtype)) for x, row in zip(shapes, rows, strict=True)]

    def _step(self, i: Any, carries: Iterable[Value]) -> tuple[Value, list[Value], list[Value]]:
        """Whether to go on, the new carries, and the rows of the outputs."""
        index = from_elements([i], self._get_shape(0, ()), np.int64)
        is_on = np.ones(self._get_shape(1, self._condition.shape), bool)
        goes_on, *results = self._body(index, is_on, *carries)
        return goes_on, results[: len(self._carries)], results[len(self._carries) :]

    def _store(self, carries: list[Value], old: list[Any]) -> list[Any]:
        new = [*map(as_tensors, carries)]
        return [old[k].assign(x) if k in self._changing else x for k, x in enumerate(new)]

    def _store_start(self, rooms: dict[int, Size]) -> list[Any]:
        return [
            _Stored(tz.zeros(rooms[k], x.dtype), None).assign(x) if k in rooms else x
            for k, x in enumerate(self._start)
        ]

    def _load(self, stored: list[Any]) -> list[Value]:
        carries = list(stored)
        for k, axes in self._changing.items():
            shape = list(self._start[k].shape)
            for axis in axes:
                shape[axis] = extend.read_size(stored[k].shape[axis])
            carries[k] = stored[k].elements[: math.prod(shape)].reshape(shape)
        return carries

    def _note_changes(self, carries: list[Value]) -> None:
        is_new = False
        for k, pair in enumerate(zip(self._start, carries, strict=True)):
            old, new = (getattr(x, "shape", ()) for x in pair)
            if len(old) != len(new):
                raise tz.TraceError(
                    f"a loop must keep the rank of what it carries, but carry {k} has rank "
                    f"{len(old)} before a step and {len(new)} after it"
                )
            axes = {axis for axis, size in enumerate(old) if not is_same_size(size, new[axis])}
            if axes - self._changing.get(k, set()):
                self._changing.setdefault(k, set()).update(axes)
                is_new = True
        if is_new:
            raise _ShapesChangeError

    def _run_to_the_end(self, rooms: dict[int, Size] | None = None) -> tuple[Tensor, list[Any]]:
        """Shapes may change if there are `rooms`. It ends early if a carry outgrows its own."""

        def advance(state: tuple[Any, ...]) -> tuple[Any, ...]:
            goes_on, carries, _ = self._step(state[0], self._load(state[2]))
            if rooms is not None:
                self._note_changes(carries)
            return state[0] + 1, as_tensor(goes_on).reshape(()), self._store(carries, state[2])

        def is_running(state: tuple[Any, ...]) -> Any:
            i, goes_on, stored = state
            for k, room in (rooms or {}).items():
                goes_on = goes_on & (stored[k].size <= room)
            return goes_on if self._count is None else goes_on & (i < self._count)

        starts = as_tensor(self._condition).reshape(())
        first = tz.asarray(0), starts, self._store_start(rooms or {})
        count, _, stored = tz.while_loop(is_running, advance, first)
        return count, stored

    def _run_for(self, count: Size, rooms: dict[int, Size]) -> list[Value]:
        def advance(i: Size, stored: list[Any], _: None) -> tuple[list[Any], list[Tensor]]:
            carries, rows = self._step(i, self._load(stored))[1:]
            return self._store(carries, stored), [*map(as_tree, rows)]

        start = self._store_start(rooms)
        if not self._has_outputs:
            return self._load(tz.fori_loop(0, count, lambda i, x: advance(i, x, None)[0], start))
        stored, outputs = extend.scan_with_index(advance, start, length=count)
        return [*self._load(stored), *outputs]

    def _refuse_draws(self) -> None:
        if self._body.graph.draws:
            raise tz.TraceError(
                "this loop must run more than once to find the sizes of its results, so it cannot "
                "draw random numbers"
            )

    def compile(self) -> list[Value]:
        """For carries that keep their shapes."""
        if self._count is not None and self._body.is_always_true(output=0, given=1):
            starts = read_condition(self._condition)
            count = extend.max_size(self._count, 0) * (
                starts if is_static(starts) else tz.asarray(starts)
            )
            return self._run_for(extend.read_size(count), {})
        if not self._has_outputs:
            return list(self._run_to_the_end()[1])
        # Outputs need their length beforehand, so such a loop runs twice.
        self._refuse_draws()
        return self._run_for(extend.read_size(self._run_to_the_end()[0]), {})

    def _find_rooms(self) -> tuple[Size, dict[int, Size]]:
        """Runs the loop with twice the room until all fits. Also gives its length."""

        def attempt(state: tuple[Any, ...]) -> tuple[Any, ...]:
            rooms = state[2]
            count, stored = self._run_to_the_end(tz.tree.map(extend.read_size, rooms))
            is_short, larger = tz.asarray(False), {}
            for k, room in rooms.items():
                size = stored[k].size
                is_short, larger[k] = (
                    is_short | (size > room),
                    np.where(size > room, 2 * size, room),
                )
            return is_short, count, larger

        sizes = {k: math.prod(self._start[k].shape) for k in self._changing}
        rooms = {k: tz.asarray(2 * size + _LEAST_ROOM) for k, size in sizes.items()}
        first = tz.asarray(True), tz.asarray(0), rooms
        _, count, rooms = tz.while_loop(lambda state: state[0], attempt, first)
        return extend.read_size(count), tz.tree.map(extend.read_size, rooms)

    def compile_with_rooms(self) -> list[Value]:
        """For tensors whose shapes change, as a cache of keys does."""
        self._refuse_draws()
        while True:
            with contextlib.suppress(_ShapesChangeError):
                return self._run_for(*self._find_rooms())

    def unroll(self, limit: int) -> list[Value] | None:
        """For any carries, if tracing can tell that the loop ends within so many steps."""
        carries, steps = list(self._carries), list[list[Value]]()
        goes_on = read_condition(self._condition)
        while True:
            is_early = self._count is None or len(steps) < self._count
            if is_early is False or goes_on is False:
                break
            if not (is_early is True and goes_on is True) or len(steps) == limit:
                return None
            condition, carries, rows = self._step(len(steps), carries)
            goes_on = read_condition(condition)
            steps.append(rows)
        if not steps:
            return None if (outputs := self._stack_no_rows()) is None else [*carries, *outputs]
        return [*carries, *map(_stack, zip(*steps, strict=True))]


@rule("Loop")
def loop(count: Size | None, condition: Value, *carries: Value, body: Body) -> list[Value]:
    steps = _Loop(body, count, condition, carries)
    try:
        with contextlib.suppress(tz.TraceError):
            return steps.compile()
    except (tz.InvalidValueError, tz.OutOfRangeError):
        # A body need not be able to run on the shapes of a call that takes no step.
        if (results := steps.unroll(0)) is None:
            raise
        return results
    is_short = type(count) is int and count <= _FEW_STEPS
    if is_short and (results := steps.unroll(_FEW_STEPS)) is not None:
        return results
    try:
        return steps.compile_with_rooms()
    except tz.TraceError as error:
        if (results := steps.unroll(_MAX_UNROLLED)) is not None:
            return results
        raise tz.TraceError(
            f"data ends this loop, or it has over {_MAX_UNROLLED} steps, so it cannot be unrolled: "
            f"{extend.strip_location(error)}"
        ) from None
