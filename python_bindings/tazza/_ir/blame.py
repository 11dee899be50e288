"""Puts the name of an op into the errors that arise while it is traced."""

import re

from tazza._base.errors import Error


class blame:  # noqa: N801
    """Within this, a message that lacks `name` gets it, after its file and line."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not isinstance(error, Error):
            return
        message = str(error)
        location = re.match(r"[^\n]+?:\d+: ", message)
        start = location.end() if location else 0
        if not re.search(rf"\b{re.escape(self._name)}\b", message[start:]):
            error.args = (f"{message[:start]}{self._name}: {message[start:]}",)
