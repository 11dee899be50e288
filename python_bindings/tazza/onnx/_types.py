"""ONNX's types, as NumPy's dtypes and as what a model declares of its inputs and outputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

import tazza as tz

_SUPPORTED = """BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FLOAT16 BFLOAT16 FLOAT DOUBLE
    INT2 INT4 UINT2 UINT4 FLOAT4E2M1 FLOAT8E4M3FN FLOAT8E4M3FNUZ FLOAT8E5M2 FLOAT8E5M2FNUZ
    FLOAT8E8M0"""
_DTYPES: dict[int, np.dtype[Any]] = {
    code: onnx.helper.tensor_dtype_to_np_dtype(code)
    for code in map(TensorProto.DataType.Value, _SUPPORTED.split())
}
CODES = {dtype: code for code, dtype in _DTYPES.items()}


class LackError(Exception):
    """Names something valid that Tazza lacks. Loading gathers these into one message."""


def _name_code(code: int) -> str:
    is_named = code in TensorProto.DataType.values()
    return str(TensorProto.DataType.Name(code)).lower() if is_named else f"number {code}"


def find_dtype(code: int) -> np.dtype[Any]:
    if code not in _DTYPES:
        raise LackError(f"the element type {_name_code(code)}")
    return _DTYPES[code]


def read_name(name: str | bytes) -> str:
    # Protobuf hands over a string that is not UTF-8 as bytes.
    if isinstance(name, bytes):
        raise tz.InvalidValueError(f"the name {name[:80]!r} is not UTF-8")
    return name


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, as the model declares it. `shape` is None if even its rank is open."""

    name: str
    type: str
    shape: list[int | str | None] | None
    dtype: np.dtype[Any] | None

    @property
    def is_optional(self) -> bool:
        return self.type.startswith("optional")

    @property
    def is_sequence(self) -> bool:
        return "seq(" in self.type


def _read_size(size: onnx.TensorShapeProto.Dimension) -> int | str | None:
    if size.HasField("dim_value"):
        return size.dim_value if size.dim_value >= 0 else None
    return read_name(size.dim_param) or None


def read_declaration(value: onnx.ValueInfoProto) -> NodeArg:
    name, proto, spelling = read_name(value.name), value.type, "{}"
    if proto.HasField("optional_type"):
        proto, spelling = proto.optional_type.elem_type, "optional({})"
    if proto.HasField("sequence_type"):
        proto, spelling = proto.sequence_type.elem_type, spelling.format("seq({})")
    if (kind := proto.WhichOneof("value")) not in ("tensor_type", None):
        raise LackError(f"the type {spelling.format(str(kind).removesuffix('_type'))}")
    tensor = proto.tensor_type
    return NodeArg(
        name,
        spelling.format(f"tensor({_name_code(tensor.elem_type)})"),
        [*map(_read_size, tensor.shape.dim)] if tensor.HasField("shape") else None,
        find_dtype(tensor.elem_type) if tensor.elem_type else None,
    )
