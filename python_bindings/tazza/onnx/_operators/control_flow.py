"""`If` and `Scan`, as compiled branches and loops."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._operators.common import is_same_size, read_condition
from tazza.onnx._registry import Tensor, Tree, Value, rule
from tazza.onnx._values import as_tensors, as_tree, is_static
from tazza.onnx._walk import Body


class _BranchFailsError(Exception):
    """A branch cannot run on these shapes, which is no fault unless it is taken."""

    def __init__(self, body: Body, error: tz.Error) -> None:
        self.body, self.error = body, error


def _run_branch(body: Body) -> list[Value]:
    try:
        return [*map(as_tensors, body())]
    except (tz.InvalidValueError, tz.OutOfRangeError) as error:
        raise _BranchFailsError(body, error) from None


def _branch_to_one_size(condition: Tensor, branches: Sequence[Callable[[], Any]]) -> list[Value]:
    """`cond` would take sizes that it cannot compare for equal."""
    first: list[Any] = []

    def run(branch: Callable[[], Any]) -> Any:
        results = branch()
        sizes = [size for x in tz.tree.leaves(results) for size in x.shape]
        first[:] = first or sizes
        if not all(map(is_same_size, first, sizes)):
            raise tz.TraceError("its branches may differ in their shapes")
        return results

    return list(tz.cond(condition, *(functools.partial(run, branch) for branch in branches)))


def _restate(x: Tensor, shape: list[Any]) -> Tensor:
    """Unlike a reshape, this does not tell the compiler that the shape is that of this branch."""
    places = tz.arange(math.prod(shape))
    return np.take(tz.pad(x.ravel(), (0, 1)), places, mode="clip").reshape(shape)


def _branch_to_any_size(condition: Tensor, branches: Sequence[Callable[[], Any]]) -> list[Value]:
    """Branches must agree on shapes that are known outside them, so a first `cond` finds those."""

    ranks: list[list[int]] = []

    def measure(branch: Callable[[], Any]) -> Any:
        results = branch()
        ranks.append([x.ndim for x in tz.tree.leaves(results)])
        if ranks[-1] != ranks[0]:
            raise tz.TraceError(
                f"its branches give the ranks {ranks[0]} and {ranks[-1]}, so the data or the size "
                "that picks one must be compiled in"
            )
        return tz.tree.map(lambda x: tz.asarray(list(x.shape), np.int64), results)

    vectors = tz.cond(condition, *(functools.partial(measure, branch) for branch in branches))
    shapes = [[*map(extend.read_size, vector)] for vector in tz.tree.leaves(vectors)]

    def fit(branch: Callable[[], Any]) -> Callable[[], Any]:
        left = iter(shapes)
        return lambda: tz.tree.map(lambda x: _restate(x, next(left)), branch())

    return list(tz.cond(condition, *map(fit, branches)))


@rule("If")
def branch(condition: Value, *, then_branch: Body, else_branch: Body) -> list[Value]:
    if is_static(chosen := read_condition(condition)):
        return then_branch() if chosen else else_branch()
    branches = [functools.partial(_run_branch, body) for body in (then_branch, else_branch)]
    try:
        with contextlib.suppress(tz.TraceError):
            return _branch_to_one_size(chosen, branches)
        return _branch_to_any_size(chosen, branches)
    except _BranchFailsError as failure:
        is_then, error = failure.body is then_branch, failure.error
    is_taken = (tz.asarray(chosen) == is_then).astype(np.int64)
    kind: Any = "index" if isinstance(error, tz.OutOfRangeError) else "value"
    extend.require_at_most(is_taken, 0, str(error).replace("{}", "{ }"), kind)
    return else_branch() if is_then else then_branch()


def _flip_if(x: Tree, is_reversed: int) -> Tree:
    return tz.tree.map(lambda y: y[::-1], x) if is_reversed else x


def _move_axis(x: Tree, source: int, destination: int) -> Tree:
    return tz.tree.map(lambda y: np.moveaxis(y, source, destination), x)


@rule("Scan", since=9)
def scan(
    *operands: Tree,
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
        results = [*map(as_tree, body(*carries, *rows))]
        return results[: len(start)], results[len(start) :]

    zeros = [0] * len(sequences)
    inputs = zip(sequences, scan_input_axes or zeros, scan_input_directions or zeros, strict=True)
    rows = [_flip_if(_move_axis(x, axis, 0), back) for x, axis, back in inputs]
    carries, stacks = tz.scan(advance, start, rows)
    zeros = [0] * len(stacks)
    outputs = zip(stacks, scan_output_axes or zeros, scan_output_directions or zeros, strict=True)
    return [*carries, *(_move_axis(_flip_if(y, back), 0, axis) for y, axis, back in outputs)]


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
