"""Conversions between Python's values and Caffe2's messages and layouts."""

# ruff: noqa: N802

import numpy as np

from tazza.caffe2._arguments import make_argument
from tazza.caffe2._values import DATA_TYPES, DTYPES, Array
from tazza.caffe2.proto.caffe2_pb2 import TensorProto

# The other types are stored in int32_data.
_DATA_FIELDS = {
    TensorProto.FLOAT: "float_data",
    TensorProto.DOUBLE: "double_data",
    TensorProto.INT64: "int64_data",
    TensorProto.STRING: "string_data",
}


MakeArgument = make_argument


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
