"""Proxies for Python's own numbers: sizes and ints, and floats and bools that vary at run time."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from tazza._base.dtypes import BOOL, FLOAT64, INT64
from tazza._base.errors import TraceError
from tazza._ir import sizes
from tazza._ir.graph import Value, get_graph, require_active
from tazza._ir.operands import as_operand, convert
from tazza._ir.sizes import Size, Symbolic, UnknownSizeError, decide, is_equal, is_less, specialize
from tazza._tracing.proxy import OVERRIDES, MissingAttributeError, Proxy, unwrap

_Method: TypeAlias = Callable[[Any, Any], Any]
_SizeRule: TypeAlias = Callable[[Size, Size], Any]

# Beyond this, a power of a size is not worth expanding.
_MAX_SYMBOLIC_POWER = 4
_BITWISE = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_COMPARISONS: dict[np.ufunc, Callable[..., bool]] = {
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}


def wrap_size(size: Size) -> Any:
    return TracedInt(size) if isinstance(size, Symbolic) else size


def _apply(ufunc: np.ufunc, on_sizes: _SizeRule, *numbers: Any) -> Any:
    """Python's arithmetic. Anything but a Python number is left to the other operand."""
    kinds = [
        number.__class__ if isinstance(number, _Number) else type(number) for number in numbers
    ]
    if not set(kinds) <= {bool, int, float}:
        return NotImplemented
    operands = unwrap(numbers)
    is_float = float in kinds or ufunc is np.divide
    if not any(isinstance(operand, Value) for operand in operands):
        # What no call can answer while it is traced is computed when the program runs.
        with contextlib.suppress(UnknownSizeError):
            if not is_float:
                ints = (x if isinstance(x, Symbolic) else int(x) for x in operands)
                return wrap_size(on_sizes(*ints))
            if ufunc in _COMPARISONS:
                known = (specialize(x) if isinstance(x, Symbolic) else x for x in operands)
                return _COMPARISONS[ufunc](*known)

    if ufunc not in _BITWISE or set(kinds) != {bool}:
        operands = [convert(as_operand(x), FLOAT64 if is_float else INT64) for x in operands]
    return TracedNumber(unwrap(OVERRIDES[ufunc](*operands)))


def _forward(ufunc: np.ufunc, on_sizes: _SizeRule) -> _Method:
    return lambda self, other: _apply(ufunc, on_sizes, self, other)


def _both_ways(ufunc: np.ufunc, on_sizes: _SizeRule) -> tuple[_Method, _Method]:
    return _forward(ufunc, on_sizes), lambda self, other: _apply(ufunc, on_sizes, other, self)


def _specializing(operation: Callable[[int, int], Any]) -> _SizeRule:
    return lambda lhs, rhs: operation(specialize(lhs), specialize(rhs))


def _check_divisor(divisor: Size) -> Size:
    """Leaves it to run time to refuse a size of 0, if tracing cannot tell."""
    if sizes.get_bounds(divisor).low < 0 or is_equal(divisor, 0) is not None:
        return divisor
    get_graph().require(1, "<=", divisor, "integer division or modulo by zero")
    return sizes.maximum(divisor, 1)


def _floor_divide(dividend: Size, divisor: Size) -> Size:
    checked = _check_divisor(divisor)
    quotient = None if checked is divisor else sizes.divide_exactly(dividend, divisor)
    return dividend // checked if quotient is None else quotient


def _remainder(dividend: Size, divisor: Size) -> Size:
    return dividend % _check_divisor(divisor)


def _power(base: Size, exponent: Size) -> Any:
    count = specialize(exponent)
    if 0 <= count <= _MAX_SYMBOLIC_POWER:
        return sizes.product([base] * count)
    return specialize(base) ** count


