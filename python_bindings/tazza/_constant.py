"""Arrays that cannot change, and so need no checking."""

from typing import Any

import numpy as np
import numpy.typing as npt

from tazza import _arrays, _devices, _dtypes
from tazza._errors import InvalidValueError, TraceError
from tazza._opaque import opaque
from tazza._tracing.proxy import Proxy


class _FrozenMemory(bytes):
    """NumPy refuses to make an array on it writable."""


@opaque
def constant(array: Any) -> npt.NDArray[Any]:
    """A frozen copy of an array of any library, as a read-only NumPy array.

    Each call of a jitted function compares the arrays that it captured with what it was compiled
    for. It skips a constant and its views, so capture weights and large tables as constants.

    >>> table = constant([0.0, 0.25, 1.0])
    >>> table.flags.writeable
    False
    """
    if isinstance(array, Proxy):
        raise TraceError(
            "a traced value cannot be a constant; to cut its gradient, use stop_gradient"
        )
    if _arrays.is_foreign(array):
        array = _arrays.to_device(_arrays.detach(array), _devices.CPU)
    elif isinstance(array, np.ndarray):
        _arrays.require_plain_array(array)
    try:
        source = np.asarray(array)
    except ValueError as error:
        raise InvalidValueError(f"constant needs an array: {error}") from None
    _dtypes.as_dtype(source.dtype)
    # A broadcast array may be far larger than its memory.
    stored = source[(*(slice(None if stride else 1) for stride in source.strides), ...)]
    frozen = np.ndarray(stored.shape, stored.dtype, _FrozenMemory(stored.tobytes()))
    return frozen if frozen.shape == source.shape else np.broadcast_to(frozen, source.shape)


def is_constant(array: object) -> bool:
    """Whether it is a result of `constant`, or a view of one."""
    while (base := getattr(array, "base", None)) is not None:
        array = base
    return type(array) is _FrozenMemory
