"""The derivatives of Python functions.

Inside a trace, each of these adds a request to the program. Outside, it is compiled by itself, and
`f` keeps its habits: a function from `jit` lends its options and is traced only when what it reads
has changed, and any other runs on every call.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tazza._base.errors import DTypeError
from tazza._base.opaque import opaque
from tazza._base.tree import is_sequence, map_leaves
from tazza._interop.arrays import capture_all
from tazza._ir import primitives
from tazza._ir.graph import active_graph
from tazza._ir.operands import as_value
from tazza._jit.copies import snapshot
from tazza._jit.function import Function, jit
from tazza._jit.recipes import ONE_CALL, Code, Recipe
from tazza._jit.retracings import Retracings
from tazza._jit.specializations import CodeCache, Settings
from tazza._tracing.arguments import IMMUTABLE, Arguments
from tazza._tracing.array import store_results
from tazza._tracing.proxy import unwrap
from tazza._tracing.scalars import TracedNumber
from tazza._transforms.calls import (
    DifferentiableCall,
    describe,
    holds_floats,
    is_array,
    wrap_like,
)
from tazza._transforms.habits import compile_derivative, require_function, resolve_argnums
from tazza._transforms.pullback import TWO_CALLS, trace_both_passes


@opaque
def grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Function[...]:
    """The function that gives the gradient of `f`, which must return one float scalar.

    A gradient has the containers, dtypes and shapes of its argument, all of whose leaves must be
    floats or None. Unless `f` comes from `jit`, it is traced on every call, and compiled whenever
    that gives a new program; `jit(grad(f))` saves the tracing.

    Args:
        f: The function. Its arguments are those that `jit` takes.
        argnums: The position of the argument. A sequence of them gives a tuple of gradients.
        has_aux: Whether `f` returns `(scalar, aux)`. The result is then `(gradient, aux)`.

    >>> grad(lambda x: x * x + x)(3.0)
    7.0
    """
    differentiate = _prepare_gradient(f, argnums, has_aux)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        call, gradients = differentiate(args, kwargs)
        return (gradients, call.aux) if has_aux else gradients

    return compile_derivative(gradient, grad, f, argnums, has_aux)


@opaque
def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Function[...]:
    """As `grad`, but gives `(value, gradient)`, or with `has_aux`, `((value, aux), gradient)`."""
    differentiate = _prepare_gradient(f, argnums, has_aux)

    def value_and_gradient(*args: Any, **kwargs: Any) -> Any:
        call, gradients = differentiate(args, kwargs)
        return (call.result, call.aux) if has_aux else call.result, gradients

    return compile_derivative(value_and_gradient, value_and_grad, f, argnums, has_aux)


@opaque
def vjp(f: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Reverse mode: `(result, pullback)`, or with `has_aux`, `(result, pullback, aux)`.

    `pullback(cotangent)` gives a tuple of gradients, one for each primal. The cotangent has the
    containers, dtypes and shapes of the result; its entries for what is not a float are ignored.
    The pullback can be called many times, and sees the primals and the random draws of this call.
    Outside `jit`, that costs a copy of the primals.

    >>> square, pullback = vjp(lambda x: x * x, 3.0)
    >>> pullback(1.0)
    (6.0,)
    """
    require_function(f)
    pullback: Callable[..., Any]
    if active_graph.get() is None:
        kept = snapshot(primals)
        arguments = Arguments(kept, {}, static=())
        passes = (
            _get_cache(f, trace_both_passes, has_aux, TWO_CALLS).find_or_compile(arguments).code
        )
        result, pullback, aux = passes.run_forward(
            arguments, lambda: DifferentiableCall.of_primals(f, capture_all(kept), has_aux)
        )
    else:
        call = DifferentiableCall.of_primals(f, primals, has_aux)
        result, pullback, aux = call.result, call.pull_back, call.aux
    return (result, pullback, aux) if has_aux else (result, pullback)


@opaque
def jvp(
    f: Callable[..., Any],
    primals: Sequence[Any],
    tangents: Sequence[Any],
    has_aux: bool = False,
    *,
    out: Any = None,
) -> Any:
    """Forward mode: `(result, tangent)`, or with `has_aux`, `(result, tangent, aux)`.

    `primals` holds the arguments of `f`, and `tangents` has its containers, dtypes and shapes. An
    integer or bool array in the result gets a tangent of zeros.

    >>> jvp(lambda x: x * x, (3.0,), (0.5,))
    (9.0, 3.0)
    """
    require_function(f)
    if not is_sequence(primals) or not is_sequence(tangents):
        raise DTypeError(
            "jvp takes a tuple of primals and a tuple of tangents, as in jvp(f, (x,), (dx,))"
        )
    if active_graph.get() is not None:
        results = _push_forward(f, has_aux, primals, tangents)
        return results if out is None else store_results(results, out)
    arguments = Arguments((primals, tangents), {}, static=(), out=out)
    code = _get_cache(f, _push_forward, has_aux, ONE_CALL).find_or_compile(arguments).code
    return code(arguments.leaves, out)


@jit
def stop_gradient(x: Any) -> Any:
    """A copy of `x`, which may be a container, that every derivative treats as a constant."""

    def stop(leaf: Any) -> Any:
        if not is_array(leaf) and type(leaf) is not TracedNumber:
            if not isinstance(leaf, (*IMMUTABLE, float)):
                raise DTypeError(f"stop_gradient takes arrays and numbers, not {describe(leaf)}")
            return leaf
        return wrap_like(leaf, primitives.pointwise("stop_gradient", as_value(unwrap(leaf))))

    return map_leaves(stop, x)


def _prepare_gradient(
    f: Callable[..., Any], argnums: int | Sequence[int], has_aux: bool
) -> Callable[[Sequence[Any], dict[str, Any]], tuple[DifferentiableCall, Any]]:
    def differentiate(
        args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[DifferentiableCall, Any]:
        positions = resolve_argnums(argnums, len(args))
        call = DifferentiableCall(f, args, kwargs, positions, has_aux=has_aux)
        if not holds_floats(call.result) or call.outputs[0].rank != 0:
            raise DTypeError(
                f"a gradient needs a function that returns one float scalar, not "
                f"{describe(call.result)}. Sum the result, use vjp, or pass has_aux=True for a pair"
            )
        gradients = call.pull_back(1.0)
        return call, gradients if isinstance(argnums, Sequence) else gradients[0]

    return differentiate


def _push_forward(
    f: Callable[..., Any], has_aux: bool, primals: Sequence[Any], tangents: Sequence[Any]
) -> tuple[Any, ...]:
    call = DifferentiableCall.of_primals(f, primals, has_aux)
    tangent = call.push_forward(tangents)
    return (call.result, tangent, call.aux) if has_aux else (call.result, tangent)


def _get_cache(
    f: Callable[..., Any], mode: Callable[..., Any], has_aux: bool, recipe: Recipe[Code]
) -> CodeCache[Code]:
    """The code of `mode(f, has_aux, *arguments)`, which is kept with the habits of `f`."""
    caches = f._derived_caches if isinstance(f, Function) else {}
    key = mode, bool(has_aux)
    if key not in caches:
        derivative = functools.update_wrapper(functools.partial(mode, f, has_aux), f, updated=())
        if isinstance(f, Function):
            caches[key] = f._cache_type(derivative, f._settings, recipe)
        else:
            caches[key] = Retracings(derivative, Settings(), recipe)
    return caches[key]
