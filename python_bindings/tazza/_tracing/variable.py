"""Assignment to traced arrays.

Values never change, so an assignment rebinds its variable to a new one. That is NumPy's meaning as
long as nothing else sees the memory. Where something does, there is an error instead: at once for
an argument, and for another view when it is next used.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np

from tazza._base.errors import TraceError
from tazza._base.location import Location, find_user_line
from tazza._ir import indexing
from tazza._ir.blame import blame
from tazza._ir.graph import Region, Value, require_active
from tazza._tracing.proxy import Proxy, unwrap


class _Memory:
    """What an array and its views would share in NumPy."""

    writes: int = 0
    last_write: Location | None = None
    # The one region in which it can be written.
    region: Region | None = None


class _Origin(NamedTuple):
    """The expression `array[key]`, as of a number of writes."""

    array: Variable
    key: object
    writes: int


def _is_same_key(first: object, second: object) -> bool:
    # From Python 3.12, x[a:b] += y makes one slice to read with and another to write with.
    if isinstance(first, slice) and isinstance(second, slice):
        return (
            first.start is second.start and first.stop is second.stop and first.step is second.step
        )
    return first is second


def _has_array(key: object) -> bool:
    """Even one of rank 0, which selects as an int does, makes NumPy copy."""
    return any(isinstance(item, np.ndarray) for item in (key if isinstance(key, tuple) else [key]))


class Variable(Proxy):
    __slots__ = ("_is_scalar", "_is_view", "_memory", "_origin", "_owner", "_value", "_writes_seen")

    def __init__(self, value: Value, *, is_scalar: bool = False, owner: str | None = None) -> None:
        """`owner` says whose memory this is, unless the traced function may write to it."""
        self._value = value
        self._is_scalar = is_scalar
        self._is_view = False
        self._owner = owner
        self._memory = _Memory()
        self._memory.region = value.graph.region
        self._writes_seen = 0
        self._origin: _Origin | None = None

    def _unwrap(self) -> Value:
        require_active(self._value.graph.sizes)
        if self._writes_seen != self._memory.writes:
            raise TraceError(
                f"in NumPy, the assignment at {self._memory.last_write} would also have changed "
                "this array, through a view. Assign to the array itself, as in x[i, j] = ..., or "
                "take a .copy() before assigning"
            )
        return self._value

    def _make_view(self, value: Value, *, owner: str | None = None) -> Self:
        if self._is_scalar:
            return type(self)(value, is_scalar=value.rank == 0 and not owner, owner=owner)
        if value.handle == self._value.handle and owner is None:
            return self
        return self._share_memory(value, owner)

    def _make_view_or_copy(self, value: Value) -> Self:
        """For where NumPy copies unless the layout suits it, which a trace does not follow.

        After a write to one of the two, only that one can be used, so either would give the same.
        """
        is_contiguous = self._is_scalar or (self._value.rank < 2 and not self._is_view)
        return self._make_view(value) if is_contiguous else self._share_memory(value, None)

    def _share_memory(self, value: Value, owner: str | None) -> Self:
        view = type(self)(value, owner=owner or self._owner)
        view._is_view, view._memory, view._writes_seen = True, self._memory, self._writes_seen
        return view

    def _rebind(self, value: Value) -> None:
        if self._is_scalar:
            raise TraceError("a NumPy scalar cannot be assigned to; make a new one")
        value.graph.require_local(self._memory.region)
        if self._owner:
            raise TraceError(
                f"this would change {self._owner}, which jit does not do. Write x = x + y for "
                "x += y, or assign to a .copy(); to update an array in place, pass it as out="
            )
        if self._writes_seen != self._memory.writes:
            # Storing this where it came from would not make up for the write that it missed.
            self._origin = None
        self._value = value
        self._memory.writes += 1
        self._memory.last_write = find_user_line()
        self._writes_seen = self._memory.writes

    def __getitem__(self, key: Any) -> Self:
        value = self._unwrap()
        selection = indexing.Selection(value.shape, unwrap(key))
        result = selection.read(value)
        if not selection.is_view:
            return type(self)(result, is_scalar=result.rank == 0)
        if self._is_scalar or _has_array(key):
            return type(self)(result)
        view = self._make_view(result)
        if view is not self:
            view._origin = _Origin(self, key, self._writes_seen)
        return view

    def __setitem__(self, key: Any, update: Any) -> None:
        # x[key] += y writes to a view and then stores it here, which brings x up to date again.
        origin = update._origin if isinstance(update, Variable) else None
        is_write_back = (
            origin is not None
            and origin.array is self
            and _is_same_key(origin.key, key)
            and origin.writes == self._writes_seen
        )
        current = self._value if is_write_back else self._unwrap()
        with blame("assignment"):
            value = indexing.assign(current, unwrap(key), unwrap(update))
        self._rebind(value)
