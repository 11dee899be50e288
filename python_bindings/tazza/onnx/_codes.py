"""The types that the compiler lacks, as formulas on their codes: the bits of each, in a uint8."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np

import tazza as tz

RoundMode: TypeAlias = Literal["up", "down", "nearest"]


class _Float(NamedTuple):
    bits: int
    fraction_bits: int
    bias: int
    # Codes, without a sign. Where NaN's is the sign bit, there is no negative zero.
    greatest: int
    overflow: int
    nan: int

    @property
    def sign(self) -> int:
        return 1 << (self.bits - 1)


_FLOATS = {
    np.dtype(ml_dtypes.float8_e4m3fn): _Float(8, 3, 7, 0x7E, 0x7F, 0x7F),
    np.dtype(ml_dtypes.float8_e4m3fnuz): _Float(8, 3, 8, 0x7F, 0x80, 0x80),
    np.dtype(ml_dtypes.float8_e5m2): _Float(8, 2, 15, 0x7B, 0x7C, 0x7E),
    np.dtype(ml_dtypes.float8_e5m2fnuz): _Float(8, 2, 16, 0x7F, 0x80, 0x80),
    np.dtype(ml_dtypes.float4_e2m1fn): _Float(4, 1, 1, 7, 7, 0),
}
_POWER_OF_TWO = np.dtype(ml_dtypes.float8_e8m0fnu)
# The least and the greatest value of each.
INTEGERS = {
    np.dtype(ml_dtypes.int4): (-8, 7),
    np.dtype(ml_dtypes.uint4): (0, 15),
    np.dtype(ml_dtypes.int2): (-2, 1),
    np.dtype(ml_dtypes.uint2): (0, 3),
}
BITS: dict[np.dtype[Any], int] = {
    _POWER_OF_TWO: 8,
    **{dtype: form.bits for dtype, form in _FLOATS.items()},
    **{dtype: (high - low).bit_length() for dtype, (low, high) in INTEGERS.items()},
}


def unpack(packed: Any, bits: int, *, low_first: bool = True) -> Any:
    """Gives each field of so many bits a byte, along the last axis."""
    if bits == 8:
        return packed
    lower = [(packed >> i if i else packed) & (2**bits - 1) for i in range(0, 8 - bits, bits)]
    fields = [*lower, packed >> (8 - bits)]
    stacked = np.stack(fields if low_first else fields[::-1], -1)
    return stacked.reshape(*packed.shape[:-1], packed.shape[-1] * len(fields))


def pack(codes: Any, bits: int) -> Any:
    """Undoes `unpack`."""
    count = 8 // bits
    fields = codes.reshape(*codes.shape[:-1], codes.shape[-1] // count, count)
    return (fields << (bits * tz.arange(count)).astype(np.uint8)).sum(-1, dtype=np.uint8)


def _decode_float(codes: Any, form: _Float) -> Any:
    wide = codes.astype(np.int32)
    magnitude = wide & (form.sign - 1)
    normal = ((magnitude << (23 - form.fraction_bits)) + ((127 - form.bias) << 23)).view(np.float32)
    denormal = magnitude.astype(np.float32) * 2.0 ** (1 - form.bias - form.fraction_bits)
    y = np.where(magnitude < 1 << form.fraction_bits, denormal, normal)
    if form.nan == form.sign:
        y = np.where(wide == form.nan, np.nan, y)
    elif form.nan:
        y = np.where(magnitude > form.greatest, np.nan, y)
        if form.overflow != form.nan:
            y = np.where(magnitude == form.overflow, np.inf, y)
    return np.where(wide >= form.sign, -y, y)


def _encode_float(x: Any, form: _Float, saturate: bool) -> Any:
    # float32 has every integer that does not overflow, but would round a float64 twice.
    x, integer = (x, np.int64) if x.dtype == np.float64 else (x.astype(np.float32), np.int32)
    wide, magnitude = np.finfo(x.dtype), abs(x)
    bits, dropped = magnitude.view(integer), int(wide.nmant) - form.fraction_bits
    rounded = (bits + (2 ** (dropped - 1) - 1) + ((bits >> dropped) & 1)) >> dropped
    normal = rounded - ((int(wide.maxexp) - 1 - form.bias) << form.fraction_bits)
    denormal = np.rint(magnitude * 2.0 ** (form.bias - 1 + form.fraction_bits)).astype(integer)
    codes = np.where(magnitude < 2.0 ** (1 - form.bias), denormal, normal)
    codes = np.minimum(codes, form.greatest if saturate else form.overflow)
    codes = np.where(np.isnan(x), form.nan, codes)
    is_negative = np.signbit(x) & (codes != 0) if form.nan == form.sign else np.signbit(x)
    return np.where(is_negative, codes | form.sign, codes).astype(np.uint8)


def _decode_power(codes: Any) -> Any:
    normal = (codes.astype(np.int32) << 23).view(np.float32)
    return np.where(codes == 0, 2.0**-127, np.where(codes == 0xFF, np.nan, normal))


def _encode_power(x: Any, saturate: bool, round_mode: RoundMode) -> Any:
    # In float32, the least power is a denormal.
    magnitude = abs(x.astype(np.float64))
    inside = np.clip(magnitude, 2.0**-127, 2.0**127)
    carry = {"up": 2**52 - 1, "nearest": 2**51, "down": 0}[round_mode]
    codes = ((inside.view(np.int64) + carry) >> 52) - (1023 - 127)
    return np.where(np.isnan(inside) if saturate else inside != magnitude, 0xFF, codes)


def decode(codes: Any, dtype: np.dtype[Any]) -> Any:
    """The exact values, as float32, int8 or uint8."""
    if dtype in INTEGERS:
        spare = 8 - BITS[dtype]
        return (codes << spare).view(np.int8) >> spare if INTEGERS[dtype][0] else codes
    return _decode_power(codes) if dtype == _POWER_OF_TWO else _decode_float(codes, _FLOATS[dtype])


def encode(x: Any, dtype: np.dtype[Any], saturate: bool, round_mode: RoundMode) -> Any:
    """As `Cast` does. Integers wrap, and floats with a fraction round to the nearest even."""
    if dtype in INTEGERS:
        whole = x if x.dtype.kind in "biu" else x.astype(np.int32)
        return whole.astype(np.uint8) & (2 ** BITS[dtype] - 1)
    if dtype == _POWER_OF_TWO:
        return _encode_power(x, saturate, round_mode).astype(np.uint8)
    return _encode_float(x, _FLOATS[dtype], saturate)
