"""Compiles a function that is made from another, with the habits of that one.

A function from `jit` lends its options, and is traced only when what it reads has changed. Any
other runs on every call.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from tazza._base.errors import DTypeError, InvalidValueError
from tazza._ir.options import as_int
from tazza._jit.function import Function, Maker, RetracedFunction
from tazza._transforms.calls import describe


def compile_like(
    made: Callable[..., Any], f: Callable[..., Any], maker: Maker, key: Hashable
) -> Function[...]:
    """Compiles `made`, which takes the arguments of `f`.

    `maker` makes it again from a pickle. Those that are made from one `f` with equal keys, unless
    that is None, share their code, so that `grad(f)(x)` in a loop compiles once.
    """
    functools.update_wrapper(made, f, updated=())
    if isinstance(f, Function):
        function = type(f)(made, static_argnames=f._static_names, **f._settings._asdict())
        if key is not None:
            function._cache = f._derived_caches.setdefault(key, function._cache)
    else:
        function = RetracedFunction(made)
    function._maker = maker
    return function


def compile_derivative(
    derivative: Callable[..., Any],
    transform: Callable[..., Any],
    f: Callable[..., Any],
    argnums: int | Sequence[int],
    has_aux: bool,
) -> Function[...]:
    """Compiles what `transform(f, argnums, has_aux)` gives."""
    require_function(f)
    numbers = (*map(as_int, argnums),) if isinstance(argnums, Sequence) else as_int(argnums)
    maker = transform, (f, argnums, has_aux)
    return compile_like(derivative, f, maker, key=(transform, numbers, bool(has_aux)))


def require_function(f: object) -> None:
    if not callable(f):
        raise DTypeError(f"only a function can be differentiated, not {describe(f)}")


def resolve_argnums(argnums: int | Sequence[int], count: int) -> list[int]:
    """The positions among `count` arguments."""
    numbers = [*map(as_int, argnums if isinstance(argnums, Sequence) else [argnums])]
    for number in numbers:
        if not -count <= number < count:
            raise DTypeError(f"argnums has {number}, but {count} arguments were passed by position")
    positions = [number % count for number in numbers]
    if len(set(positions)) != len(positions):
        raise InvalidValueError(f"an argument is repeated in argnums {tuple(numbers)}")
    return positions
