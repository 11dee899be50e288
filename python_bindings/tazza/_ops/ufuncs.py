"""Defines ops that behave as NumPy's ufuncs do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from tazza._base.dtypes import DTypeLike
from tazza._ir.broadcasting import broadcast_together
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, Operand, as_operand, convert, resolve_loop
from tazza._ops.define import Op, op

# Computes a result from values of one shape, in the dtypes of NumPy's loop.
Rule: TypeAlias = Callable[..., Any]


def align(ufunc: np.ufunc, *operands: Operand, dtype: DTypeLike | None = None) -> list[Value]:
    """The operands, cast and broadcast as `ufunc` would."""
    return broadcast_together(*map(convert, operands, resolve_loop(ufunc, operands, dtype)))


def define_ufunc(ufunc: np.ufunc, body: Callable[..., Any]) -> Op[...]:
    body.__name__ = body.__qualname__ = ufunc.__name__
    body.__doc__ = f"As `numpy.{ufunc.__name__}`."
    return op(ufunc)(body)


def unary(ufunc: np.ufunc, rule: Rule) -> Op[...]:
    def body(x: ArrayLike, /, *, dtype: DTypeLike | None = None) -> Any:
        return rule(*align(ufunc, as_operand(x), dtype=dtype))

    return define_ufunc(ufunc, body)


def binary(ufunc: np.ufunc, rule: Rule) -> Op[...]:
    def body(x1: ArrayLike, x2: ArrayLike, /, *, dtype: DTypeLike | None = None) -> Any:
        return rule(*align(ufunc, as_operand(x1), as_operand(x2), dtype=dtype))

    return define_ufunc(ufunc, body)
