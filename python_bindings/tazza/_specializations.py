"""Chooses which sizes a function is compiled for, and keeps what has been compiled."""

import inspect
import os
import threading
from abc import ABC, abstractmethod
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar, cast

from tazza._compile_log import Compiled, CompileLog
from tazza._errors import TraceError
from tazza._lazy import delaying_forks
from tazza._tracing.arguments import Arguments
from tazza._tracing.sizes import SizeTable
from tazza._tracing.trace import Trace, trace

Code = TypeVar("Code")
_Item = TypeVar("_Item")

# A function that is called with ever new static values or sizes must not grow without end.
_MAX_FAMILIES = 256
_MAX_SPECIALIZATIONS = 256
# These are shared by all functions and hold the arrays that they captured, so they are fewer.
_MAX_SHARED_EXECUTABLES = 64


class Settings(NamedTuple):
    """The options of `jit` that decide how a function is compiled."""

    dynamic: bool | None = None
    optimize: bool = True
    device: str | None = None


class Recipe(NamedTuple, Generic[Code]):
    """How a trace becomes machine code, and how that becomes something to call."""

    compile: Callable[[Trace, bool], Compiled]
    bind: Callable[[Trace, Any], Code]


# It takes the leaves of the arguments, and out= or None.
Call: TypeAlias = Callable[[Sequence[object], object], Any]


def _compile_call(traced: Trace, optimize: bool) -> Compiled:
    if traced.recording is None:
        return traced.compile(optimize)
    # At the top, this would import PyTorch.
    with delaying_forks:
        from tazza.torch._autograd import Plan

    return Plan(traced.recording, traced.ordinal, optimize, traced.varying)


def _bind_call(traced: Trace, code: Any) -> Call:
    if traced.recording is None:
        return traced.bind(code)
    with delaying_forks:
        from tazza.torch._autograd import AutogradCall

    leaves = [source.leaf for source in traced.inputs]
    return AutogradCall(code, leaves, traced.seed_count, traced.result_tree)


ONE_CALL = Recipe(_compile_call, _bind_call)


class _RecentItems(Generic[_Item]):
    """Forgets the least recently used. Threads that race can at worst make an item twice."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._items: OrderedDict[Hashable, _Item] = OrderedDict()

    def find_or_make(self, key: Hashable, make: Callable[[], _Item]) -> _Item:
        item = self._items[key] = self._items.pop(key, None) or make()
        if len(self._items) > self._capacity:
            self._items.popitem(last=False)
        return item


class _Specialization(NamedTuple, Generic[Code]):
    # The extents that it was compiled for; None where any will do, if the guards hold.
    extents: Sequence[int | None]
    sizes: SizeTable
    code: Code

    def serves(self, extents: Sequence[int], is_int: Sequence[bool]) -> bool:
        symbols = self.match(extents, is_int)
        return symbols is not None and self.sizes.admits(symbols)

    def match(self, extents: Sequence[int], is_int: Sequence[bool]) -> list[int] | None:
        """The extents that are left to run time, if the others are as they were."""
        symbols = []
        for expected, extent, may_be_one in zip(self.extents, extents, is_int, strict=True):
            if expected is None and (extent != 1 or may_be_one):
                symbols.append(extent)
            elif expected != extent:
                return None
        return symbols


class _History:
    """The extents of calls that differ in nothing else."""

    def __init__(self, extents: Sequence[int]) -> None:
        self._first = extents
        self.has_varied = [False] * len(extents)

    def observe(self, extents: Sequence[int]) -> Sequence[bool]:
        """Returns which extents have ever differed from the first call's."""
        for i, extent in enumerate(extents):
            self.has_varied[i] |= extent != self._first[i]
        return self.has_varied


class _Family(_History, Generic[Code]):
    """Such calls, with their code."""

    def __init__(self, extents: Sequence[int]) -> None:
        super().__init__(extents)
        self.specializations: deque[_Specialization[Code]] = deque(maxlen=_MAX_SPECIALIZATIONS)


