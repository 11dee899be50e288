"""Marks the callables of Tazza's own that a user can change."""

import sys
from typing import Any, ClassVar


class FunctionHolder:
    # The attributes that say which of the user's functions it calls. A compiled call checks them.
    _held: ClassVar[tuple[str, ...]]

    def __reduce_ex__(self, protocol: Any) -> Any:
        """One that has decorated a function pickles by name, as that would have."""
        name = getattr(self, "__qualname__", "")
        return (
            name if find_by_name(self.__module__, name) is self else super().__reduce_ex__(protocol)
        )


def find_by_name(module: str, qualified_name: str) -> object:
    found: object = sys.modules.get(module)
    for part in qualified_name.split("."):
        found = getattr(found, part, None)
    return found