class _Number(Proxy):
    __slots__ = ()

    __add__, __radd__ = _both_ways(np.add, operator.add)
    __sub__, __rsub__ = _both_ways(np.subtract, operator.sub)
    __mul__, __rmul__ = _both_ways(np.multiply, operator.mul)
    __floordiv__, __rfloordiv__ = _both_ways(np.floor_divide, _floor_divide)
    __mod__, __rmod__ = _both_ways(np.remainder, _remainder)
    __pow__, __rpow__ = _both_ways(np.power, _power)
    __and__, __rand__ = _both_ways(np.bitwise_and, _specializing(operator.and_))
    __or__, __ror__ = _both_ways(np.bitwise_or, _specializing(operator.or_))
    __xor__, __rxor__ = _both_ways(np.bitwise_xor, _specializing(operator.xor))
    __lshift__, __rlshift__ = _both_ways(np.left_shift, lambda a, b: a * (1 << specialize(b)))
    __rshift__, __rrshift__ = _both_ways(np.right_shift, lambda a, b: a // (1 << specialize(b)))

    __eq__ = _forward(np.equal, lambda a, b: decide(is_equal(a, b)))
    __ne__ = _forward(np.not_equal, lambda a, b: not decide(is_equal(a, b)))
    __lt__ = _forward(np.less, lambda a, b: decide(is_less(a, b)))
    __le__ = _forward(np.less_equal, lambda a, b: not decide(is_less(b, a)))
    __gt__ = _forward(np.greater, lambda a, b: decide(is_less(b, a)))
    __ge__ = _forward(np.greater_equal, lambda a, b: not decide(is_less(a, b)))

    def __truediv__(self, other: Any) -> Any:
        return _divide(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return _divide(other, self)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self * 1

    def __copy__(self) -> _Number:
        return self

    def __deepcopy__(self, memo: object) -> _Number:
        return self


def _divide(dividend: Any, divisor: Any) -> Any:
    quotient = _apply(np.divide, operator.truediv, dividend, divisor)
    if quotient is not NotImplemented and not isinstance(known := unwrap(divisor), Value):
        is_zero = is_equal(known, 0) if isinstance(known, Symbolic) else known == 0
        if is_zero:
            raise ZeroDivisionError("division by zero")
    return quotient


class TracedInt(_Number):
    """A dynamic size, or an int argument that varies.

    Arithmetic stays symbolic. A comparison restricts the compiled code to calls with the same
    outcome, and whatever needs the value itself, to calls with the same value. Where no call can
    tell, as for the index of a loop, a comparison gives a `TracedNumber`.
    """

    __slots__ = ("_size",)

    def __init__(self, size: Symbolic) -> None:
        self._size = size

    def _unwrap(self) -> Symbolic:
        require_active(self._size.table)
        return self._size

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return int

    def __index__(self) -> int:
        return specialize(self._size)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __float__(self) -> float:
        return float(int(self))

    def __hash__(self) -> int:
        return hash(int(self))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(int(self), dtype)

    def __abs__(self) -> Any:
        return wrap_size(sizes.maximum(self._size, -self._size))

    def __invert__(self) -> Any:
        return -1 - self

    def __round__(self, digits: int = 0) -> Any:
        return self if digits >= 0 else round(int(self), digits)

    def __floor__(self) -> TracedInt:
        return self

    __ceil__ = __trunc__ = __floor__

    def __repr__(self) -> str:
        try:
            return repr(int(self))
        except TraceError:
            return repr(self._size)

    def __format__(self, specification: str) -> str:
        return format(int(self), specification) if specification else repr(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(int, name):
            raise AttributeError(f"'int' object has no attribute '{name}'")
        return getattr(int(self), name)


class TracedNumber(_Number):
    """A float argument, a number that a loop carries, or what is computed from these and sizes."""

    __slots__ = ("_value",)

    def __init__(self, value: Value) -> None:
        self._value = value.with_weakness(True)

    def _unwrap(self) -> Value:
        require_active(self._value.graph.sizes)
        return self._value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        dtype = self._value.dtype
        return bool if dtype == BOOL else int if dtype == INT64 else float

    def __abs__(self) -> Any:
        return TracedNumber(unwrap(np.abs(+self)))

    def __invert__(self) -> Any:
        if self.__class__ is not int:
            raise TraceError(
                f"~ does not negate a Python {self.__class__.__name__}; use np.logical_not"
            )
        return -1 - self

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TraceError(
            f"this {self.__class__.__name__} is known only at run time, so Python cannot read it "
            "or branch on it. Use tz.cond, np.where and NumPy's functions on it, and write "
            "tz.asarray(table)[i] for table[i]. If it comes from a float argument or a size, name "
            "that in static_argnames, or make it static"
        )

    __bool__ = __int__ = __float__ = __index__ = __round__ = __array__ = __hash__ = _refuse

    def __repr__(self) -> str:
        return f"<traced {self.__class__.__name__}>"

    def __getattr__(self, name: str) -> NoReturn:
        raise MissingAttributeError(
            f"a traced {self.__class__.__name__} has no attribute '{name}'; name the argument in "
            "static_argnames to use it as a plain number"
        )
