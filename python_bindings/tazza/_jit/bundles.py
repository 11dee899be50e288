"""Exports several functions as one library."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from tazza._base.errors import DTypeError, InvalidValueError
from tazza._jit.export import write_library
from tazza._jit.function import Function

if TYPE_CHECKING:
    from pathlib import Path


def export(
    path: str | os.PathLike[str],
    functions: Mapping[str, tuple[Any, ...] | Callable[..., Any]],
    *,
    shared: bool = False,
    target: str | Sequence[str] | None = None,
) -> tuple[Path, Path]:
    """Writes one C header and one library for several functions. Returns their paths.

    The library holds equal weights and equal kernels once.

    Args:
        path: "DIR/NAME" gives DIR/NAME.h and DIR/libNAME.a.
        functions: For each KEY, which becomes NAME_KEY in C, a tuple of a function and the
            arguments that `Function.export` would take. To pass some by keyword, give a
            `functools.partial` instead. The function need not be from `jit`.
        shared: As for `Function.export`.
        target: As for `Function.export`. All the functions are for the same targets.
    """
    entries = []
    for name, call in _check_functions(functions).items():
        function = call.func if isinstance(call.func, Function) else Function(call.func)
        entries.append(function._make_entry(name, call.args, call.keywords))
    return write_library(path, entries, shared=shared, target=target)


def _check_functions(functions: object) -> dict[str, partial[Any]]:
    if not isinstance(functions, Mapping):
        raise DTypeError(
            "export takes a mapping such as {'name': (function, spec)} after the path, not a "
            f"{type(functions).__name__}"
        )
    if not functions:
        raise InvalidValueError("there is no function to export")
    calls = {}
    for name, entry in functions.items():
        if not isinstance(name, str) or not name.isidentifier():
            raise InvalidValueError(f"the name of a function must be an identifier, not {name!r}")
        parts = [*entry] if isinstance(entry, tuple | list) else [entry]
        if not parts or not callable(parts[0]):
            raise DTypeError(f"{name!r} needs a tuple of a function and its arguments")
        calls[name] = partial(parts[0], *parts[1:])
    return calls
