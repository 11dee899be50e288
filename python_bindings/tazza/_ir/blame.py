"""Puts the name of an op into the errors that arise while it is traced."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tazza._base.errors import Error


@contextmanager
def blame(name: str) -> Iterator[None]:
    """Within this, a message that lacks `name` gets it, after its file and line."""
    try:
        yield
    except Error as error:
        message = str(error)
        location = re.match(r"[^\n]+?:\d+: ", message)
        start = location.end() if location else 0
        if not re.search(rf"\b{re.escape(name)}\b", message[start:]):
            error.args = (f"{message[:start]}{name}: {message[start:]}",)
        raise
