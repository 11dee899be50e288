"""`constant`, which spares a captured array the check at each call."""

from typing import Any

import numpy as np
import numpy.typing as npt

from tazza._base import dtypes
from tazza._base.errors import InvalidValueError, TraceError
from tazza._base.opaque import opaque
from tazza._interop import arrays
from tazza._interop.frozen import freeze
from tazza._tracing.proxy import Proxy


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
    if arrays.is_foreign(array):
        array = arrays.to_host(arrays.detach(array))
    elif isinstance(array, np.ndarray):
        arrays.require_plain_array(array)
    try:
        source = np.asarray(array)
    except ValueError as error:
        raise InvalidValueError(f"constant needs an array: {error}") from None
    dtypes.as_dtype(source.dtype)
    return freeze(source)
