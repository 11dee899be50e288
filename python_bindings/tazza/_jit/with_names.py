"""Lets a front end give a program's tensors the names that its model has for them."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeAlias

from tazza._base.errors import DTypeError
from tazza._jit.function import Function
from tazza._jit.names import GivenNames, Label

P = ParamSpec("P")
_Result: TypeAlias = str | tuple[str, Iterable[int | str | None] | None]


def with_names(
    function: Callable[P, Any],
    *,
    arguments: Iterable[str] | None = None,
    results: Iterable[_Result] | None = None,
) -> Function[P]:
    """As `jit(function)`, with other names in what `export` and `lower` give. Any text is a name.

    Args:
        function: The function. One from `jit` or `jit_closed` keeps its options.
        arguments: A name for each parameter of the program. Their `Spec`s name their sizes.
        results: For each result, a name, or a pair of a name and a shape. The strings in the shape
            label its sizes, if the result has that rank. Nothing checks those sizes.
    """
    if isinstance(arguments, str) or isinstance(results, str):
        raise DTypeError("with_names takes lists of names, not one string")
    names = GivenNames(
        None if arguments is None else tuple(map(_check_name, arguments)),
        None if results is None else tuple(map(_as_label, results)),
    )
    named: Function[P]
    if isinstance(function, Function):
        remake, operands = function._maker
        named = remake(*operands)
    else:
        named = Function(function)
    named._names = names
    named._maker = functools.partial(with_names, **names._asdict()), (function,)
    return named


def _as_label(result: _Result) -> Label:
    name, shape = result if isinstance(result, tuple) else (result, None)
    sizes = (_check_name(size) if isinstance(size, str) else None for size in shape or ())
    return Label(_check_name(name), tuple(sizes))


def _check_name(name: object) -> str:
    if not isinstance(name, str):
        raise DTypeError(f"a name is a string, not {name!r}")
    # It would end the name in C.
    return name.replace("\0", "?")
