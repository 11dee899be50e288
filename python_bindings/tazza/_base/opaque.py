"""Hides functions from `torch.compile`, which would otherwise trace Tazza's own tracing."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tazza import _native

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _OpaqueFunction(_native.Opaque):
    """Pickles and shows its help as the function does."""

    __qualname__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        functools.update_wrapper(self, function)

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<function {self.__module__}.{self.__qualname__}>"


def opaque(function: _Function) -> _Function:
    """As `torch.compiler.disable`, without importing PyTorch."""
    return cast("_Function", _OpaqueFunction(function))
