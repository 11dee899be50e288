"""Asks for the derivatives of a traced call. A compiler pass works them out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from tazza._base import dtypes
from tazza._base.dtypes import DType
from tazza._base.errors import DTypeError, InvalidValueError, TraceError
from tazza._base.tree import get_leaves, is_sequence, map_leaves, match_leaves, outline
from tazza._ir import primitives, sizes
from tazza._ir.graph import Value, get_graph
from tazza._ir.operands import as_operand, as_value, convert
from tazza._ir.sizes import Shape
from tazza._tracing.arguments import IMMUTABLE
from tazza._tracing.array import TracedArray, copy_results, store_results
from tazza._tracing.proxy import Proxy, unwrap
from tazza._tracing.scalars import TracedNumber


def is_array(leaf: object) -> bool:
    """Whether it is an array or a NumPy scalar, or stands for one."""
    return isinstance(leaf, np.ndarray | np.generic) and not isinstance(leaf, np.character)


def holds_floats(leaf: Any) -> bool:
    """Whether a leaf, traced or not, is one that has derivatives."""
    if is_array(leaf):
        return dtypes.is_float(dtypes.as_dtype(leaf.dtype))
    return isinstance(leaf, float)


def describe(leaf: Any) -> str:
    return f"{leaf.dtype} of shape {leaf.shape}" if is_array(leaf) else leaf.__class__.__name__


def check_seed(seed: Any, dtype: DType, shape: Shape, name: str) -> None:
    """Fails unless a tangent or cotangent, traced or not, suits a value of this dtype and shape."""
    is_number = seed.__class__ in (int, float)
    if not is_number and not (is_array(seed) and dtypes.as_dtype(seed.dtype) == dtype):
        raise DTypeError(f"{name} must be {dtype} of shape {shape}, not {describe(seed)}")
    own = () if is_number else unwrap(seed.shape)
    # What cannot be answered here is checked when the program runs.
    if len(own) != len(shape) or False in map(sizes.is_equal, own, shape):
        raise InvalidValueError(f"{name} must have shape {shape}, not {own}")


def wrap_like(model: object, value: Value, *, owner: str | None = None) -> Proxy:
    """A proxy that is an array, a NumPy scalar or a Python number as `model` is."""
    if not is_array(model):
        return TracedNumber(value)
    is_scalar = isinstance(model, np.generic)
    return TracedArray(value, is_scalar=is_scalar, owner=None if is_scalar else owner)


class Floats:
    """A tree, and the values that its float leaves had when this was made."""

    def __init__(self, tree: Any) -> None:
        # The containers are copied, since their owner may go on to change them.
        self.tree = outline(lambda leaf: leaf, tree)
        self.values = [as_value(unwrap(x)) for x in get_leaves(tree) if holds_floats(x)]

    def read_seeds(self, tree: Any, name: str) -> list[Value]:
        """The entries of `tree` that stand where the floats do."""
        pairs = zip(get_leaves(self.tree), match_leaves(self.tree, tree, name), strict=True)
        seeds = [seed for leaf, seed in pairs if holds_floats(leaf)]
        converted = []
        for seed, value in zip(seeds, self.values, strict=True):
            check_seed(seed, value.dtype, value.shape, name)
            converted.append(convert(as_operand(unwrap(seed)), value.dtype))
        return converted

    def wrap_derivatives(self, derivatives: Sequence[Value]) -> Any:
        """The tree, with a derivative for each float, zeros for other arrays, and else None."""
        remaining = iter(derivatives)

        def wrap(leaf: Any) -> Proxy | None:
            if holds_floats(leaf):
                return wrap_like(leaf, next(remaining))
            if not is_array(leaf):
                return None
            zero = primitives.scalar(0, dtypes.as_dtype(leaf.dtype))
            return wrap_like(leaf, primitives.broadcast(zero, (), unwrap(leaf.shape)))

        return map_leaves(wrap, self.tree)


class DifferentiableCall:
    """A call in the active trace, whose derivatives can then be asked for any number of times."""

    def __init__(
        self,
        f: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        positions: Sequence[int],
        *,
        has_aux: bool,
    ) -> None:
        """Calls `f`. The derivatives are with respect to the arguments at `positions`."""
        loans: list[tuple[TracedArray, TracedArray]] = []
        marked = {i: _mark_variables(args[i], i, loans) for i in positions}
        self._variables = Floats(tuple(marked.values()))
        marked = map_leaves(lambda leaf: leaf, marked)
        graph = get_graph()
        graph.pending_orders += 1
        try:
            result = copy_results(f(*(marked.get(i, arg) for i, arg in enumerate(args)), **kwargs))
        finally:
            graph.pending_orders -= 1
        for array, loan in loans:
            array._take_back(loan)
        self.aux: Any = None
        if has_aux:
            result, self.aux = _split_aux(result)
        self.result = map_leaves(trace_result, result)
        self._outputs = Floats(self.result)

    @classmethod
    def of_primals(cls, f: Callable[..., Any], primals: Sequence[Any], has_aux: bool) -> Self:
        """Calls `f`. The derivatives are with respect to all of its arguments."""
        return cls(f, primals, {}, range(len(primals)), has_aux=has_aux)

    @property
    def outputs(self) -> Sequence[Value]:
        """The floats of the result."""
        return self._outputs.values

    @property
    def variables(self) -> Sequence[Value]:
        """The floats of the differentiated arguments."""
        return self._variables.values

    def pull_back(self, cotangent: Any, *, out: Any = None) -> Any:
        """A gradient for each differentiated argument, given the cotangent of the result."""
        gradients = self.pull_back_values(self._outputs.read_seeds(cotangent, "the cotangent"))
        return gradients if out is None else store_results(gradients, out)

    def pull_back_values(self, cotangents: Sequence[Value]) -> tuple[Any, ...]:
        """As `pull_back`, given a cotangent for each of `outputs`."""
        gradients: tuple[Any, ...] = self._request(primitives.vjp, cotangents, self._variables)
        return gradients

    def push_forward(self, tangents: Sequence[Any]) -> Any:
        """The tangent of the result, given one for each differentiated argument."""
        seeds = self._variables.read_seeds(tangents, "tangents")
        return self._request(primitives.jvp, seeds, self._outputs)

    def _request(
        self, mode: Callable[..., list[Value]], seeds: Sequence[Value], wanted: Floats
    ) -> Any:
        if not seeds or not wanted.values:
            return wanted.wrap_derivatives([primitives.splat(0, x) for x in wanted.values])
        return wanted.wrap_derivatives(mode(self._outputs.values, self._variables.values, seeds))


def _mark_variables(
    argument: Any, position: int, loans: list[tuple[TracedArray, TracedArray]]
) -> Any:
    """Gives each leaf a variable of its own, so that other uses of its value count as constants.

    Each traced array is added to `loans`, with the one that stands in for it.
    """

    def mark(leaf: Any) -> Proxy | None:
        if leaf is None:
            return None
        if not holds_floats(leaf):
            raise DTypeError(
                f"cannot differentiate with respect to argument {position}, which holds "
                f"{describe(leaf)}. Pass floats, such as 3.0 for 3, or leave that argument out"
            )
        variable = primitives.pointwise("variable", as_value(unwrap(leaf)))
        if type(leaf) is not TracedArray or leaf._is_scalar:
            return wrap_like(leaf, variable, owner="a captured array")
        loans.append((leaf, leaf._lend(variable)))
        return loans[-1][1]

    return outline(mark, argument)


def _split_aux(returned: Any) -> tuple[Any, Any]:
    if not is_sequence(returned) or len(returned) != 2:
        raise DTypeError(
            f"with has_aux, the function must return a pair (result, aux), not {describe(returned)}"
        )
    return returned[0], returned[1]


def trace_result(leaf: Any) -> Any:
    """Makes constant floats traced ones, and refuses objects that could be hiding some."""
    if isinstance(leaf, Proxy):
        return leaf
    if holds_floats(leaf):
        return wrap_like(leaf, as_value(leaf), owner="a captured array")
    if not is_array(leaf) and not isinstance(leaf, IMMUTABLE):
        raise TraceError(
            f"cannot differentiate a function that returns a {describe(leaf)}. Return arrays, "
            "numbers, and tuples, lists, mappings and dataclasses of them"
        )
    return leaf
