"""Matches arguments to parameters, far faster than `inspect` does for each call."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any


class Binder:
    """Asks `inspect` once for each way of passing arguments to a function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.signature = inspect.signature(function)
        self._positional_names: dict[tuple[int, tuple[str, ...]], tuple[str, ...]] = {}

    def name_positionals(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[str, ...]:
        """The parameter that takes each of `args`. Raises the TypeError that the call would."""
        form = len(args), tuple(kwargs)
        if (names := self._positional_names.get(form)) is None:
            self.signature.bind(*args, **kwargs)
            named: list[str] = []
            for name, parameter in self.signature.parameters.items():
                named += [name] * (len(args) if parameter.kind is parameter.VAR_POSITIONAL else 1)
            names = self._positional_names[form] = tuple(named[: len(args)])
        return names
