"""The `jit` decorator."""

from __future__ import annotations

import functools
import inspect
import threading
import types
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, Protocol, overload

from tazza import _native
from tazza._errors import DTypeError, InvalidValueError, TraceError
from tazza._programs import Lowered
from tazza._specializations import Specializations
from tazza._tracing.arguments import Arguments
from tazza._tracing.array import store_results
from tazza._tracing.graph import active_graph
from tazza._tracing.trace import trace

P = ParamSpec("P")


class Function(_native.Dispatcher[P]):
    """A function that is compiled when it is first called. See `jit`."""

    def __init__(
        self,
        function: Callable[P, Any],
        *,
        static_argnames: str | Iterable[str] = (),
        dynamic: bool | None = None,
        optimize: bool = True,
    ) -> None:
        if not callable(function):
            raise DTypeError(f"jit needs a function, not {type(function).__name__}")
        names = frozenset(
            [static_argnames] if isinstance(static_argnames, str) else static_argnames
        )
        parameters = _get_parameters(function)
        positions = _find_positions(parameters, names)
        self._takes_out = all(parameter.name != "out" for parameter in parameters)
        super().__init__(active_graph, positions, names, self._takes_out)
        functools.update_wrapper(self, function, updated=())

        self._function: Callable[..., Any] = function
        self._static = frozenset[int | str]((*positions, *names))
        self._dynamic = None if dynamic is None else bool(dynamic)
        self._optimize = bool(optimize)
        self._specializations = Specializations(function, self._dynamic, self._optimize)
        # Threads that miss together then compile once.
        self._lock = threading.RLock()

    @property
    def compile_count(self) -> int:
        """How many times a call has run the compiler."""
        return self._specializations.compile_count

    def lower(self, *args: Any, target: str | None = None, **kwargs: Any) -> Lowered:
        """Traces the function, so that its program can be inspected, and runs nothing.

        A `Spec` may stand for any array. `target` defaults to this machine.
        """
        arguments = Arguments(args, kwargs, self._static)
        traced = trace(self._function, arguments, [bool(self._dynamic)] * len(arguments.extents))
        return Lowered(traced.program, target=target, optimize=self._optimize)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<tazza.Function of {self._function!r}>"

    def _specialize(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _native.Callable:
        if self._takes_out:
            kwargs.pop("out", None)
        arguments = Arguments(args, kwargs, self._static)
        if arguments.has_specs:
            raise TraceError(
                "a Spec has no data to compute on; pass it to .lower(), or pass an array"
            )
        with self._lock:
            return self._specializations.find_or_compile(arguments)

    def _inline(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        out = kwargs.pop("out", None) if self._takes_out else None
        results = self._function(*args, **kwargs)
        return results if out is None else store_results(results, out)


class _Decorator(Protocol):
    def __call__(self, function: Callable[P, Any], /) -> Function[P]: ...


@overload
def jit(
    f: Callable[P, Any],
    *,
    static_argnames: str | Iterable[str] = (),
    dynamic: bool | None = None,
    optimize: bool = True,
) -> Function[P]: ...
@overload
def jit(
    *, static_argnames: str | Iterable[str] = (), dynamic: bool | None = None, optimize: bool = True
) -> _Decorator: ...
def jit(
    f: Callable[..., Any] | None = None,
    *,
    static_argnames: str | Iterable[str] = (),
    dynamic: bool | None = None,
    optimize: bool = True,
) -> Any:
    """Compiles a function of NumPy arrays into fused kernels.

    The function is traced: it runs on proxies, which record what is done to them. So plain Python,
    and what it reads from globals and closures, runs while tracing, and not on later calls.

    Arguments and results are arrays, scalars, and tuples, lists and dicts of them. A float is a
    run-time value, an int is treated like a size, and bools, strings and None are static. A call
    also takes `out=`, an array or a tuple of them, unless `f` has a parameter of that name.

    Args:
        f: The function. Without it, this returns a decorator.
        static_argnames: Parameters whose values, which must be hashable, are compiled in.
        dynamic: True leaves sizes to run time, and False compiles for each shape. None compiles
            for the first sizes seen, and leaves those that then change to run time.
        optimize: False selects plain loops, without vectors or threads.

    >>> @jit
    ... def normalize(x):
    ...     return (x - x.mean()) / x.std()
    """
    decorate = functools.partial(
        Function, static_argnames=static_argnames, dynamic=dynamic, optimize=optimize
    )
    return decorate if f is None else decorate(f)


def _get_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        # Some built-in functions have no signature.
        return []
    return list(parameters)


def _find_positions(parameters: list[inspect.Parameter], names: frozenset[str]) -> list[int]:
    """The positions at which the named parameters can be passed."""
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    known = {p.name for p in parameters if p.kind in (*positional, p.KEYWORD_ONLY)}
    if names - known and all(p.kind is not p.VAR_KEYWORD for p in parameters):
        unknown = ", ".join(sorted(map(repr, names - known)))
        raise InvalidValueError(f"static_argnames has {unknown}, but there is no such parameter")
    return [i for i, p in enumerate(parameters) if p.kind in positional and p.name in names]
