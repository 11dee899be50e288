"""`If`, `Loop` and `Scan`, as compiled branches and loops wherever their values allow that."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._registry import Size, Tensor, Value, rule
from tazza.onnx._values import (
    as_tensor,
    as_tensors,
    from_elements,
    get_elements,
    get_only,
    is_static,
)
from tazza.onnx._walk import Body

_MAX_UNROLLED = 10_000


def _read_condition(condition: Value) -> Any:
    """A bool, which may be traced."""
    return get_only(get_elements(condition))


def _run_branch(body: Body) -> list[Value]:
    return [*map(as_tensors, body())]


def _branch_to_one_size(condition: Tensor, branches: Sequence[Callable[[], Any]]) -> list[Value]:
    """`cond` would take sizes that it cannot compare for equal."""
    first: list[Any] = []

    def run(branch: Callable[[], Any]) -> Any:
        results = branch()
        sizes = [size for x in tz.tree.leaves(results) for size in x.shape]
        first[:] = first or sizes
        if any(not is_static(a - b) or a != b for a, b in zip(first, sizes, strict=False)):
            raise tz.TraceError("its branches may differ in their shapes")
        return results

    return list(tz.cond(condition, *(functools.partial(run, branch) for branch in branches)))


def _restate(x: Tensor, shape: list[Any]) -> Tensor:
    """Unlike a reshape, this does not tell the compiler that the shape is that of this branch."""
    return np.take(tz.pad(x.ravel(), (0, 1)), tz.arange(math.prod(shape)), mode="clip").reshape(
        shape
    )


def _branch_to_any_size(condition: Tensor, branches: Sequence[Callable[[], Any]]) -> list[Value]:
    """Branches must agree on shapes that are known outside them, so a first `cond` finds those."""

    def measure(branch: Callable[[], Any]) -> Callable[[], Any]:
        return lambda: tz.tree.map(lambda x: tz.asarray(list(x.shape), np.int64), branch())

    vectors = tz.cond(condition, *map(measure, branches))
    shapes = [[*map(extend.read_size, vector)] for vector in tz.tree.leaves(vectors)]

    def fit(branch: Callable[[], Any]) -> Callable[[], Any]:
        left = iter(shapes)
        return lambda: tz.tree.map(lambda x: _restate(x, next(left)), branch())

    return list(tz.cond(condition, *map(fit, branches)))


@rule("If")
def branch(condition: Value, *, then_branch: Body, else_branch: Body) -> list[Value]:
    if is_static(chosen := _read_condition(condition)):
        return then_branch() if chosen else else_branch()
    branches = [functools.partial(_run_branch, body) for body in (then_branch, else_branch)]
    try:
        return _branch_to_one_size(chosen, branches)
    except tz.TraceError:
        return _branch_to_any_size(chosen, branches)


class _Loop:
    def __init__(self, body: Body, count: Any, condition: Value, carries: Sequence[Value]) -> None:
        self._body, self._count, self._carries = body, count, carries
        self._condition = np.array(True) if condition is None else condition
        self._true = np.ones(self._condition.shape, bool)

    def _step(self, i: Any, carries: Iterable[Value]) -> tuple[Value, list[Value], list[Value]]:
        """Whether to go on, the new carries, and the rows of the outputs."""
        index = from_elements([i], (), np.int64) if isinstance(i, int) else i
        goes_on, *results = self._body(index, self._true, *carries)
        return goes_on, results[: len(self._carries)], results[len(self._carries) :]

    def _advance(self, i: Any, carries: list[Value]) -> list[Value]:
        return [*map(as_tensors, self._step(i, carries)[1])]

    def _run_to_the_end(self, start: list[Value]) -> tuple[Any, list[Value]]:
        def advance(state: tuple[Any, ...]) -> tuple[Any, ...]:
            goes_on, carries, _ = self._step(state[0], state[2])
            return state[0] + 1, as_tensor(goes_on).reshape(()), [*map(as_tensors, carries)]

        def is_running(state: tuple[Any, ...]) -> Any:
            return state[1] if self._count is None else state[1] & (state[0] < self._count)

        first = tz.asarray(0), as_tensor(self._condition).reshape(()), start
        count, _, carries = tz.while_loop(is_running, advance, first)
        return extend.read_size(count), carries

    def compile(self) -> list[Value]:
        start = [*map(as_tensors, self._carries)]
        has_outputs = len(self._body.graph.outputs) > 1 + len(start)
        if self._count is not None and self._body.is_always_true(output=0, given=1):
            starts = _read_condition(self._condition)
            count = extend.max_size(self._count, 0)
            count = (
                count * starts
                if is_static(starts)
                else extend.read_size(tz.asarray(starts) * count)
            )
            if not has_outputs:
                return list(tz.fori_loop(0, count, self._advance, start))
        else:
            # Outputs need their length beforehand, so such a loop runs twice.
            count, carries = self._run_to_the_end(start)
            if not has_outputs:
                return list(carries)

        def advance(carries: list[Value], i: Tensor) -> tuple[list[Value], list[Tensor]]:
            _, carries, rows = self._step(i, carries)
            return [*map(as_tensors, carries)], [*map(as_tensor, rows)]

        carries, outputs = tz.scan(advance, start, tz.arange(count))
        return [*carries, *outputs]

    def unroll(self) -> list[Value] | None:
        """Carries may then change their shapes. Tracing must be able to tell where it ends."""
        carries, steps = list(self._carries), list[list[Value]]()
        goes_on = _read_condition(self._condition)
        while True:
            is_early = self._count is None or len(steps) < self._count
            if is_early is False or goes_on is False:
                break
            if not (is_early is True and goes_on is True) or len(steps) == _MAX_UNROLLED:
                return None
            condition, carries, rows = self._step(len(steps), carries)
            goes_on = _read_condition(condition)
            steps.append(rows)
        if not steps and len(self._body.graph.outputs) > 1 + len(carries):
            return None
        return [*carries, *(tz.stack([*map(as_tensor, rows)]) for rows in zip(*steps, strict=True))]


@rule("Loop")
def loop(count: Size | None, condition: Value, *carries: Value, body: Body) -> list[Value]:
    steps = _Loop(body, count, condition, carries)
    try:
        return steps.compile()
    except tz.TraceError as error:
        if (results := steps.unroll()) is not None:
            return results
        raise tz.TraceError(
            f"a loop that data ends, or of over {_MAX_UNROLLED} steps, must keep the shapes of "
            f"what it carries: {extend.strip_location(error)}"
        ) from None


def _flip_if(x: Tensor, is_reversed: int) -> Tensor:
    return x[::-1] if is_reversed else x


@rule("Scan", since=9)
def scan(
    *operands: Tensor,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: list[int] | None = None,
    scan_input_directions: list[int] | None = None,
    scan_output_axes: list[int] | None = None,
    scan_output_directions: list[int] | None = None,
) -> list[Tensor]:
    if not 0 < num_scan_inputs <= len(operands):
        raise tz.InvalidValueError(f"it cannot scan {num_scan_inputs} of {len(operands)} inputs")
    start, sequences = list(operands[:-num_scan_inputs]), operands[-num_scan_inputs:]

    def advance(carries: list[Tensor], rows: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        results = [*map(as_tensor, body(*carries, *rows))]
        return results[: len(start)], results[len(start) :]

    zeros = [0] * len(sequences)
    inputs = zip(sequences, scan_input_axes or zeros, scan_input_directions or zeros, strict=True)
    rows = [_flip_if(np.moveaxis(x, axis, 0), back) for x, axis, back in inputs]
    carries, stacks = tz.scan(advance, start, rows)
    zeros = [0] * len(stacks)
    outputs = zip(stacks, scan_output_axes or zeros, scan_output_directions or zeros, strict=True)
    return [*carries, *(np.moveaxis(_flip_if(y, back), 0, axis) for y, axis, back in outputs)]


@rule("Scan")
def scan_batch(
    lengths: None,
    *operands: Tensor,
    body: Body,
    directions: list[int] | None = None,
    num_scan_inputs: int,
) -> list[Tensor]:
    def scan_one(*rows: Tensor) -> list[Tensor]:
        return scan(
            *rows, body=body, num_scan_inputs=num_scan_inputs, scan_input_directions=directions
        )

    return list(tz.vmap(scan_one)(*operands))
