"""Shows the messages of `debug.print`, which compiled code hands to the extension."""

import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from tazza import _native


@_native.hook
def print_message(message: str, arrays: Sequence[np.ndarray[Any, Any]]) -> None:
    print(format_message(message, arrays))


def format_message(message: str, arrays: Sequence[np.ndarray[Any, Any]]) -> str:
    """Fills each field with the next array. The names of the fields play no part."""
    remaining, parts = iter(arrays), []
    for text, field, specification, conversion in string.Formatter().parse(message):
        parts.append(text)
        if field is not None:
            parts.append(_format_array(next(remaining), conversion, specification or ""))
    return "".join(parts)


def _format_array(array: np.ndarray[Any, Any], conversion: str | None, specification: str) -> str:
    value = array if array.ndim else array[()]
    if conversion or not specification:
        return format(repr(value) if conversion in ("r", "a") else str(value), specification)
    # NumPy's own arrays take no specification, so it applies to each element.
    formatter: Any = {"all": lambda element: format(element.item(), specification)}
    return np.array2string(array, formatter=formatter)
