"""The parts of NumPy that work on traced values, but have no name in the tazza namespace.

Each is a formula over the ops, mostly written as NumPy code on proxies. Importing a module
registers what it defines. `rare` lists those that wait until they are needed.
"""

from tazza._ops.numpy_api import copies, keywords, statistics

__all__ = ["copies", "keywords", "statistics"]
