"""The ways in which a trace becomes something to call."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from tazza._jit.compile_log import Compiled
from tazza._tracing.trace import Trace

Code = TypeVar("Code")
# It takes the leaves of the arguments, and out= or None.
Call: TypeAlias = Callable[[Sequence[object], object], Any]


class Recipe(NamedTuple, Generic[Code]):
    """How a trace becomes machine code, and how that becomes something to call."""

    compile: Callable[[Trace, bool], Compiled]
    bind: Callable[[Trace, Any], Code]


_PLAIN = Recipe[Call](Trace.compile, Trace.bind)
_load_recorded: Callable[[], Recipe[Call]]


def serve_recordings_with(load: Callable[[], Recipe[Call]]) -> None:
    """Sets what gives the recipe for a call whose arguments have derivatives in PyTorch."""
    global _load_recorded
    _load_recorded = load


def _choose(traced: Trace) -> Recipe[Call]:
    return _PLAIN if traced.recording is None else _load_recorded()


ONE_CALL = Recipe[Call](
    lambda traced, optimize: _choose(traced).compile(traced, optimize),
    lambda traced, code: _choose(traced).bind(traced, code),
)
