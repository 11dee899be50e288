"""Registers the functions that are loaded only once a trace asks for one that it lacks."""

from tazza._ops.numpy_api import (
    algebra,
    bits,
    calculus,
    choosing,
    editing,
    einsum,
    functions,
    products,
    rearranging,
    scipy_special,
    selecting,
)

__all__ = [
    "algebra",
    "bits",
    "calculus",
    "choosing",
    "editing",
    "einsum",
    "functions",
    "products",
    "rearranging",
    "scipy_special",
    "selecting",
]
