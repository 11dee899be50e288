"""Python's values as an operator's arguments."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from tazza.caffe2._values import to_bytes
from tazza.caffe2.proto.caffe2_pb2 import Argument, NetDef, TensorProto

# Each kind of value, with the fields of an Argument that hold one and several.
_FIELDS: tuple[tuple[Any, str, str], ...] = (
    (numbers.Integral | np.bool_, "i", "ints"),
    (float | np.floating, "f", "floats"),
    (str | bytes, "s", "strings"),
    (NetDef, "n", "nets"),
    (TensorProto, "t", "tensors"),
)
_CONVERSIONS: dict[str, Any] = {"i": int, "f": float, "s": to_bytes}


def make_argument(key: str, value: Any) -> Argument:
    """An argument that holds a number, a string or a message, or a sequence of one kind of them."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    items = value.ravel().tolist() if isinstance(value, np.ndarray) else value
    items = [*items] if is_list else [value]
    kinds = set(map(type, items))
    for kind, single, repeated in _FIELDS:
        if all(issubclass(found, kind) for found in kinds):
            items = [*map(_CONVERSIONS.get(single, lambda item: item), items)]
            return Argument(name=key, **({repeated: items} if is_list else {single: items[0]}))
    found = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise ValueError(f"argument {key!r} must hold ints, floats or strings alone, not {found}")
