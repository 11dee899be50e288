"""Makes a function of the namespace out of a formula in NumPy's terms."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from tazza import _native
from tazza._base.opaque import opaque
from tazza._base.tree import map_leaves
from tazza._ir.graph import active_graph
from tazza._jit.function import ClosedFunction, Function
from tazza._ops.creation import asarray
from tazza._ops.numpy_api import rare  # noqa: F401
from tazza._tracing.proxy import Proxy

# A parameter whose annotation names this is data. The others are compiled in.
Array: TypeAlias = Any
Axes: TypeAlias = int | tuple[int, ...]
Shape: TypeAlias = int | tuple[int, ...]
_Formula = TypeVar("_Formula", bound=Callable[..., Any])


def _trace(leaf: Any) -> Any:
    is_array = isinstance(leaf, np.generic) or _native.is_array(leaf)
    return asarray(leaf) if is_array and not isinstance(leaf, Proxy) else leaf


def compiled(formula: _Formula) -> _Formula:
    """Gives the formula only traced arrays. Outside `jit`, it is compiled by itself."""

    @functools.cache
    def compile_alone() -> Function[...]:
        parameters = inspect.signature(formula).parameters.values()
        options = [p.name for p in parameters if "Array" not in p.annotation]
        return ClosedFunction(public, static_argnames=options)

    @opaque
    @functools.wraps(formula)
    def public(*args: Any, **kwargs: Any) -> Any:
        if active_graph.get() is None:
            return compile_alone()(*args, **kwargs)
        args, kwargs = map_leaves(_trace, (args, kwargs))
        return formula(*args, **kwargs)

    return cast("_Formula", public)
