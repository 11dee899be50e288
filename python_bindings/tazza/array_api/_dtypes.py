"""The standard's functions of dtypes, and what the namespace tells of itself."""

from __future__ import annotations

from typing import Any

import numpy as np

from tazza import _native
from tazza._base.dtypes import FLOAT64, INT64, DType, as_dtype
from tazza._base.errors import InvalidValueError
from tazza._base.lazy import delaying_forks
from tazza._interop import arrays, devices

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}
_STANDARD_DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64"


def _get_dtype(x: Any) -> DType:
    """That of an array, or `x` itself."""
    if isinstance(x, np.ndarray | np.generic):
        return x.dtype
    return arrays.describe(x).dtype if arrays.is_foreign(x) else np.dtype(x)


def can_cast(from_: Any, to: DType, /) -> bool:
    return np.can_cast(_get_dtype(from_), to)


def finfo(type: Any, /) -> Any:
    dtype = _get_dtype(type)
    if dtype.name != "bfloat16":
        return np.finfo(dtype)
    with delaying_forks:
        import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def iinfo(type: Any, /) -> Any:
    return np.iinfo(_get_dtype(type))


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> bool:
    own = np.dtype(dtype)
    if isinstance(kind, tuple):
        return any(isdtype(own, one) for one in kind)
    if not isinstance(kind, str):
        return own == kind
    if kind not in _KINDS:
        raise InvalidValueError(f"the kinds of dtype are {', '.join(_KINDS)}, not {kind!r}")
    return ("f" if own.name == "bfloat16" else own.kind) in _KINDS[kind]


def result_type(*arrays_and_dtypes: Any) -> DType:
    return np.result_type(*map(arrays.stand_in, arrays_and_dtypes))


class Info:
    def capabilities(self) -> dict[str, Any]:
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": _native.MAX_RANK,
        }

    def default_device(self) -> str:
        return devices.get_traced_device()

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        """Complex numbers have their usual dtype, though no array can hold them."""
        return {
            "real floating": FLOAT64,
            "complex floating": np.dtype(np.complex128),
            "integral": INT64,
            "indexing": INT64,
        }

    def devices(self) -> list[str]:
        return devices.devices()

    def dtypes(
        self, *, device: str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        known = {name: as_dtype(name) for name in _STANDARD_DTYPES.split()}
        return {name: x for name, x in known.items() if kind is None or isdtype(x, kind)}


def __array_namespace_info__() -> Info:  # noqa: N807
    return Info()
