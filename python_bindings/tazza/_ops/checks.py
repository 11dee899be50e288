"""Makes a call fail, before it writes any result, on what only its sizes or data can tell."""

from __future__ import annotations

from typing import Any, Literal

from tazza._base.dtypes import BOOL, INT64
from tazza._base.errors import DTypeError, InvalidValueError
from tazza._base.opaque import opaque
from tazza._ir.graph import active_graph, get_graph
from tazza._ir.operands import ArrayLike, as_value
from tazza._ir.options import as_size
from tazza._ir.primitives import cast
from tazza._ops import reductions
from tazza._ops.define import op
from tazza._tracing.proxy import unwrap


@op()
def require(condition: ArrayLike, message: str) -> tuple[()]:
    """Fails the call with `InvalidValueError`, unless a bool of rank 0 is true."""
    holds = cast(cast(as_value(condition), BOOL), INT64)
    get_graph().require(as_size(holds), "==", 1, message.replace("{}", "{ }"))
    return ()


@opaque
def check(condition: ArrayLike, message: str) -> None:
    """Raises `InvalidValueError` with `message`, unless all of `condition` is true.

    This is `assert` for traced values. It is made each time that the program comes here, and ahead
    of writing any result.

    >>> check(2 > 1, "the order is wrong")
    """
    if not isinstance(message, str):
        raise DTypeError(f"check needs a str for its message, not {type(message).__name__}")
    holds = condition if condition.__class__ is bool else reductions.all(condition)
    if active_graph.get() is None:
        if not holds:
            raise InvalidValueError(message)
    elif holds is not True:
        require(holds, message)


def require_at_most(
    low: Any, high: Any, message: str, kind: Literal["value", "index"] = "value"
) -> None:
    """Fails the traced call unless `low <= high`, which are sizes or integer data of rank 0.

    The first `{}` in the message stands for `low`, and the second for `high`.
    """
    sizes = as_size(unwrap(low)), as_size(unwrap(high))
    get_graph().require(sizes[0], "<=", sizes[1], message, *sizes[: message.count("{}")], kind=kind)


def require_equal(size: Any, expected: Any, message: str) -> None:
    """As `require_at_most`, for two that must be equal."""
    sizes = as_size(unwrap(size)), as_size(unwrap(expected))
    get_graph().require(sizes[0], "==", sizes[1], message, *sizes[: message.count("{}")])
