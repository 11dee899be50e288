"""The ops, a module for each group. `define` says how one is written."""

from tazza._ops import numpy_api

__all__ = ["numpy_api"]
