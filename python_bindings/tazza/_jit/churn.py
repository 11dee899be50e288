"""Warns of a function whose state changes so often that its compiled code is of no use."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

from tazza._base.location import find_user_line

# Code that has served this many calls was worth making.
CALLS_THAT_REPAY = 16
_CHANGES_UNTIL_WARNING = 8
# A program may well have dozens of static values, and meet them all in a row.
WEIGHT_OF_NEW_STATIC = 1 / 8


class Churn:
    """Counts the traces in a row that a change of state has caused. It warns once."""

    def __init__(self) -> None:
        self._count = 0.0
        self._has_warned = False

    def reset(self) -> None:
        self._count = 0

    def add(self, function: Callable[..., Any], complaint: str, weight: float = 1) -> None:
        self._count += weight
        if self._count < _CHANGES_UNTIL_WARNING or self._has_warned:
            return
        self._has_warned = True
        name = getattr(function, "__qualname__", type(function).__name__)
        file, line = find_user_line() or (sys._getframe().f_code.co_filename, 0)
        warnings.warn_explicit(
            f"{name} {complaint}. That takes milliseconds each time, so pass what changes as an "
            "argument",
            RuntimeWarning,
            file,
            line,
        )
