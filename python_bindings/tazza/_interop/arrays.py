"""Arrays of any library: looking at them, and fetching their data."""

import contextvars
from typing import Any, NamedTuple

import numpy as np

from tazza import _native
from tazza._base.dtypes import DType
from tazza._base.errors import TraceError
from tazza._base.tree import get_leaves, map_leaves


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


def any_foreign(tree: Any) -> bool:
    return any(map(is_foreign, get_leaves(tree)))


def to_host(array: object) -> np.ndarray[Any, Any]:
    """A copy, which waits for the work that writes the array."""
    describe(array)
    # What is copied is data even while a function is traced.
    return contextvars.Context().run(_native.copy_to_host, array)


def detach(array: Any) -> Any:
    """The same data, without any derivative that it has in PyTorch."""
    return array.detach() if _native.is_tensor(array) else array


def capture(x: object) -> np.ndarray[Any, Any] | None:
    """The data of another library's array, to become a constant, and otherwise None."""
    return to_host(x) if is_foreign(x) else None


def capture_all(tree: Any) -> Any:
    return map_leaves(lambda leaf: capture(leaf) if is_foreign(leaf) else leaf, tree)


def stand_in(leaf: Any) -> Any:
    """For another library's array, one of NumPy's with the same dtype and shape, but no data."""
    if not is_foreign(leaf):
        return leaf
    dtype, shape, _, _ = describe(leaf)
    return np.broadcast_to(np.zeros((), dtype), shape)
