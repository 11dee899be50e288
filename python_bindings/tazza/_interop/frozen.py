"""Arrays that cannot change, and so need no checking."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from tazza import _native

# For a row-major array, a frozen one that exists already and has the same elements, or None.
CopyFinder: TypeAlias = Callable[[npt.NDArray[Any]], npt.NDArray[Any] | None]

# It knows the copies that guards have made of what the traced function captures.
active_finder: ContextVar[CopyFinder] = ContextVar("active_finder", default=lambda array: None)


@contextmanager
def finding_copies(finder: CopyFinder) -> Iterator[None]:
    token = active_finder.set(finder)
    try:
        yield
    finally:
        active_finder.reset(token)


def freeze(source: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """A row-major copy that nothing can write to."""
    # A broadcast array may be far larger than its memory.
    stored = source[(*(slice(None if stride else 1) for stride in source.strides), ...)]
    frozen = _native.freeze(stored)
    return frozen if frozen.shape == source.shape else np.broadcast_to(frozen, source.shape)


def is_constant(array: object) -> bool:
    """Whether it is frozen, or a view of what is."""
    while (base := getattr(array, "base", None)) is not None:
        array = base
    return type(array) is _native.FrozenMemory
