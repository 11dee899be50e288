"""Arrays of any library: looking at them, and copying them between devices."""

import contextvars
from typing import Any, NamedTuple

import numpy as np

from tazza import _devices, _native
from tazza._dtypes import DType
from tazza._errors import InvalidValueError, TraceError
from tazza._lazy import delaying_forks
from tazza._opaque import opaque
from tazza._tree import map_leaves


class ArrayType(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]
    # The axes from the outermost in memory, or in the copy if compiled code will need one.
    order: tuple[int, ...]
    # The number of its CUDA device, if it is on one.
    ordinal: int | None

    @property
    def is_host_scalar(self) -> bool:
        """Whether it can go to any device by value."""
        return self.ordinal is None and not self.shape


def require_plain_array(array: np.ndarray[Any, Any]) -> None:
    """Refuses subclasses, whose masks, units or operators compiled code would ignore."""
    if type(array) not in (np.ndarray, np.memmap):
        raise TraceError(
            f"a {type(array).__name__} would lose its own behaviour; convert it with np.asarray"
        )


def describe(array: object) -> ArrayType:
    if isinstance(array, np.ndarray):
        require_plain_array(array)
    return ArrayType(*_native.describe_array(array))


def is_foreign(leaf: object) -> bool:
    """Whether it is an array or a buffer, but not NumPy's."""
    return _native.is_array(leaf) and not isinstance(leaf, np.ndarray)


@opaque
def to_device(x: Any, device: str) -> Any:
    """A copy of an array: a NumPy array on "cpu", and a `DeviceArray` on "cuda" or "cuda:N".

    `x` is an array of any library, a number, or nested lists of numbers. A copy to or from the
    host keeps the order of a dense array's axes in memory, and one to the host waits for the
    work that writes `x`.
    """
    name = _devices.as_device(device)
    try:
        x = x if _native.is_array(x) else np.asarray(x)
    except ValueError as error:
        raise InvalidValueError(f"to_device needs an array: {error}") from None
    # What is copied is data even while a function is traced.
    return contextvars.Context().run(_copy_to, x, name)


def _copy_to(x: object, name: str) -> Any:
    source = describe(x)
    ordinal = _devices.get_ordinal(name)
    if ordinal is None:
        return _native.copy_to_host(x)
    if source.ordinal is not None and (name == _devices.ANY_CUDA or ordinal == source.ordinal):
        # That module is built on this one.
        with delaying_forks:
            from tazza._layouts import copy

        return copy(x, out=_native.allocate_like(x))
    return _native.copy_to_device(x, ordinal)


def detach(array: Any) -> Any:
    """The same data, without any derivative that it has in PyTorch."""
    return array.detach() if _native.is_tensor(array) else array


def capture(x: object) -> np.ndarray[Any, Any] | None:
    """The data of another library's array, to become a constant, and otherwise None."""
    return to_device(x, _devices.CPU) if is_foreign(x) else None


def capture_all(tree: Any) -> Any:
    return map_leaves(lambda leaf: capture(leaf) if is_foreign(leaf) else leaf, tree)


def stand_in(leaf: Any) -> Any:
    """For another library's array, one of NumPy's with the same dtype and shape, but no data."""
    if not is_foreign(leaf):
        return leaf
    dtype, shape, _, _ = describe(leaf)
    return np.broadcast_to(np.zeros((), dtype), shape)
