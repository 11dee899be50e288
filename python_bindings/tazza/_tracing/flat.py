"""What `x.flat` gives for a traced array."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tazza._ir.sizes import is_equal
from tazza._tracing.proxy import find_override, unwrap


class FlatView:
    """Reads and writes the elements of an array by their row-major indices."""

    def __init__(self, base: Any) -> None:
        self.base = base

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return self.copy()[key]

    def __setitem__(self, key: Any, values: Any) -> None:
        elements = self.copy()
        if is_equal(unwrap(np.size(values)), 0):
            return
        # Values repeat, or are cut short, to fill their places.
        if np.ndim(values) > 0 and (resize := find_override(np.resize)):
            values = resize(values, elements[key].shape)
        elements[key] = values
        self.base[...] = elements.reshape(self.base.shape)

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any:
        return self.base.__array__()

    def copy(self) -> Any:
        return self.base.flatten()
