"""Max pooling."""

from collections.abc import Sequence

import tazza as tz
from tazza.torch._rules.dtypes import Array
from tazza.torch._rules.registry import aten, float_arithmetic


def _as_pair(sizes: Sequence[int]) -> tuple[int, int]:
    return sizes[0], sizes[-1]


@float_arithmetic(aten.max_pool2d_with_indices.default)
def max_pool(
    x: Array,
    window: Sequence[int],
    strides: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    rounds_up: bool,
) -> tuple[Array, Array]:
    y, indices = tz.max_pool(
        x,
        _as_pair(window),
        stride=_as_pair(strides or window),
        padding=_as_pair(padding),
        dilation=_as_pair(dilation),
        ceil_mode=rounds_up,
        return_indices=True,
    )
    return y, indices
