"""Checks derivatives against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt
from numpy.random import default_rng

from tazza._base.dtypes import FLOAT64
from tazza._base.errors import DTypeError, InvalidValueError
from tazza._base.tree import get_leaves, is_sequence, map_leaves
from tazza._interop.arrays import capture_all
from tazza._jit.function import Function
from tazza._jit.specializations import Settings
from tazza._ops.creation import astype
from tazza._transforms.calls import holds_floats, is_array
from tazza._transforms.derivatives import jvp, vjp

__all__ = ["check_grads"]

_Array: TypeAlias = npt.NDArray[np.float64]
# Takes floats, each an array or a scalar, and returns a list of them.
_FlatFunction: TypeAlias = Callable[..., Any]


class _Precision(NamedTuple):
    epsilon: float
    tolerance: float


_MODES = {"fwd": "jvp", "rev": "vjp"}
_PRECISIONS = {
    "float64": _Precision(2**-52, 1e-6),
    "float32": _Precision(2**-23, 1e-3),
    "float16": _Precision(2**-10, 2e-2),
    "bfloat16": _Precision(2**-7, 1e-1),
}
# How many units in the last place a function's own values may be off by.
_ROUNDING_ULPS = 4


def check_grads(
    f: Callable[..., Any],
    args: Sequence[Any],
    order: int = 2,
    modes: Iterable[str] = ("fwd", "rev"),
    atol: float | None = None,
    rtol: float | None = None,
    eps: float | None = None,
    *,
    seed: int = 0,
) -> None:
    """Raises AssertionError unless the derivatives of `f` at `args` match finite differences.

    Each float in the result is checked against each float in `args`, along a random direction. The
    derivatives are computed in the dtypes of `args`, and the central differences in float64. `f`
    must be smooth near `args`, and its random fills need seeds. If it comes from `jit`, its
    `dynamic` and `optimize` options apply.

    Args:
        f: The function. Its arguments and results may be containers, and may hold non-floats.
        args: Its arguments. Other libraries' arrays are copied to NumPy, and checked on the CPU.
        order: The highest order to check, in every mixture of the modes.
        modes: "fwd" checks `jvp`, and "rev" checks `vjp`.
        atol: The absolute error that is allowed. The default goes by the least precise float in
            the arguments and results: 1e-6, 1e-3, 2e-2 and 0.1 from float64 down to bfloat16.
        rtol: The relative error that is allowed, with the same default.
        eps: The step. The default is 6e-6, or more if a result stays narrower than float64. Pass
            more, and wider tolerances, if only a value inside `f` does.
        seed: Selects the directions.

    >>> check_grads(lambda x, y: np.tanh(x * y), (np.arange(3.0), 0.5))
    """
    modes = (modes,) if isinstance(modes, str) else tuple(modes)
    if not modes or not set(modes) <= _MODES.keys():
        raise InvalidValueError(f"modes must hold 'fwd', 'rev' or both, not {modes}")
    if order < 1:
        raise InvalidValueError(f"the order must be at least 1, not {order}")
    if not is_sequence(args):
        raise DTypeError("args must be a tuple of arguments, as in check_grads(f, (x,))")
    args = capture_all(args)
    floats = _get_floats(args)
    if not floats:
        raise DTypeError("args holds no floats, so there is no derivative to check")

    def flat(*inputs: Any) -> list[Any]:
        remaining = iter(inputs)
        return _get_floats(
            f(*map_leaves(lambda x: next(remaining) if holds_floats(x) else x, args))
        )

    settings = f._settings._replace(device=None) if isinstance(f, Function) else Settings()
    checker = _Checker(modes, settings, atol, rtol, eps, default_rng(seed))
    checker.check(checker.compile(flat), floats, order, "f")


class _Difference(NamedTuple):
    """The derivative of one result along a direction in one input."""

    estimate: _Array
    # What rounding the function's values may have added to it.
    noise: _Array


@dataclass(frozen=True)
class _Checker:
    modes: Sequence[str]
    settings: Settings
    atol: float | None
    rtol: float | None
    step: float | None
    generator: np.random.Generator

    def compile(self, function: _FlatFunction) -> _FlatFunction:
        return Function(function, **self.settings._asdict())

    def check(self, f: _FlatFunction, inputs: list[Any], order: int, name: str) -> None:
        """Checks the first derivatives, and then each of those as a function in its own right."""
        results = f(*inputs)
        if not results:
            raise DTypeError("the function returns no floats, so there is no derivative to check")
        tangents, cotangents = ([*map(self._draw_like, xs)] for xs in (inputs, results))
        tolerance = _get_precision(*inputs, *results).tolerance
        point = _Point(
            inputs,
            tangents,
            cotangents,
            [self._differentiate(f, inputs, i, tangent) for i, tangent in enumerate(tangents)],
            atol=tolerance if self.atol is None else self.atol,
            rtol=tolerance if self.rtol is None else self.rtol,
        )
        for mode in self.modes:
            label = f"{_MODES[mode]} of {name}"
            if mode == "fwd":
                derivative, seeds = self.compile(_make_jvp(f, len(inputs))), tangents
                point.check_jvp(derivative, label)
            else:
                derivative, seeds = self.compile(_make_vjp(f, len(inputs))), cotangents
                point.check_vjp(derivative, label)
            if order > 1:
                self.check(derivative, [*inputs, *seeds], order - 1, label)

    def _draw_like(self, model: Any) -> Any:
        return _convert_like(model, self.generator.standard_normal(np.shape(model)))

    def _differentiate(
        self, f: _FlatFunction, inputs: Sequence[Any], position: int, direction: Any
    ) -> list[_Difference]:
        """The central difference of each result, along a direction in one input."""
        wide = [x.astype(FLOAT64) if is_array(x) else x for x in inputs]
        epsilon = _get_precision(*f(*wide)).epsilon
        step = epsilon ** (1 / 3) if self.step is None else self.step

        def evaluate(distance: float) -> list[_Array]:
            moved = _convert_like(wide[position], wide[position] + distance * _widen(direction))
            return [*map(_widen, f(*wide[:position], moved, *wide[position + 1 :]))]

        with np.errstate(all="ignore"):
            return [
                _Difference((b - a) / (2 * step), _ROUNDING_ULPS * epsilon * np.abs(b) / step)
                for a, b in zip(evaluate(-step), evaluate(step), strict=True)
            ]


@dataclass(frozen=True)
class _Point:
    """Where derivatives are checked. One seed at a time is not zero, so no term hides another."""

    inputs: Sequence[Any]
    tangents: Sequence[Any]
    cotangents: Sequence[Any]
    # By input, then by result.
    differences: Sequence[Sequence[_Difference]]
    atol: float
    rtol: float

    def check_jvp(self, derivative: _FlatFunction, name: str) -> None:
        for i, row in enumerate(self.differences):
            tangents = derivative(*self.inputs, *_keep_only(self.tangents, i))
            for j, (tangent, (estimate, noise)) in enumerate(zip(tangents, row, strict=True)):
                typical = _norm(estimate) / max(estimate.size, 1) ** 0.5
                allowed = self.atol + self.rtol * (np.abs(estimate) + typical) + noise
                _require_close(_widen(tangent), estimate, allowed, name, j, i)

    def check_vjp(self, derivative: _FlatFunction, name: str) -> None:
        for j, cotangent in enumerate(map(_widen, self.cotangents)):
            gradients = derivative(*self.inputs, *_keep_only(self.cotangents, j))
            for i, (gradient, tangent) in enumerate(zip(gradients, self.tangents, strict=True)):
                estimate, noise = self.differences[i][j]
                # Both add up to cotangent . Jacobian . tangent. Their signs are random, so errors
                # add up in quadrature.
                actual, expected = _widen(gradient) * _widen(tangent), cotangent * estimate
                scale = _norm(actual) + _norm(expected)
                allowed = self.atol + self.rtol * scale + _norm(cotangent * noise)
                with np.errstate(invalid="ignore"):
                    _require_close(actual.sum(), expected.sum(), allowed, name, j, i)


def _make_jvp(f: _FlatFunction, count: int) -> _FlatFunction:
    """The function of `count` inputs and then their tangents."""
    return lambda *floats: jvp(f, floats[:count], floats[count:])[1]


def _make_vjp(f: _FlatFunction, count: int) -> _FlatFunction:
    """The function of `count` inputs and then the results' cotangents."""

    def pull_back(*floats: Any) -> Any:
        results, pullback = vjp(f, *floats[:count])
        # Widening the inputs need not widen every result.
        pairs = zip(floats[count:], results, strict=True)
        return pullback([astype(cotangent, np.result_type(y)) for cotangent, y in pairs])

    return pull_back


