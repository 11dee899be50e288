"""Python values as MLIR attributes."""

import struct
from collections.abc import Mapping
from typing import TypeAlias

from tazza._base.dtypes import DType, to_mlir
from tazza._base.errors import InvalidValueError
from tazza._ir.sizes import INT64_MAX, INT64_MIN, Shape


class Verbatim:
    """An attribute that is already in MLIR's syntax."""

    def __init__(self, text: str) -> None:
        self.text = text


# None and False leave the attribute out, and True is a unit attribute. A tuple is an array of i64,
# in which a symbolic size is marked as dynamic.
Attribute: TypeAlias = Verbatim | bool | int | float | str | DType | Shape | None


def enum(name: str, case: str) -> Verbatim:
    return Verbatim(f"#tazza.{name}<{case}>")


def boolean(value: bool) -> Verbatim:
    return Verbatim("true" if value else "false")


def integer_list(*values: int) -> Verbatim:
    return Verbatim(f"[{', '.join(map(_format_integer, values))}]")


def segment_sizes(*counts: int) -> Verbatim:
    return Verbatim(f"array<i32: {', '.join(map(str, counts))}>")


def format_dictionary(attributes: Mapping[str, Attribute]) -> str:
    """Empty if there are none, which spares the builder its parser."""
    if not attributes:
        return ""
    entries = (
        name if value is True else f"{name} = {_format(value)}"
        for name, value in attributes.items()
        if value is not None and value is not False
    )
    return f"{{{', '.join(entries)}}}"


def _format(value: Verbatim | int | float | str | DType | Shape) -> str:
    if isinstance(value, Verbatim):
        return value.text
    if isinstance(value, int):
        return f"{_format_integer(value)} : i64"
    if isinstance(value, float):
        return f"0x{struct.pack('>d', value).hex()} : f64"
    if isinstance(value, str):
        escaped = "".join(f"\\{byte:02x}" for byte in value.encode(errors="replace"))
        return f'"{escaped}"'
    if isinstance(value, tuple):
        entries = [_format_integer(v) if isinstance(v, int) else str(INT64_MIN) for v in value]
        return f"array<i64: {', '.join(entries)}>" if entries else "array<i64>"
    return to_mlir(value)


def _format_integer(value: int) -> str:
    # The least int64 marks a dynamic size.
    if abs(value) > INT64_MAX:
        raise InvalidValueError(f"{value} does not fit in 64 bits")
    return f"{value:d}"
