"""Compiles a function for the calls that it meets, keeps the code, and exports it."""

from tazza._jit.function import Function, jit

__all__ = ["Function", "jit"]
