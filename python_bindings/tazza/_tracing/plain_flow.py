"""Branches and loops as Python's own, for TAZZA_DISABLE_JIT. Bodies still get copies."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tazza._base.errors import InvalidValueError
from tazza._base.tree import get_leaves, map_leaves, match_leaves, replace_leaves
from tazza._tracing.flow import split_step


def cond(
    true_fun: Callable[..., Any], false_fun: Callable[..., Any], pred: Any, operands: Sequence[Any]
) -> Any:
    return _copy((true_fun if pred else false_fun)(*_copy(operands)))


def while_loop(cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init: Any) -> Any:
    carry = _copy(init)
    while cond_fun(_copy(carry)):
        carry = _copy(body_fun(carry))
    return carry


def fori_loop(body_fun: Callable[[Any, Any], Any], lower: Any, upper: Any, init: Any) -> Any:
    carry = _copy(init)
    for index in range(lower, upper):
        carry = _copy(body_fun(index, carry))
    return carry


def scan(f: Callable[[Any, Any], Any], init: Any, xs: Any, length: Any, reverse: bool) -> Any:
    counts = {len(x) for x in get_leaves(xs) if x is not None}
    counts.update([] if length is None else [int(length)])
    if len(counts) != 1:
        raise InvalidValueError(f"scan needs one length, but xs and length give {sorted(counts)}")
    if min(counts) <= 0:
        # Only a trace can tell the types of outputs that no step gives.
        return NotImplemented
    carry, outputs = _copy(init), []
    for index in range(*counts)[:: -1 if reverse else 1]:
        row = replace_leaves(xs, (x if x is None else x[index] for x in get_leaves(xs)))
        carry, output = _copy(split_step(f(carry, _copy(row))))
        outputs.append(output)
    columns = zip(*(match_leaves(outputs[0], y, "y") for y in outputs), strict=True)
    return carry, replace_leaves(outputs[0], (_stack(x[::-1] if reverse else x) for x in columns))


def _stack(rows: Sequence[Any]) -> Any:
    # A carry that starts as a Python number goes on to take the dtype of an array.
    return None if rows[0] is None else np.stack(rows, dtype=np.result_type(rows[0], rows[-1]))


def _copy(tree: Any) -> Any:
    return map_leaves(lambda leaf: leaf.copy() if isinstance(leaf, np.ndarray) else leaf, tree)
