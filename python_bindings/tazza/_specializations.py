"""Chooses which sizes a function is compiled for, and keeps what has been compiled."""

import inspect
import threading
from abc import ABC, abstractmethod
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, cast

from tazza import _native
from tazza._errors import TraceError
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


@dataclass(frozen=True)
class Recipe(Generic[Code]):
    """How a trace becomes machine code, and how that becomes something to call."""

    compile: Callable[[Trace, bool], _native.Executable]
    bind: Callable[[Trace, _native.Executable], Code]


ONE_CALL = Recipe(Trace.compile, Trace.bind)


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


@dataclass(frozen=True)
class _Specialization(Generic[Code]):
    # The extents that it was compiled for; None where any will do, if the guards hold.
    extents: Sequence[int | None]
    sizes: SizeTable
    code: Code

    def serves(self, extents: Sequence[int], is_int: Sequence[bool]) -> bool:
        symbols = []
        for expected, extent, may_be_one in zip(self.extents, extents, is_int, strict=True):
            if expected is None and (extent != 1 or may_be_one):
                symbols.append(extent)
            elif expected != extent:
                return False
        return self.sizes.admits(symbols)


class _History:
    """The extents of calls that differ in nothing else."""

    def __init__(self, extents: Sequence[int]) -> None:
        self._first = extents
        self._has_varied = [False] * len(extents)

    def observe(self, extents: Sequence[int]) -> Sequence[bool]:
        """Returns which extents have ever differed from the first call's."""
        for i, extent in enumerate(extents):
            self._has_varied[i] |= extent != self._first[i]
        return self._has_varied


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

    def find_or_compile(self, arguments: Arguments) -> Code:
        if arguments.has_specs:
            raise TraceError(
                "a Spec has no data to compute on; pass it to .lower(), or pass an array"
            )
        with self._lock:
            return self._supply(arguments, cast("list[int]", arguments.extents))

    @abstractmethod
    def _supply(self, arguments: Arguments, extents: Sequence[int]) -> Code: ...

    def _trace(self, arguments: Arguments, extents: Sequence[int], history: _History) -> Trace:
        dynamic = self._settings.dynamic
        vary = history.observe(extents) if dynamic is None else [dynamic] * len(extents)
        return trace(self._function, arguments, vary)

    def _compile(self, traced: Trace) -> _native.Executable:
        executable = self._recipe.compile(traced, self._settings.optimize)
        self.compile_count += 1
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
        code = self._recipe.bind(traced, self._compile(traced))
        fixed = [None if free else n for n, free in zip(extents, traced.is_dynamic, strict=True)]
        family.specializations.append(_Specialization(fixed, traced.sizes, code))
        return code


class Retracings(CodeCache[Code]):
    """Traces for every call, and compiles only a program that has not been seen.

    Functions with the same source share their code, so a lambda that is made afresh in each turn
    of a loop compiles once.
    """

    _histories: ClassVar = _RecentItems[_History](_MAX_FAMILIES)
    _executables: ClassVar = _RecentItems[_native.Executable](_MAX_SHARED_EXECUTABLES)

    def _supply(self, arguments: Arguments, extents: Sequence[int]) -> Code:
        source = getattr(inspect.unwrap(self._function), "__code__", None)
        history = self._histories.find_or_make(
            (source, arguments.family), lambda: _History(extents)
        )
        traced = self._trace(arguments, extents, history)
        key = source, self._recipe, self._settings.optimize, traced.fingerprint
        executable = self._executables.find_or_make(key, lambda: self._compile(traced))
        return self._recipe.bind(traced, executable)
