"""The parts of NumPy that work on traced values, but have no name in the tazza namespace.

Each is a formula over the ops, mostly written as NumPy code on proxies. Importing a module
registers what it defines.
"""

from tazza._ops.numpy_api import functions, keywords, products, rearranging, selecting, statistics

__all__ = ["functions", "keywords", "products", "rearranging", "selecting", "statistics"]
