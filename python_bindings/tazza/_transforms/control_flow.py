"""Branches and loops that are compiled as such, where Python's own would be decided or unrolled.

Inside a trace, each of these adds an op. Outside, it is traced on every call, and compiled whenever
that gives a new program.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tazza._base import settings
from tazza._base.errors import DTypeError, InvalidValueError
from tazza._base.opaque import opaque
from tazza._base.tree import get_leaves
from tazza._ir.graph import active_graph
from tazza._jit import plain
from tazza._jit.recipes import ONE_CALL
from tazza._jit.retracings import Retracings
from tazza._jit.specializations import Settings
from tazza._tracing import flow, plain_flow
from tazza._tracing.arguments import Arguments


@opaque
def cond(
    pred: Any, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any
) -> Any:
    """`true_fun(*operands)` if the scalar `pred` is true, and else `false_fun(*operands)`.

    Only the branch that is taken runs, and makes its checks. Both must return the same containers,
    dtypes and shapes. They get copies of the operands, and may read any array around them.

    >>> cond(True, lambda x: x + 1.0, lambda x: x - 1.0, 2.0)
    3.0
    """
    return _run(flow.cond, plain_flow.cond, (true_fun, false_fun), pred, operands)


@opaque
def while_loop(
    cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any
) -> Any:
    """Replaces a carry by `body_fun(carry)` for as long as `cond_fun(carry)` is true.

    The carry starts as a copy of `init_val`, and keeps its containers, dtypes and shapes. Its
    derivatives are those of forward mode only.

    >>> while_loop(lambda n: n < 100, lambda n: n * 3, 1)
    243
    """
    return _run(flow.while_loop, plain_flow.while_loop, (cond_fun, body_fun), init_val)


@opaque
def fori_loop(
    lower: Any,
    upper: Any,
    body_fun: Callable[[Any, Any], Any],
    init_val: Any,
    *,
    unroll: int | bool | None = None,
) -> Any:
    """Replaces a carry by `body_fun(i, carry)` for each `i` in `range(lower, upper)`.

    The carry starts as a copy of `init_val`, and keeps its containers, dtypes and shapes. The body
    may assign to it, as in `x[i] = row`, which happens in place. The bounds may be traced. `unroll`
    is accepted and has no effect.

    >>> fori_loop(0, 5, lambda i, total: total + i, 0)
    10
    """
    return _run(flow.fori_loop, plain_flow.fori_loop, (body_fun,), lower, upper, init_val)


@opaque
def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: Any = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[Any, Any]:
    """Runs `carry, y = f(carry, x)` for each row `x` of `xs`. Gives the carry, and all `y` stacked.

    Args:
        f: The step. The carry keeps its containers, dtypes and shapes. `y` may be a tree, or None.
        init: What the carry starts as a copy of.
        xs: An array, a tree of arrays with as many rows each, or None.
        length: The number of steps. It is needed only where `xs` has no array.
        reverse: Whether to go from the last row to the first. Each `y` keeps the place of its `x`.
        unroll: Is accepted and has no effect.

    >>> import numpy as np
    >>> total, sums = scan(lambda total, x: (total + x, total + x), 0, np.arange(4))
    >>> sums.tolist()
    [0, 1, 3, 6]
    """
    if length is None and all(x is None or isinstance(x, str) for x in get_leaves(xs)):
        raise InvalidValueError("scan needs an array in xs, or a length")
    result: tuple[Any, Any] = _run(
        flow.scan, plain_flow.scan, (f,), init, xs, length, bool(reverse)
    )
    return result


def _run(
    traced: Callable[..., Any],
    untraced: Callable[..., Any],
    functions: tuple[Callable[..., Any], ...],
    *data: Any,
) -> Any:
    for function in functions:
        if not callable(function):
            raise DTypeError(f"{traced.__name__} needs a function, not {type(function).__name__}")
    if active_graph.get() is not None:
        return traced(*functions, *data)
    if settings.IS_JIT_DISABLED and plain.can_run(data):
        results = plain.run(functools.partial(untraced, *functions), data, {})
        if results is not NotImplemented:
            return results
    # Its source and its name are those of the user's function.
    call = functools.update_wrapper(functools.partial(traced, *functions), function, updated=())
    arguments = Arguments(data, {}, static=())
    served = Retracings(call, Settings(), ONE_CALL).find_or_compile(arguments)
    return served.code(arguments.leaves, None)
