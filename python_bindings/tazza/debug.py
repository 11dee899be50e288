"""Looks at the values inside compiled code."""

from tazza._ops.prints import print

__all__ = ["print"]