def _require_close(
    actual: Any, expected: Any, allowed: Any, name: str, result: int, source: int
) -> None:
    with np.errstate(invalid="ignore"):
        error = np.abs(actual - expected)
    is_wrong = ~(np.isfinite(error) & (error <= allowed))
    if is_wrong.any():
        at = tuple(map(int, np.argwhere(is_wrong)[0]))
        raise AssertionError(
            f"the {name} is wrong for float result {result} and float input {source}: along a "
            f"random direction it gives {actual[at]:.9g}{f' at {at}' if at else ''}, but finite "
            f"differences give {expected[at]:.9g}"
        )


def _get_floats(tree: Any) -> list[Any]:
    return [leaf for leaf in get_leaves(tree) if holds_floats(leaf)]


def _get_precision(*floats: Any) -> _Precision:
    """That of the least precise."""
    return max(_PRECISIONS[np.result_type(x).name] for x in floats)


def _widen(x: Any) -> _Array:
    return np.asarray(x, np.float64)


def _norm(x: _Array) -> float:
    return float(np.linalg.norm(np.ravel(x)))


def _convert_like(model: Any, values: Any) -> Any:
    """The values as an array, a NumPy scalar or a Python float, as `model` is."""
    if not is_array(model):
        return float(values)
    array = np.asarray(values).astype(model.dtype)
    return array[()] if isinstance(model, np.generic) else array


def _keep_only(seeds: Sequence[Any], position: int) -> list[Any]:
    return [
        seed if i == position else _convert_like(seed, np.zeros(np.shape(seed)))
        for i, seed in enumerate(seeds)
    ]
