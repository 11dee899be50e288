"""Arrays described without their data."""

import operator
from collections.abc import Iterable

from tazza._base.dtypes import DType, DTypeLike, as_dtype
from tazza._base.errors import InvalidValueError


# Not a dataclass, since that module takes a tenth of the time to import tazza.
class Spec:
    """The shape and dtype of a row-major array, to stand for it in `lower` and `export`.

    A size is an int, or is dynamic: a name, or None. Sizes of one name must be equal.

    >>> Spec(("n", 64, "h", "w"), "float32")
    Spec(shape=('n', 64, 'h', 'w'), dtype=dtype('float32'))
    """

    def __init__(self, shape: Iterable[int | str | None], dtype: DTypeLike) -> None:
        if isinstance(shape, str) or not isinstance(shape, Iterable):
            raise InvalidValueError(f"a shape is a tuple of sizes, not {shape!r}")
        self._shape = tuple(map(_check_size, shape))
        self._dtype = as_dtype(dtype)

    @property
    def shape(self) -> tuple[int | str | None, ...]:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and (self.shape, self.dtype) == (other.shape, other.dtype)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __repr__(self) -> str:
        return f"Spec(shape={self.shape!r}, dtype={self.dtype!r})"


def _check_size(size: int | str | None) -> int | str | None:
    if isinstance(size, str) and not (size and size.isprintable()):
        raise InvalidValueError(f"the name of a size must be printable and not empty, not {size!r}")
    if size is None or isinstance(size, str):
        return size
    if not hasattr(size, "__index__") or not 0 <= size < 2**63:
        raise InvalidValueError(f"a size is an int from 0 to 2^63, a name or None, not {size!r}")
    return operator.index(size)
