"""Keeps a value from being used outside the region that made it."""

from collections.abc import Iterator
from contextlib import contextmanager

from tazza._base.errors import TraceError


class Lifetimes:
    """Follows the handles of one graph."""

    def __init__(self) -> None:
        # Those of each open region.
        self._open: list[list[int]] = []
        # The name of the region that each has ended with.
        self.ended: dict[int, str] = {}

    @contextmanager
    def scope(self, name: str) -> Iterator[None]:
        self._open.append([])
        try:
            yield
        finally:
            self.ended.update(dict.fromkeys(self._open.pop(), name))

    def declare(self, handle: int) -> int:
        if self._open:
            self._open[-1].append(handle)
        return handle

    def require_live(self, handle: int) -> int:
        if handle in self.ended:
            raise TraceError(
                f"a value that was made in {self.ended[handle]} is used outside it. Return it from "
                "there, instead of storing it in a list, an attribute or a closure"
            )
        return handle


def report_escape() -> TraceError:
    return TraceError(
        "a traced value was used outside the call that traced it. Return it from that function, "
        "instead of storing it in a global, an attribute or a closure"
    )
