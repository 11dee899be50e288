"""Whole Jacobians. The function runs once, and a batch of derivatives takes all directions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any

from tazza._base.errors import DTypeError
from tazza._base.opaque import opaque
from tazza._base.tree import get_leaves, map_leaves
from tazza._ir import primitives, sizes
from tazza._ir.graph import Value
from tazza._ir.sizes import Size
from tazza._jit.function import Function
from tazza._tracing.array import TracedArray
from tazza._transforms.batching import map_rows
from tazza._transforms.calls import DifferentiableCall, describe, holds_floats, is_array, wrap_like
from tazza._transforms.habits import compile_derivative, require_function, resolve_argnums

# For each output, the part of the Jacobian for each variable.
_Blocks = Sequence[Sequence[Value]]


@opaque
def jacfwd(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Function[...]:
    """The function that gives the Jacobian of `f`, by forward mode: best for few inputs.

    For an array of shape `a` and a result of shape `b`, it has shape `b + a` and the result's
    dtype. It nests as the result does, and within each leaf of that as the argument does. The
    options are those of `grad`.

    >>> import numpy as np
    >>> jacfwd(lambda x: x * x[0])(np.array([2.0, 3.0]))
    array([[4., 0.],
           [3., 2.]])
    """
    jacobian = _prepare_jacobian(_push_basis_forward, f, argnums, has_aux)
    return compile_derivative(jacobian, jacfwd, f, argnums, has_aux)


@opaque
def jacrev(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Function[...]:
    """As `jacfwd`, by reverse mode: best for few results. It has the argument's dtype."""
    jacobian = _prepare_jacobian(_pull_basis_back, f, argnums, has_aux)
    return compile_derivative(jacobian, jacrev, f, argnums, has_aux)


@opaque
def hessian(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Function[...]:
    """The function that gives the second derivatives of `f`, as `jacfwd(jacrev(f))` does.

    >>> import numpy as np
    >>> hessian(lambda x: x[0] * x[1] ** 2)(np.array([2.0, 3.0]))
    array([[0., 6.],
           [6., 4.]])
    """
    first = _prepare_jacobian(_pull_basis_back, f, argnums, has_aux)
    second = _prepare_jacobian(_push_basis_forward, first, argnums, has_aux)
    return compile_derivative(second, hessian, f, argnums, has_aux)


def _prepare_jacobian(
    find_blocks: Callable[[DifferentiableCall], _Blocks],
    f: Callable[..., Any],
    argnums: int | Sequence[int],
    has_aux: bool,
) -> Callable[..., Any]:
    require_function(f)

    def jacobian(*args: Any, **kwargs: Any) -> Any:
        positions = resolve_argnums(argnums, len(args))
        call = DifferentiableCall(f, args, kwargs, positions, has_aux=has_aux)
        for leaf in get_leaves(call.result):
            if leaf is not None and not holds_floats(leaf):
                raise DTypeError(
                    f"a Jacobian needs a function that returns floats, not {describe(leaf)}. Pass "
                    "has_aux=True, and return anything else as the second of a pair"
                )
        chosen = tuple(args[position] for position in positions)
        arguments = chosen if isinstance(argnums, Sequence) else chosen[0]
        is_empty = not call.outputs or not call.variables
        rows = iter([[] for _ in call.outputs] if is_empty else find_blocks(call))
        tree = map_leaves(
            lambda y: None if y is None else _wrap_blocks(y, arguments, iter(next(rows))),
            call.result,
        )
        return (tree, call.aux) if has_aux else tree

    return jacobian


def _wrap_blocks(output: Any, arguments: Any, blocks: Iterator[Value]) -> Any:
    def wrap(leaf: Any) -> Any:
        if leaf is None:
            return None
        block = next(blocks)
        if block.rank > 0:
            return TracedArray(block)
        return wrap_like(leaf if is_array(leaf) or not is_array(output) else output, block)

    return map_leaves(wrap, arguments)


def _map_basis(
    seeded: Sequence[Value], derive: Callable[[Sequence[Value]], Sequence[Value]]
) -> list[list[Value]]:
    """Derives once for each element of `seeded`, with a seed of 1 there and 0 elsewhere.

    For each of `seeded`, gives each derivative, with the axes of the seed ahead of its own.
    """
    counts = [sizes.product(x.shape) for x in seeded]
    *starts, total = accumulate(counts, initial=0)

    def build(number: Value) -> Sequence[Value]:
        return derive(
            [_make_seed(x, start, number) for x, start in zip(seeded, starts, strict=True)]
        )

    stacked = map_rows(total, [], build)
    return [
        [primitives.reshape(_take_rows(y, start, count), x.shape + y.shape[1:]) for y in stacked]
        for x, start, count in zip(seeded, starts, counts, strict=True)
    ]


def _make_seed(like: Value, start: Size, number: Value) -> Value:
    position = primitives.pointwise("subtract", number, primitives.from_size(start))
    is_hot = primitives.compare(
        "eq", primitives.iota(like.shape), primitives.broadcast(position, (), like.shape)
    )
    # As a choice, a zero stays one where it meets an infinite slope.
    return primitives.where(is_hot, primitives.splat(1, like), primitives.splat(0, like))


def _take_rows(x: Value, start: Size, count: Size) -> Value:
    offsets = (start,) + (0,) * (x.rank - 1)
    return primitives.strided_slice(x, offsets, (count, *x.shape[1:]), (1,) * x.rank)


def _pull_basis_back(call: DifferentiableCall) -> _Blocks:
    return _map_basis(call.outputs, lambda dy: primitives.vjp(call.outputs, call.variables, dy))


def _push_basis_forward(call: DifferentiableCall) -> _Blocks:
    def put_last(block: Value, count: int) -> Value:
        return primitives.transpose(block, [*range(count, block.rank), *range(count)])

    variables = call.variables
    columns = _map_basis(variables, lambda dx: primitives.jvp(call.outputs, variables, dx))
    return [
        [put_last(block, x.rank) for block, x in zip(row, variables, strict=True)]
        for row in zip(*columns, strict=True)
    ]
