"""Hypothesis strategies for tensors."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
from hypothesis import strategies as st
from hypothesis.extra import numpy as array_strategies
from hypothesis.strategies import SearchStrategy

from tazza.caffe2._values import Array

Elements = SearchStrategy[Any] | None


def to_float32(x: float) -> float:
    return float(np.float32(x))


def floats(
    min_value: float | None = None, max_value: float | None = None, **kwargs: Any
) -> SearchStrategy[float]:
    """As Hypothesis's, but of width 32 by default, and with bounds that are rounded to it."""
    width = kwargs.setdefault("width", 32)
    narrow = np.dtype(f"float{width}").type
    low, high = (None if x is None else float(narrow(x)) for x in (min_value, max_value))
    return st.floats(low, high, **kwargs)


def dims(min_value: int = 1, max_value: int = 5) -> SearchStrategy[int]:
    return st.integers(min_value, max_value)


def elements_of_type(
    dtype: npt.DTypeLike = np.float32, filter_: Callable[[Any], bool] | None = None
) -> SearchStrategy[Any]:
    """Floats from -1 to 1, integers that are not negative, or bools."""
    dtype = np.dtype(dtype)
    elements: SearchStrategy[Any]
    if dtype.kind == "f":
        elements = floats(-1.0, 1.0, width=8 * dtype.itemsize)
    elif dtype.kind in "iu":
        elements = st.integers(0, np.iinfo(dtype.name).max)
    elif dtype.kind == "b":
        elements = st.booleans()
    else:
        raise ValueError(f"there are no default elements of {dtype}; pass elements=")
    return elements.filter(filter_) if filter_ else elements


def arrays(
    dims: int | Sequence[int],
    dtype: npt.DTypeLike = np.float32,
    elements: Elements = None,
    unique: bool = False,
) -> SearchStrategy[Array]:
    elements = elements_of_type(dtype) if elements is None else elements
    shape = dims if isinstance(dims, int) else tuple(dims)
    return array_strategies.arrays(np.dtype(dtype), shape, elements=elements, unique=unique)


def _shapes(min_dim: int, max_dim: int, **sizes: int) -> SearchStrategy[list[int]]:
    return st.lists(dims(**sizes), min_size=min_dim, max_size=max_dim)


def tensor(
    min_dim: int = 1,
    max_dim: int = 4,
    dtype: npt.DTypeLike = np.float32,
    elements: Elements = None,
    unique: bool = False,
    **sizes: int,
) -> SearchStrategy[Array]:
    """An array whose rank is from `min_dim` to `max_dim`, with the sizes of `dims(**sizes)`."""
    shapes = _shapes(min_dim, max_dim, **sizes)
    return shapes.flatmap(lambda shape: arrays(shape, dtype, elements, unique))


def tensors(
    n: int,
    min_dim: int = 1,
    max_dim: int = 4,
    dtype: npt.DTypeLike = np.float32,
    elements: Elements = None,
    **sizes: int,
) -> SearchStrategy[list[Array]]:
    """`n` arrays of one shape."""
    return _shapes(min_dim, max_dim, **sizes).flatmap(
        lambda shape: st.lists(arrays(shape, dtype, elements), min_size=n, max_size=n)
    )


def tensor1d(
    min_len: int = 1,
    max_len: int = 64,
    dtype: npt.DTypeLike = np.float32,
    elements: Elements = None,
) -> SearchStrategy[Array]:
    return tensor(1, 1, dtype, elements, min_value=min_len, max_value=max_len)


def tensors1d(
    n: int,
    min_len: int = 1,
    max_len: int = 64,
    dtype: npt.DTypeLike = np.float32,
    elements: Elements = None,
) -> SearchStrategy[list[Array]]:
    return tensors(n, 1, 1, dtype, elements, min_value=min_len, max_value=max_len)


def lengths(
    size: int, min_segments: int | None = None, max_segments: int | None = None
) -> SearchStrategy[Array]:
    """int32 lengths that add up to `size`."""
    most = size if max_segments is None else max_segments
    if size == 0 and not most:
        return st.just(np.zeros(0, np.int32))
    cuts = st.lists(
        st.integers(0, size), min_size=max((min_segments or 0) - 1, 0), max_size=most - 1
    )
    return cuts.map(
        lambda cuts: np.array(
            [end - start for start, end in itertools.pairwise([0, *sorted(cuts), size])], np.int32
        )
    )


def lengths_tensor(
    min_segments: int | None = None,
    max_segments: int | None = None,
    *,
    min_dim: int = 1,
    max_dim: int = 4,
    dtype: npt.DTypeLike = np.float32,
    elements: Elements = None,
    allow_empty: bool = False,
    **sizes: int,
) -> SearchStrategy[tuple[Array, Array]]:
    """An array, and lengths that cut up its rows. With `allow_empty`, it may have no rows."""
    shapes = _shapes(min_dim, max_dim, **sizes)
    if allow_empty:
        shapes |= shapes.map(lambda shape: [0, *shape])
    return shapes.flatmap(
        lambda shape: st.tuples(
            arrays(shape, dtype, elements), lengths(shape[0], min_segments, max_segments)
        )
    )
