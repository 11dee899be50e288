"""Keeps the code of functions that are not from `jit`, and so are traced on every call."""

import functools
import inspect
import re
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from tazza._ir.constants import Contents
from tazza._jit.churn import Churn
from tazza._jit.compile_log import Compiled
from tazza._jit.recipes import Code, Recipe
from tazza._jit.specializations import (
    MAX_FAMILIES,
    CodeCache,
    History,
    RecentItems,
    Served,
    Settings,
    identify_program,
)
from tazza._reads.watcher import find_captured
from tazza._tracing.arguments import Arguments
from tazza._tracing.trace import Trace

# These hold the arrays that they captured, so they are few.
_MAX_EXECUTABLES = 64


class _Loaded(NamedTuple):
    executable: Compiled
    constants: tuple[Contents, ...]


class _Programs(History):
    """The programs of calls that differ only in their extents and data."""

    def __init__(self, extents: Sequence[int]) -> None:
        super().__init__(extents)
        self.churn = Churn()
        self.compile_count = 0
        # Whether the last of them wrote to an argument.
        self.writes = False
        self._function: Callable[[], object] = lambda: None
        self._outline = 0

    def add_new(self, function: Callable[..., Any], traced: Trace) -> None:
        """A run of programs that differ only in their constants has captured what changes."""
        self.compile_count += 1
        outline = hash(re.sub(r"dense<[^>]*>|%\w+", "", traced.program.outline()))
        if outline != self._outline:
            self.churn.reset()
        else:
            # Closures that share their source may be meant to differ, so they get more leeway.
            self.churn.add(
                function,
                "is compiled again on every call: a global, an attribute or a closure that it "
                "reads has changed",
                weight=1 if function is self._function() else 0.5,
            )
        self._outline = outline
        if inspect.isfunction(function):
            self._function = weakref.ref(function)


class Retracings(CodeCache[Code]):
    """Traces for every call, and compiles only a program that has not been seen.

    Functions with the same source share their code, so a lambda that is made afresh in each turn
    of a loop compiles once. Each also holds on to what it has used, which others cannot crowd out.
    """

    _shared_histories: ClassVar = RecentItems[_Programs](MAX_FAMILIES)
    _shared_executables: ClassVar = RecentItems[_Loaded](_MAX_EXECUTABLES)

    def __init__(
        self, function: Callable[..., Any], settings: Settings, recipe: Recipe[Code]
    ) -> None:
        super().__init__(function, settings, recipe)
        self._histories = RecentItems[_Programs](MAX_FAMILIES, self._shared_histories)
        self._executables = RecentItems[_Loaded](_MAX_EXECUTABLES, self._shared_executables)

    def _supply(self, arguments: Arguments, extents: Sequence[int]) -> Served[Code]:
        function = inspect.unwrap(self._function)
        source = getattr(function, "__code__", None)
        history = self._histories.find_or_make(
            (source, arguments.family), lambda: _Programs(extents)
        )
        traced, captured = self._trace_writes(arguments, extents, history)
        self._note_writes(arguments, traced)
        constants = traced.constants

        def compile_new() -> _Loaded:
            history.add_new(function, traced)
            note = "it is not from jit, so it is traced on every call, and this program is new"
            return _Loaded(self._compile(arguments, traced, note), constants)

        count = history.compile_count
        key = source, self._recipe, self._settings.optimize, identify_program(traced)
        executable, loaded_constants = self._executables.find_or_make(key, compile_new)
        if loaded_constants != constants:
            traced.earlier = executable
            executable = self._compile(arguments, traced, "an array that it captures has changed")
            self._executables.replace(key, _Loaded(executable, constants))
            if not executable.was_cached:
                history.add_new(function, traced)
        if history.compile_count == count:
            history.churn.reset()
        return Served(self._bind(traced, executable, captured))

    def _trace_writes(
        self, arguments: Arguments, extents: Sequence[int], history: _Programs
    ) -> tuple[Trace, Sequence[tuple[object, str]]]:
        """With the arrays that it captured, if it writes. Looking for those slows a trace."""
        run = functools.partial(self._trace, arguments, extents, history)
        if not history.writes and not (traced := run()).written:
            return traced, ()
        traced, captured = find_captured(run, self._list_roots(arguments))
        history.writes = bool(traced.written)
        return traced, captured
