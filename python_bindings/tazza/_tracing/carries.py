"""Gives one type to what a loop carries, or to what the branches of a `cond` return."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tazza._base.errors import InvalidValueError, TraceError
from tazza._base.tree import get_leaves, is_container, match_children, outline, replace_leaves
from tazza._ir import sizes
from tazza._tracing.regions import Slot, describe

_Result = TypeVar("_Result")

_PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "f": float}


class Roles(NamedTuple):
    """Words for an error, which reads: {rule}, but {subject} is A {first} and B {second}."""

    rule: str
    subject: str
    first: str
    second: str


class _WidenedError(Exception):
    """A Python number has taken another type, so what was traced with the old one is void."""


class CommonType:
    """A tree of slots, which trees must fit. A Python number adapts to the arrays that it meets."""

    def __init__(self, tree: Any, roles: Roles) -> None:
        self.tree = tree
        self._roles = roles

    def settle(self, trace: Callable[[], _Result]) -> _Result:
        """Calls `trace` until its calls of `conform` leave the type as it is."""
        # Each slot can widen only from bool to int, to float, and to an array's dtype.
        while True:
            try:
                return trace()
            except _WidenedError:
                continue

    def conform(self, tree: Any) -> Any:
        """A copy of `tree` in this type."""
        old, new, leaves = get_leaves(self.tree), [], []
        for model, leaf, path in self._pair_leaves(self.tree, tree, self._roles.subject):
            slot = describe(leaf, path)
            if (joined := _join(model, slot)) is NotImplemented:
                rule, _, first, second = self._roles
                raise TraceError(
                    f"{rule}, but {path} is {_put_in_words(model)} {first} and "
                    f"{_put_in_words(slot)} {second}"
                )
            new.append(joined)
            leaves.append(leaf)
        if any(a is not b for a, b in zip(old, new, strict=True)):
            slots = iter(new)
            self.tree = outline(lambda _: next(slots), self.tree)
            raise _WidenedError
        return replace_leaves(self.tree, map(_convert, leaves, new))

    def _pair_leaves(self, model: Any, tree: Any, path: str) -> Iterator[tuple[Any, Any, str]]:
        if not is_container(model) and not is_container(tree):
            yield model, tree, path
            return
        try:
            children = match_children(model, tree, path)
        except InvalidValueError as error:
            mismatch = str(error)[str(error).index(f"{path} must be") :]
            raise TraceError(f"{self._roles.rule}: {self._roles.second}, {mismatch}") from None
        for child in children:
            yield from self._pair_leaves(*child)


def _join(model: Any, other: Any) -> Any:
    """The slot that both fit, which is `model` itself if that will do, or else NotImplemented."""
    if type(model) is not Slot or type(other) is not Slot:
        return model if type(model) is type(other) and model == other else NotImplemented
    # What cannot be answered here is checked when the program runs.
    answers = map(sizes.is_equal, model.shape, other.shape)
    if len(model.shape) != len(other.shape) or False in answers:
        return NotImplemented
    if _absorbs(model, other):
        return model
    return other if _absorbs(other, model) else NotImplemented


def _absorbs(slot: Slot, other: Slot) -> bool:
    if not other.is_weak:
        return not slot.is_weak and slot.dtype == other.dtype
    number = _PYTHON_TYPES[other.dtype.kind]()
    return bool(np.result_type(slot.dtype, number) == slot.dtype)


def _convert(leaf: Any, slot: Any) -> Any:
    return slot.wrap(slot.convert(leaf)) if type(slot) is Slot else leaf


def _put_in_words(slot: Any) -> str:
    if type(slot) is not Slot:
        return repr(slot)
    if slot.is_weak:
        return f"a Python {_PYTHON_TYPES[slot.dtype.kind].__name__}"
    return f"{slot.dtype} of shape {slot.shape}"
