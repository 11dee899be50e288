"""Arrays that cannot change, and so need no checking."""

from typing import Any

import numpy as np
import numpy.typing as npt


class _FrozenMemory(bytes):
    """NumPy refuses to make an array on it writable."""


def freeze(source: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """A copy that nothing can write to."""
    # A broadcast array may be far larger than its memory.
    stored = source[(*(slice(None if stride else 1) for stride in source.strides), ...)]
    frozen = np.ndarray(stored.shape, stored.dtype, _FrozenMemory(stored.tobytes()))
    return frozen if frozen.shape == source.shape else np.broadcast_to(frozen, source.shape)


def is_constant(array: object) -> bool:
    """Whether it is a result of `freeze`, or a view of one."""
    while (base := getattr(array, "base", None)) is not None:
        array = base
    return type(array) is _FrozenMemory
