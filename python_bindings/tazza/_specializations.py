"""Chooses which sizes a function is compiled for, and keeps what has been compiled."""

from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from tazza import _native
from tazza._tracing.arguments import Arguments
from tazza._tracing.sizes import SizeTable
from tazza._tracing.trace import trace

# A function that is called with ever new static values or sizes must not grow without end.
_MAX_FAMILIES = 256
_MAX_SPECIALIZATIONS = 256


@dataclass(frozen=True)
class _Specialization:
    # The extents that it was compiled for; None where any will do, if the guards hold.
    extents: Sequence[int | None]
    sizes: SizeTable
    code: _native.Callable

    def serves(self, extents: Sequence[int], is_int: Sequence[bool]) -> bool:
        symbols = []
        for expected, extent, may_be_one in zip(self.extents, extents, is_int, strict=True):
            if expected is None and (extent != 1 or may_be_one):
                symbols.append(extent)
            elif expected != extent:
                return False
        return self.sizes.admits(symbols)


class _Family:
    """The code for calls that differ only in their extents."""

    def __init__(self, extents: Sequence[int]) -> None:
        self.specializations: deque[_Specialization] = deque(maxlen=_MAX_SPECIALIZATIONS)
        self._first = extents
        self._has_varied = [False] * len(extents)

    def observe(self, extents: Sequence[int]) -> Sequence[bool]:
        """Returns which extents have ever differed from the first call's."""
        for i, extent in enumerate(extents):
            self._has_varied[i] |= extent != self._first[i]
        return self._has_varied


class Specializations:
    """All the code for one function. One thread at a time may use this."""

    def __init__(self, function: Callable[..., Any], dynamic: bool | None, optimize: bool) -> None:
        self.compile_count = 0
        self._function = function
        self._dynamic = dynamic
        self._optimize = optimize
        self._families: OrderedDict[Hashable, _Family] = OrderedDict()

    def find_or_compile(self, arguments: Arguments) -> _native.Callable:
        assert not arguments.has_specs
        extents = cast("list[int]", arguments.extents)
        family = self._get_family(arguments.family, extents)
        for specialization in family.specializations:
            if specialization.serves(extents, arguments.is_int):
                return specialization.code

        vary = family.observe(extents) if self._dynamic is None else [self._dynamic] * len(extents)
        traced = trace(self._function, arguments, vary)
        code = traced.compile(optimize=self._optimize)
        self.compile_count += 1
        fixed = [None if free else n for n, free in zip(extents, traced.is_dynamic, strict=True)]
        family.specializations.append(_Specialization(fixed, traced.sizes, code))
        return code

    def _get_family(self, key: Hashable, extents: Sequence[int]) -> _Family:
        family = self._families.pop(key, None) or _Family(extents)
        self._families[key] = family
        if len(self._families) > _MAX_FAMILIES:
            self._families.popitem(last=False)
        return family
