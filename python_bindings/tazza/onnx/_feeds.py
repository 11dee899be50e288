"""Checks what a model is fed against what it declares."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._codes import BITS, INTEGERS
from tazza.onnx._narrow import Narrow, from_numpy
from tazza.onnx._types import NodeArg


def check_names(
    feeds: Mapping[str, Any], inputs: Iterable[NodeArg], declared: Mapping[str, NodeArg]
) -> None:
    if not isinstance(feeds, Mapping):
        raise tz.DTypeError(f"the feeds must map names to arrays, not be a {type(feeds).__name__}")
    if unknown := [name for name in feeds if name not in declared]:
        names = [x.name for x in inputs]
        raise tz.InvalidValueError(f"the model has no input {unknown[0]!r}, but {names}")
    if absent := [x for x in inputs if x.name not in feeds and not x.is_optional]:
        needed = "; ".join(f"{x.name!r}, which is {_describe(x)}" for x in absent)
        raise tz.InvalidValueError(f"nothing is fed to the input {needed}")


def _describe(declared: NodeArg) -> str:
    kind = "a list of arrays" if declared.is_sequence else "an array"
    dtype = "" if declared.dtype is None else f" of {declared.dtype}"
    if declared.shape is None:
        return kind + dtype
    sizes = ("?" if size is None else str(size) for size in declared.shape)
    return f"{kind}{dtype} with the shape [{', '.join(sizes)}]"


def _convert_numbers(declared: NodeArg, numbers: Any) -> Any:
    try:
        given = np.asarray(numbers)
        if declared.dtype is None or given.dtype.kind not in "biuf":
            return given
        converted = np.array(numbers, declared.dtype)
        is_whole = declared.dtype.kind in "biu" or declared.dtype in INTEGERS
        is_exact = not is_whole or np.array_equal(converted, given)
        return converted if is_exact else given
    except (ValueError, OverflowError) as error:
        raise tz.InvalidValueError(
            f"the input {declared.name!r} must be {_describe(declared)}: {error}"
        ) from None


def _check_tensor(declared: NodeArg, feed: Any) -> Any:
    if type(feed) in (list, tuple, bool, int, float):
        feed = _convert_numbers(declared, feed)
    elif issubclass(type(feed), np.generic | np.memmap):
        feed = np.asarray(feed)
    dtype = extend.get_dtype(feed)
    # Traced arrays, and other libraries', hold a narrow type as its codes.
    if declared.dtype in BITS and dtype == np.uint8 and not issubclass(type(feed), np.ndarray):
        feed, dtype = Narrow(feed, declared.dtype), declared.dtype
    if dtype is None or (declared.dtype is not None and dtype != declared.dtype):
        raise tz.DTypeError(
            f"the input {declared.name!r} must be {_describe(declared)}, but is "
            + (f"of {feed.dtype}" if hasattr(feed, "dtype") else f"a {type(feed).__name__}")
        )
    # Converters write an empty shape for any, so ONNX Runtime does not hold a feed to that.
    if declared.shape and (
        len(declared.shape) != len(feed.shape)
        or any(
            type(size) is int and (size != given) is True
            for size, given in zip(declared.shape, feed.shape, strict=True)
        )
    ):
        raise tz.InvalidValueError(
            f"the input {declared.name!r} must be {_describe(declared)}, but has the shape "
            f"{list(feed.shape)}"
        )
    # A trace may read its elements, and compare its dtype with others.
    return from_numpy(feed.astype(dtype, copy=False)) if type(feed) is np.ndarray else feed


def check_feed(declared: NodeArg, feed: Any) -> Any:
    """The feed as an array, a tuple of them or None."""
    if feed is None and declared.is_optional:
        return None
    if not declared.is_sequence:
        return _check_tensor(declared, feed)
    if not isinstance(feed, list | tuple):
        raise tz.DTypeError(
            f"the input {declared.name!r} must be {_describe(declared)}, "
            f"but is a {type(feed).__name__}"
        )
    # As in ONNX Runtime, the shape that is declared for a sequence's items does not bind them.
    item = NodeArg(declared.name, declared.type, None, declared.dtype)
    return tuple(_check_tensor(item, x) for x in feed)


def list_open_axes(declared: NodeArg, feed: Any) -> list[bool]:
    """For each axis of a checked feed, whether the model leaves its size open."""
    if not declared.shape or declared.is_sequence or feed is None:
        return [True for x in tz.tree.leaves(feed) for _ in x.shape]
    return [type(size) is not int for size in declared.shape]
