"""Finds the user's own line on the stack."""

import contextlib
import functools
import re
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import NamedTuple

_LIBRARIES = ("tazza", "numpy", "torch")


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


_stand_in: ContextVar[Location | None] = ContextVar("stand_in", default=None)


@contextlib.contextmanager
def located(source: str, line: int) -> Iterator[None]:
    """Within this, ops and errors point at a part of a model, and not at the user's Python."""
    token = _stand_in.set(Location(source, line))
    try:
        yield
    finally:
        _stand_in.reset(token)


@functools.lru_cache(maxsize=1024)
def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def find_user_line(inside: CodeType | None = None) -> Location | None:
    """The innermost line outside Tazza, NumPy and PyTorch, looking no further out than `inside`."""
    if location := _stand_in.get():
        return location
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code is not inside:
        name = frame.f_globals.get("__name__")
        if type(name) is not str or not _is_library(name):
            return Location(frame.f_code.co_filename, frame.f_lineno or 0)
        frame = frame.f_back
    return None


def split_location(message: str) -> tuple[Location | None, str]:
    """The file and line that an error's message starts with, if it does, and the rest."""
    found = re.match(r"([^\n]+?):(\d+): ", message)
    if found is None:
        return None, message
    return Location(found[1], int(found[2])), message[found.end() :]


def strip_location(error: BaseException) -> str:
    """An error's message, without the file and line that it starts with."""
    return split_location(str(error))[1]
