"""Traces branches and loops into the dialect's ops. `_transforms.control_flow` describes them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tazza._base.dtypes import BOOL, INT64
from tazza._base.errors import IntegerOverflowError, InternalError, OutOfRangeError, TraceError
from tazza._base.tree import is_sequence, map_leaves, outline
from tazza._interop import arrays
from tazza._ir import primitives, sizes
from tazza._ir.attributes import segment_sizes
from tazza._ir.graph import Region, Value, get_graph
from tazza._ir.operands import as_value
from tazza._ir.options import as_size
from tazza._ir.sizes import Size
from tazza._tracing.array import TracedArray
from tazza._tracing.carries import CommonType, Roles
from tazza._tracing.proxy import unwrap
from tazza._tracing.regions import Flat, Slot, Steps, describe, flatten, keep_writes, trace_region
from tazza._tracing.scalars import TracedNumber, wrap_size

_BRANCHES = "the branches of cond must return the same types"


def cond(
    true_fun: Callable[..., Any], false_fun: Callable[..., Any], pred: Any, operands: Sequence[Any]
) -> Any:
    condition = _as_condition(pred, "the predicate of cond")
    known = bool(pred) if type(pred) in (bool, int) else None
    on_true = _Branch("the true branch", true_fun, operands, may_run=known is not False)
    on_false = _Branch("the false branch", false_fun, operands, may_run=known is not True)

    first, second, model = on_true, on_false, on_true.trace()
    if model is None:
        first, second, model = on_false, on_true, on_false.trace()
    if model is None:
        raise (on_true if on_true.may_run else on_false).get_failure()
    roles = Roles(_BRANCHES, "result", f"in {first.name}", f"in {second.name}")
    common = CommonType(model.tree, roles)
    common.settle(lambda: second.trace(common))
    if common.tree is not model.tree:
        common.settle(lambda: first.trace(common))

    regions = [branch.finish(common) for branch in (on_true, on_false)]
    results = Flat(common.tree, ())
    shapes = [slot.shape for slot in results.slots]
    return results.rebuild(get_graph().add_op("cond", [condition], shapes, {}, regions))


class _Branch:
    """One that is sure to fail, as x[5] is for a shorter x, fails only the calls that take it."""

    def __init__(
        self, name: str, function: Callable[..., Any], operands: Sequence[Any], *, may_run: bool
    ) -> None:
        self.name = name
        self.may_run = may_run
        self._function = function
        self._operands = operands
        self._region: Region | None = None
        self._failure: Exception | None = None

    def trace(self, common: CommonType | None = None) -> Flat | None:
        """Replaces the region. Returns its result, unless it fails."""
        if self._region:
            get_graph().drop_region(self._region)
            self._region = None
        if self._failure:
            return None

        def call() -> Any:
            try:
                own = map_leaves(_copy_operand, self._operands)
                result = keep_writes(self._function, *own, copies=own, name="an operand of cond")
            except (TraceError, InternalError):
                raise
            except Exception as error:
                if isinstance(error, OutOfRangeError) or not self.may_run:
                    self._failure = error
                raise
            return result if common is None else common.conform(result)

        try:
            self._region, result = trace_region(f"{self.name} of cond", call, ())
        except Exception as error:
            if error is not self._failure:
                raise
            return None
        return result

    def get_failure(self) -> Exception:
        assert self._failure is not None
        return self._failure

    def finish(self, common: CommonType) -> Region:
        def fail() -> list[Value]:
            if self.may_run:
                get_graph().fail_when_run(str(self._failure), "index")
            slots = Flat(common.tree, ()).slots
            return [primitives.broadcast(primitives.scalar(0, x.dtype), (), x.shape) for x in slots]

        return self._region or get_graph().add_region(self.name, (), fail)


def _copy_operand(leaf: Any) -> Any:
    """Arrays become traced ones, which the branch may assign to. Numbers stay as they are."""
    if not arrays.is_foreign(leaf) and leaf.__class__ is not np.ndarray:
        return leaf
    return TracedArray(as_value(unwrap(leaf)), is_row_major=True)


def _as_condition(pred: Any, name: str) -> Value:
    flat = flatten(pred, name)
    if type(flat.tree) is not Slot or flat.tree.shape:
        found = f"shape {flat.tree.shape}" if type(flat.tree) is Slot else type(pred).__name__
        raise TraceError(
            f"{name} must be one bool, not {found}. Reduce it with .any() or .all(), or choose "
            "element by element with np.where"
        )
    return primitives.cast(flat.values[0], BOOL)


def _make_carry(init: Any, loop: str) -> CommonType:
    roles = Roles(
        f"the carry of {loop} must keep its type", "carry", "before a step", "after a step"
    )
    return CommonType(outline(lambda x: describe(x, f"the carry of {loop}"), init), roles)


def _begin(carry: CommonType, init: Any) -> Flat:
    """The first carry, in the type that the loop has settled on."""
    return flatten(carry.conform(init), "the carry")


def _take_step(step: Callable[[], Any], unchanged: Any) -> Any:
    """A body that is sure to fail, as x[0] is for an empty x, fails only the calls that run it."""
    try:
        return step()
    except OutOfRangeError as error:
        get_graph().fail_when_run(str(error), "index")
        return unchanged


def while_loop(cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init: Any) -> Any:
    carry = _make_carry(init, "while_loop")
    # Random fills need the number of the step. The compiler removes a carry that nothing reads.
    counter = Slot(INT64, (), is_scalar=True)

    def step(count: Any, now: Any) -> Any:
        return count + 1, carry.conform(_take_step(lambda: body_fun(now), now))

    def test(count: Any, now: Any) -> Any:
        pred = keep_writes(cond_fun, now, copies=now, name="the carry in while_loop's condition")
        return TracedNumber(_as_condition(pred, "the condition of while_loop"))

    def trace(name: str, function: Callable[[Any, Any], Any]) -> Region:
        return trace_region(name, function, (counter, carry.tree), is_numbered=True)[0]

    body = carry.settle(lambda: trace("the body of while_loop", step))
    condition = trace("the condition of while_loop", test)
    first = _begin(carry, init)
    inits = [primitives.scalar(0, INT64), *first.values]
    shapes = [value.shape for value in inits]
    _, *last = get_graph().add_op("while_loop", inits, shapes, {}, [condition, body])
    return first.rebuild(last)


def fori_loop(body_fun: Callable[[Any, Any], Any], lower: Any, upper: Any, init: Any) -> Any:
    start, stop = _as_count(lower), _as_count(upper)
    span = _require_int64(stop - start)
    carry = _make_carry(init, "fori_loop")
    if isinstance(span, int) and span <= 0:
        # Its body need not make sense, as x[i] does not for an empty x.
        return carry.conform(init)

    def step(index: Any, now: Any) -> Any:
        run = functools.partial(body_fun, index + wrap_size(start), now)
        return carry.conform(run() if isinstance(span, int) else _take_step(run, now))

    body, _ = carry.settle(
        lambda: trace_region(
            "the body of fori_loop", step, (Steps(span), carry.tree), is_numbered=True
        )
    )
    first = _begin(carry, init)
    # Compiled arithmetic wraps, so bounds that may be far apart are compared before they meet.
    may_wrap = sizes.get_bounds(span).low < sizes.INT64_MIN
    count = sizes.maximum(stop, start) - start if may_wrap else sizes.maximum(span, 0)
    return first.rebuild(_add_loop(count, first.values, (), body, reverse=False))


def scan(
    f: Callable[[Any, Any], Any], init: Any, xs: Any, length: Any, reverse: bool
) -> tuple[Any, Any]:
    return scan_with_index(lambda index, now, row: f(now, row), init, xs, length, reverse)


def scan_with_index(
    f: Callable[[Any, Any, Any], Any],
    init: Any,
    xs: Any = None,
    length: Any = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """As `scan` within a trace, where `f` first takes an index like that of `fori_loop`."""
    sequences = flatten(xs, "xs")
    count = _count_rows(sequences.values, length)
    rows = outline(_get_row, sequences.tree)
    carry = _make_carry(init, "scan")

    def step(index: Any, now: Any, row: Any) -> Any:
        returned = keep_writes(f, index, now, row, copies=row, name="a row of xs")
        after, output = split_step(returned)
        return carry.conform(after), output

    body, yielded = carry.settle(
        lambda: trace_region(
            "the body of scan", step, (Steps(count), carry.tree, rows), is_numbered=True
        )
    )
    first = _begin(carry, init)
    results = _add_loop(count, first.values, sequences.values, body, reverse=reverse)
    last, stacked = results[: len(first.values)], results[len(first.values) :]
    return first.rebuild(last), Flat(yielded.tree[1], ()).rebuild(stacked)


def split_step(returned: Any) -> tuple[Any, Any]:
    if not is_sequence(returned) or len(returned) != 2:
        raise TraceError(
            "the body of scan must return a pair (carry, y). Write (carry, None) for no y"
        )
    return returned[0], returned[1]


def _as_count(number: Any) -> Size:
    return _require_int64(as_size(unwrap(arrays.capture_all(number))))


def _require_int64(size: Size) -> Size:
    if sizes.is_outside(size, sizes.INT64_MIN, sizes.INT64_MAX):
        raise IntegerOverflowError(f"a loop cannot count to {size}, which does not fit in 64 bits")
    return size


def _count_rows(sequences: Sequence[Value], length: Any) -> Size:
    if any(x.rank == 0 for x in sequences):
        raise TraceError("scan needs arrays with rows in xs, not a scalar. Close over that instead")
    counts = [x.shape[0] for x in sequences]
    counts += [] if length is None else [_as_count(length)]
    graph, count = get_graph(), next((n for n in counts if isinstance(n, int)), counts[0])
    graph.require(0, "<=", count, "scan cannot take {} steps", count)
    for other in counts:
        message = "scan needs one length, but xs and length give both {} and {}"
        graph.require(count, "==", other, message, count, other)
    return count


def _get_row(leaf: Any) -> Any:
    return Slot(leaf.dtype, leaf.shape[1:], is_scalar=True) if type(leaf) is Slot else leaf


def _add_loop(
    count: Size, inits: Sequence[Value], sequences: Sequence[Value], body: Region, *, reverse: bool
) -> list[Value]:
    outputs = body.results[len(inits) :]
    return get_graph().add_op(
        "fori_loop",
        [count, *inits, *sequences],
        [*(x.shape for x in inits), *((count, *y.shape) for y in outputs)],
        {"operandSegmentSizes": segment_sizes(1, len(inits), len(sequences)), "reverse": reverse},
        [body],
    )
