"""Registers the functions that are loaded only once a trace asks for one that it lacks."""

from tazza._ops.numpy_api import einsum, functions, products, rearranging, selecting

__all__ = ["einsum", "functions", "products", "rearranging", "selecting"]
