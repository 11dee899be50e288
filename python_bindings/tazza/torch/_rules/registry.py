"""Defines rules.

A rule's body takes every argument of its op, in the order of the schema, and returns traced arrays.
The caller rounds those to the dtypes that PyTorch gives them. An objection takes the same arguments
with fake tensors, and says why PyTorch must run this call, if it must.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import torch
from torch._ops import OpOverload

import tazza as tz
from tazza._dtypes import as_dtype

Array: TypeAlias = Any
Objection: TypeAlias = Callable[..., str | None]
_Body = TypeVar("_Body", bound=Callable[..., Any])

aten = torch.ops.aten

DTYPES = frozenset(
    getattr(torch, name)
    for name in ("bool", "uint8", "int8", "int16", "int32", "int64")
    + ("float16", "bfloat16", "float32", "float64")
)


class Rule(NamedTuple):
    # Takes the dtype of the first result, and the arguments.
    translate: Callable[[torch.dtype, Sequence[Any]], Any]
    find_objection: Callable[[torch.dtype, Sequence[Any]], str | None]
    # Whether PyTorch's result shares the memory of the first argument.
    is_view: bool = False


RULES: dict[object, Rule] = {}


def bind(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    rest = op._schema.arguments[len(args) :]
    return [*args, *(kwargs.get(parameter.name, parameter.default_value) for parameter in rest)]


def to_numpy(dtype: torch.dtype) -> np.dtype[Any]:
    return as_dtype(str(dtype).removeprefix("torch."))


def convert(x: Array, dtype: torch.dtype) -> Array:
    return x if x.dtype == to_numpy(dtype) else tz.astype(x, to_numpy(dtype))


def widen(dtype: torch.dtype) -> torch.dtype:
    """The dtype that PyTorch computes in, for results of this one."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def is_integer(dtype: torch.dtype) -> bool:
    return not dtype.is_floating_point and dtype != torch.bool


def rule(*ops: OpOverload, unless: Objection | None = None) -> Callable[[_Body], _Body]:
    """The body takes the result's dtype, and then the arguments as they are."""

    def define(body: _Body) -> _Body:
        _register(ops, Rule(lambda dtype, args: body(dtype, *args), _ask(unless)))
        return body

    return define


def view(*ops: OpOverload, unless: Objection | None = None) -> Callable[[_Body], _Body]:
    """The body rearranges its first argument."""

    def define(body: _Body) -> _Body:
        _register(ops, Rule(lambda _, args: body(*args), _ask(unless), is_view=True))
        return body

    return define


def arithmetic(
    *ops: OpOverload, unless: Objection | None = None, masks: Sequence[int] = ()
) -> Callable[[_Body], _Body]:
    """The body gets its tensors in the dtype to compute in, but for those at `masks`."""

    def define(body: _Body) -> _Body:
        for op in ops:
            _define_arithmetic(op, body, unless, masks)
        return body

    return define


def _define_arithmetic(
    op: OpOverload, body: Callable[..., Any], unless: Objection | None, masks: Sequence[int]
) -> None:
    operands = [
        position
        for position, parameter in enumerate(op._schema.arguments)
        if position not in masks and any(k in str(parameter.type) for k in ("Tensor", "number"))
    ]

    def translate(dtype: torch.dtype, args: Sequence[Any]) -> Any:
        return body(*(_promote(x, dtype) if i in operands else x for i, x in enumerate(args)))

    def find_objection(dtype: torch.dtype, args: Sequence[Any]) -> str | None:
        losses = (find_lossy_conversion(args[position], dtype) for position in operands)
        return next(filter(None, losses), None) or _ask(unless)(dtype, args)

    RULES[op] = Rule(translate, find_objection)


def _promote(operand: Any, dtype: torch.dtype) -> Any:
    if isinstance(operand, list):
        return [_promote(part, dtype) for part in operand]
    if not isinstance(operand, np.ndarray | np.generic):
        return operand
    is_exact = operand.dtype.kind in "biu"
    return convert(convert(operand, dtype) if is_exact else operand, widen(dtype))


def find_lossy_conversion(operand: Any, dtype: torch.dtype) -> str | None:
    """Out of range, PyTorch wraps, raises or leaves the result to the CPU, and Tazza saturates."""
    if isinstance(operand, torch.Tensor):
        is_lossy = operand.is_floating_point() and is_integer(dtype)
        return "it converts floats to integers" if is_lossy else None
    if isinstance(operand, torch.SymInt):
        fits = dtype in (torch.int64, torch.float32, torch.float64, torch.bfloat16)
    elif not isinstance(operand, int | float) or dtype == torch.bool:
        fits = True
    elif dtype.is_floating_point:
        fits = not torch.finfo(dtype).max < abs(operand) < np.inf
    else:
        limits = torch.iinfo(dtype)
        fits = isinstance(operand, int) and limits.min <= operand <= limits.max
    return None if fits else f"a number may not fit in {dtype}"


def _ask(objection: Objection | None) -> Callable[[torch.dtype, Sequence[Any]], str | None]:
    return lambda _, args: objection(*args) if objection else None


def _register(ops: Sequence[OpOverload], entry: Rule) -> None:
    RULES.update(dict.fromkeys(ops, entry))


def lacks_axes(x: torch.Tensor, *_: object) -> str | None:
    """PyTorch lets a scalar pass for a vector."""
    return "it names an axis of a scalar" if x.ndim == 0 else None


def lacks_floats(*args: object) -> str | None:
    has_floats = any(isinstance(x, torch.Tensor) and x.is_floating_point() for x in args)
    return None if has_floats else "only its form for floats is translated"
