"""Arrays described without their data."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass

from tazza._dtypes import DType, DTypeLike, as_dtype
from tazza._errors import InvalidValueError


@dataclass(frozen=True, init=False)
class Spec:
    """The shape and dtype of a row-major array, to stand for it in `lower`.

    A size is an int, or is dynamic: a name, or None. Sizes of one name must be equal.

    >>> Spec(("n", 64, "h", "w"), "float32")
    Spec(shape=('n', 64, 'h', 'w'), dtype=dtype('float32'))
    """

    shape: tuple[int | str | None, ...]
    dtype: DType

    def __init__(self, shape: Iterable[int | str | None], dtype: DTypeLike) -> None:
        if isinstance(shape, str) or not isinstance(shape, Iterable):
            raise InvalidValueError(f"a shape is a tuple of sizes, not {shape!r}")
        object.__setattr__(self, "shape", tuple(map(_check_size, shape)))
        object.__setattr__(self, "dtype", as_dtype(dtype))


def _check_size(size: int | str | None) -> int | str | None:
    if size is None or isinstance(size, str):
        return size
    if not hasattr(size, "__index__") or not 0 <= size < 2**63:
        raise InvalidValueError(f"a size is an int from 0 to 2^63, a name or None, not {size!r}")
    return operator.index(size)
