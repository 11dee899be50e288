"""Runs a function as plain Python on NumPy's arrays, for TAZZA_DISABLE_JIT."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tazza import _native
from tazza._base.tree import get_leaves, map_leaves
from tazza._interop import arrays
from tazza._jit.recipes import ONE_CALL
from tazza._jit.specializations import ClosedSpecializations, Settings
from tazza._tracing.arguments import Arguments

# A compiled call gives results the library of its arguments, and carries out `out=`.
_DELIVERIES = ClosedSpecializations(lambda results, models: results, Settings(), ONE_CALL)


def needs_trace(function: Callable[..., Any]) -> bool:
    """Whether it is one of Tazza's own, such as a gradient, which adds ops and computes nothing."""
    while isinstance(function, functools.partial):
        function = function.func
    # Unlike `__module__`, these are not taken over from a function that it wraps.
    return str(getattr(function, "__globals__", {}).get("__name__")).startswith("tazza.")


def can_run(arguments: Any) -> bool:
    """Whether NumPy can view all the arrays, and would lose no derivative."""

    def is_viewable(array: object) -> bool:
        kind = arrays.describe(array)
        return kind.ordinal is None and kind.dtype.kind != "V" and not _native.has_derivative(array)

    return all(map(is_viewable, filter(arrays.is_foreign, get_leaves(arguments))))


def run(function: Callable[..., Any], args: Any, kwargs: Any, out: Any = None) -> Any:
    models = [*filter(arrays.is_foreign, get_leaves((args, kwargs)))]
    if models:
        args, kwargs = map_leaves(_view, (args, kwargs))
    results = function(*args, **kwargs)
    if results is NotImplemented or (not models and out is None):
        return results
    arguments = Arguments((results, models), {}, static=(), out=out)
    return _DELIVERIES.find_or_compile(arguments).code(arguments.leaves, out)


def _view(leaf: Any) -> Any:
    if not arrays.is_foreign(leaf):
        return leaf
    # Under no_grad, a parameter has no derivative, but PyTorch still refuses to export it.
    leaf = arrays.detach(leaf)
    return np.from_dlpack(leaf) if hasattr(leaf, "__dlpack__") else np.asarray(leaf)
