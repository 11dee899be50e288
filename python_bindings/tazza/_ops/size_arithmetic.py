"""Sizes that stay symbolic where Python's own functions would ask for their values."""

from typing import Any

from tazza._ir import sizes
from tazza._ir.options import as_size
from tazza._tracing.proxy import unwrap
from tazza._tracing.scalars import wrap_size


def read_size(x: Any) -> Any:
    """Integer data of rank 0, as an int that is known only at run time."""
    return wrap_size(as_size(unwrap(x)))


def min_size(a: Any, b: Any) -> Any:
    """The lesser of two ints, which ties the compiled code to neither."""
    return wrap_size(sizes.minimum(as_size(unwrap(a)), as_size(unwrap(b))))


def max_size(a: Any, b: Any) -> Any:
    """The greater of two ints, which ties the compiled code to neither."""
    return wrap_size(sizes.maximum(as_size(unwrap(a)), as_size(unwrap(b))))
