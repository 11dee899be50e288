"""Conversions between Python's values and Caffe2's messages and layouts."""

# ruff: noqa: N802

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from tazza.caffe2._values import DATA_TYPES, DTYPES, Array, to_bytes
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

# The other types are stored in int32_data.
_DATA_FIELDS = {
    TensorProto.FLOAT: "float_data",
    TensorProto.DOUBLE: "double_data",
    TensorProto.INT64: "int64_data",
    TensorProto.STRING: "string_data",
}


def MakeArgument(key: str, value: Any) -> Argument:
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


def NumpyArrayToCaffe2Tensor(arr: Array, name: str | None = None) -> TensorProto:
    if arr.dtype not in DATA_TYPES:
        raise RuntimeError(f"Caffe2 has no tensors of {arr.dtype}")
    data_type = DATA_TYPES[arr.dtype]
    stored = arr.view(f"u{arr.itemsize}") if arr.dtype.name in ("bool", "float16") else arr
    data = {_DATA_FIELDS.get(data_type, "int32_data"): stored.ravel().tolist()}
    return TensorProto(dims=arr.shape, data_type=data_type, name=name, **data)


def Caffe2TensorToNumpyArray(tensor: TensorProto) -> Array:
    if tensor.data_type not in DTYPES:
        raise RuntimeError(f"data type {tensor.data_type} has no NumPy dtype")
    dtype = DTYPES[tensor.data_type]
    data = [*getattr(tensor, _DATA_FIELDS.get(tensor.data_type, "int32_data"))]
    array = np.array(data, np.uint16).view(dtype) if dtype == np.float16 else np.array(data, dtype)
    return array.reshape([*tensor.dims])


def NCHW2NHWC(tensor: Array) -> Array:
    return np.moveaxis(tensor, 1, -1)


def NHWC2NCHW(tensor: Array) -> Array:
    return np.moveaxis(tensor, -1, 1)
