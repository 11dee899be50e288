"""The element types, as NumPy dtypes and as the library names them."""

import functools
import importlib
from typing import Any, TypeAlias

import numpy as np

from tazza import _native
from tazza._base.errors import DTypeError
from tazza._base.lazy import delaying_forks

DType: TypeAlias = np.dtype[Any]
DTypeLike: TypeAlias = str | type | DType

BOOL: DType = np.dtype(np.bool)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
UINT64: DType = np.dtype(np.uint64)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)

# In the order of tazza_dtype.
_MLIR_NAMES = {
    "bool": "i1",
    "int8": "i8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
    "uint8": "ui8",
    "uint16": "ui16",
    "uint32": "ui32",
    "uint64": "ui64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
}
_NAMES = tuple(_MLIR_NAMES)


def _load_bfloat16() -> DType:
    try:
        with delaying_forks:
            ml_dtypes = importlib.import_module("ml_dtypes")
    except ImportError:
        raise DTypeError("bfloat16 arrays need ml_dtypes: pip install ml_dtypes") from None
    dtype: DType = np.dtype(ml_dtypes.bfloat16)
    return dtype


@functools.lru_cache
def _get_name(dtype: DType) -> str:
    # NumPy works a name out anew each time, which would be a fifth of the cost of tracing.
    return dtype.name


def as_dtype(like: DTypeLike) -> DType:
    """The supported dtype, in native byte order, that `like` names."""
    if isinstance(like, str) and like == "bfloat16":
        return _load_bfloat16()
    # NumPy reads None as float64, which is not every op's default.
    if like is None:
        raise DTypeError("None is not a dtype; leave the argument out for the default")
    try:
        dtype: DType = np.dtype(like)
    except (TypeError, ValueError):
        raise DTypeError(f"{like!r} is not a dtype") from None
    if dtype.kind == "c":
        raise DTypeError(
            f"the dtype {dtype} is not supported: Tazza has no complex numbers. Keep the real and "
            "imaginary parts as two arrays"
        )
    if _get_name(dtype) not in _MLIR_NAMES:
        raise DTypeError(f"the dtype {dtype} is not supported; use one of {', '.join(_NAMES)}")
    return dtype if dtype.isnative else dtype.newbyteorder("=")


@_native.hook
@functools.cache
def from_code(code: int) -> DType:
    return as_dtype(_NAMES[code])


def to_code(dtype: DType) -> int:
    return _NAMES.index(_get_name(dtype))


def to_mlir(dtype: DType) -> str:
    return _MLIR_NAMES[_get_name(dtype)]


def is_integer(dtype: DType) -> bool:
    return dtype.kind in "iu"


def is_float(dtype: DType) -> bool:
    # bfloat16 has a kind of its own.
    return dtype.kind not in "biu"


def integer_range(dtype: DType) -> tuple[int, int]:
    """The least and the greatest value."""
    limits = np.iinfo(dtype)
    return limits.min, limits.max