class CodeCache(ABC, Generic[Code]):
    """Supplies the code for each call of one function."""

    def __init__(
        self, function: Callable[..., Any], settings: Settings, recipe: Recipe[Code]
    ) -> None:
        self.compile_count = 0
        self._function = function
        self._settings = settings
        self._recipe = recipe
        # Threads that miss together then compile once.
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._log = CompileLog()

    def find_or_compile(self, arguments: Arguments) -> Code:
        if arguments.has_specs:
            raise TraceError(
                "a Spec has no data to compute on; pass an array, or call .lower() or .export()"
            )
        # The thread that held the lock at a fork does not exist in the child.
        if self._process != os.getpid():
            self._lock, self._process = threading.RLock(), os.getpid()
        with self._lock:
            return self._supply(arguments, cast("list[int]", arguments.extents))

    @abstractmethod
    def _supply(self, arguments: Arguments, extents: Sequence[int]) -> Code: ...

    def _trace(self, arguments: Arguments, extents: Sequence[int], history: _History) -> Trace:
        dynamic = self._settings.dynamic
        vary = history.observe(extents) if dynamic is None else [dynamic] * len(extents)
        return trace(self._function, arguments, vary, self._settings.device)

    def _compile(self, arguments: Arguments, traced: Trace, note: str) -> Compiled:
        executable = self._log.record(
            arguments, traced, lambda: self._recipe.compile(traced, self._settings.optimize), note
        )
        self.compile_count += not executable.was_cached
        return executable


class Specializations(CodeCache[Code]):
    """Traces only for arguments that no earlier trace serves."""

    def __init__(
        self, function: Callable[..., Any], settings: Settings, recipe: Recipe[Code]
    ) -> None:
        super().__init__(function, settings, recipe)
        self._families = _RecentItems[_Family[Code]](_MAX_FAMILIES)

    def _supply(self, arguments: Arguments, extents: Sequence[int]) -> Code:
        family = self._families.find_or_make(arguments.family, lambda: _Family(extents))
        for specialization in family.specializations:
            if specialization.serves(extents, arguments.is_int):
                return specialization.code

        traced = self._trace(arguments, extents, family)
        note = _explain_miss(family, extents, arguments.is_int, traced.is_dynamic)
        code = self._recipe.bind(traced, self._compile(arguments, traced, note))
        fixed = [None if free else n for n, free in zip(extents, traced.is_dynamic, strict=True)]
        family.specializations.append(_Specialization(fixed, traced.sizes, code))
        return code


def _explain_miss(
    family: _Family[Any], extents: Sequence[int], is_int: Sequence[bool], is_dynamic: Sequence[bool]
) -> str:
    if any(s.match(extents, is_int) is not None for s in family.specializations):
        return (
            "the function branches on a size or an int, or needs its value, as len(), range() and "
            "broadcasting do"
        )
    stuck = [
        n
        for n, varies, free in zip(extents, family.has_varied, is_dynamic, strict=True)
        if varies and not free
    ]
    if any(n != 1 for n in stuck):
        return "it could not be traced with those left to run time"
    return "a size of 1 is always compiled in" if stuck else ""


class Retracings(CodeCache[Code]):
    """Traces for every call, and compiles only a program that has not been seen.

    Functions with the same source share their code, so a lambda that is made afresh in each turn
    of a loop compiles once.
    """

    _histories: ClassVar = _RecentItems[_History](_MAX_FAMILIES)
    _executables: ClassVar = _RecentItems[Compiled](_MAX_SHARED_EXECUTABLES)

    def _supply(self, arguments: Arguments, extents: Sequence[int]) -> Code:
        source = getattr(inspect.unwrap(self._function), "__code__", None)
        history = self._histories.find_or_make(
            (source, arguments.family), lambda: _History(extents)
        )
        traced = self._trace(arguments, extents, history)
        place = traced.ordinal, *traced.host_arguments
        # Code that joins autograd knows the layouts too, and which inputs have derivatives.
        interface = traced.recording and (*traced.inputs, *traced.results)
        key = source, self._recipe, self._settings.optimize, place, interface, traced.fingerprint
        note = "it is not from jit, so it is traced on every call, and this program is new"
        executable = self._executables.find_or_make(
            key, lambda: self._compile(arguments, traced, note)
        )
        return self._recipe.bind(traced, executable)
