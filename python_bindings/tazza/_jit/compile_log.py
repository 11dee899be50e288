"""Says why a function is compiled, to the logger "tazza" or, with TAZZA_LOG_COMPILES, to stderr."""

import logging
import os
import reprlib
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from tazza import _native
from tazza._base.location import find_user_line
from tazza._base.tree import get_structure
from tazza._interop import arrays, devices
from tazza._tracing.arguments import Arguments, Kind
from tazza._tracing.trace import Trace


class Compiled(Protocol):
    """Machine code, in whatever form."""

    @property
    def was_cached(self) -> bool: ...


_Compiled = TypeVar("_Compiled", bound=Compiled)


def _find_sink() -> Callable[[str], object] | None:
    if os.environ.get("TAZZA_LOG_COMPILES", "") not in ("", "0"):
        return lambda line: print(f"tazza: {line}", file=sys.stderr)
    logger = logging.getLogger("tazza")
    return logger.info if logger.isEnabledFor(logging.INFO) else None


class _Call:
    """What can tell a call's code from another's, in words."""

    def __init__(self, arguments: Arguments) -> None:
        self.structure = get_structure(arguments.tree)
        self.names = arguments.names
        kinds = {source.leaf: source.kind for source in arguments.inputs}
        self.leaves = [_describe(leaf, kinds.get(i)) for i, leaf in enumerate(arguments.leaves)]

    def compare(self, earlier: "_Call") -> str:
        if self.structure != earlier.structure:
            return "the arguments differ in number, keywords or nesting"
        changes = [
            f"argument {name!r} was {old} and is {new}"
            for name, old, new in zip(self.names, earlier.leaves, self.leaves, strict=True)
            if old != new
        ]
        return "; ".join(changes) or "out= or a static argument has changed"


class CompileLog:
    """Compares each call that needs new code with the last one that did."""

    def __init__(self) -> None:
        self._last: _Call | None = None
        self._is_first = True

    def record(
        self,
        arguments: Arguments,
        traced: Trace,
        compile: Callable[[], _Compiled],
        note: str = "",
    ) -> _Compiled:
        """Calls `compile`. `note` adds what the arguments alone do not show."""
        start = time.perf_counter()
        executable = compile()
        milliseconds = (time.perf_counter() - start) * 1e3
        sink = _find_sink()
        call = _Call(arguments) if sink else None
        if sink and call:
            if self._last:
                reason = call.compare(self._last)
            else:
                reason = "first call" if self._is_first else "first since logging began"
                reason += f", with ({', '.join(call.leaves)})"
            parts = [reason, note, _describe_freedom(arguments, traced.is_dynamic)]
            if problem := _native.check_cache():
                parts.append(f"the disk cache is not used: {problem}")
            source = "the disk cache" if traced.earlier is None else "its earlier code"
            verb = f"loaded from {source}" if executable.was_cached else "compiled"
            name = getattr(traced.function, "__qualname__", traced.symbol)
            sink(
                f"{find_user_line()}: {name} {verb} for {devices.get_name(traced.ordinal)} in "
                f"{milliseconds:.0f} ms: {'; '.join(filter(None, parts))}"
            )
        self._last, self._is_first = call, False
        return executable


def _describe(leaf: Any, kind: Kind | None) -> str:
    if kind is None or kind is Kind.INT:
        return f"{'static ' * (kind is None)}{reprlib.repr(leaf)}"
    if kind is not Kind.ARRAY:
        return f"a {type(leaf).__name__}"
    dtype, shape, order, ordinal = arrays.describe(leaf)
    words = f"{dtype}{list(shape)}"
    if list(order) != sorted(order):
        words += f" with its axes stored in the order {order}"
    if _native.has_derivative(leaf):
        words += " with a derivative"
    return words if ordinal is None else f"{words} on {devices.get_name(ordinal)}"


def _describe_freedom(arguments: Arguments, is_dynamic: Sequence[bool]) -> str:
    flags = iter(is_dynamic)
    free = [
        f"{'' if source.kind is Kind.INT else f'axis {axis} of '}"
        f"argument {arguments.names[source.leaf]!r}"
        for source in arguments.inputs
        for axis in range(source.extent_count)
        if next(flags)
    ]
    return f"left to run time: {', '.join(free)}" if free else ""
