"""Reads an operator's arguments by Caffe2's strict rules."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from tazza.caffe2._errors import RefusalError
from tazza.caffe2._values import DTYPES, DType
from tazza.caffe2.proto.caffe2_pb2 import Argument, OperatorDef, TensorProto

_FIELD_KINDS = {"f": "a float", "i": "an int", "s": "a string"}


@dataclass(frozen=True)
class Definition:
    """An operator without the names of its blobs, which is all that its kernel may depend on."""

    type: str
    engine: str
    input_count: int
    output_count: int
    # The pairs of an input and an output that are one blob.
    in_place: frozenset[tuple[int, int]]
    arguments: Mapping[str, Argument]

    @classmethod
    def of(cls, op: OperatorDef) -> Self:
        arguments: dict[str, Argument] = {}
        for argument in op.arg:
            if argument.name in arguments and arguments[argument.name] != argument:
                raise RefusalError(f"argument {argument.name!r} has two different values")
            # A copy sees no later edits, and does not keep a whole net in memory.
            arguments[argument.name] = copy.deepcopy(argument)
        in_place = frozenset(
            (i, j)
            for j, output in enumerate(op.output)
            for i, source in enumerate(op.input)
            if source == output
        )
        return cls(op.type, op.engine, len(op.input), len(op.output), in_place, arguments)

    def has(self, name: str, field: Literal["f", "i", "s"] | None = None) -> bool:
        """Whether the argument is given; with a field, whether it is a scalar of that kind."""
        return name in self.arguments and (not field or self.arguments[name].HasField(field))

    def get_float(self, name: str, default: float | None = None) -> float:
        return float(np.float32(self._get_scalar(name, "f", default)))

    def get_int(self, name: str, default: int | None = None, dtype: DType | str = "int32") -> int:
        number: int = self._get_scalar(name, "i", default)
        _check_range(name, [number], np.dtype(dtype))
        return number

    def get_flag(self, name: str, default: bool = False) -> bool:
        return bool(self.get_int(name, default, "bool"))

    def get_bytes(self, name: str, default: bytes | None = None) -> bytes:
        return bytes(self._get_scalar(name, "s", default))

    def get_text(self, name: str, default: str = "") -> str:
        return self.get_bytes(name, default.encode()).decode(errors="replace")

    def get_list(self, name: str, field: Literal["floats", "ints", "strings"]) -> Sequence[Any]:
        """As in Caffe2, a list of another kind reads as empty."""
        return getattr(self.arguments[name], field) if self.has(name) else ()

    def get_ints(self, name: str, dtype: DType | str = "int32") -> tuple[int, ...]:
        numbers = tuple(self.get_list(name, "ints"))
        _check_range(name, numbers, np.dtype(dtype))
        return numbers

    def get_order(self) -> Literal["NCHW", "NHWC"]:
        order = self.get_text("order", "NCHW")
        if order not in ("NCHW", "nchw", "NHWC", "nhwc"):
            raise RefusalError(f"order must be 'NCHW' or 'NHWC', not {order!r}")
        return "NCHW" if order.upper() == "NCHW" else "NHWC"

    def get_dtype(self, name: str, default: str | None = None) -> DType:
        """A data type that is given by its number or its name."""
        if default and not self.has(name):
            return np.dtype(default)
        label = self.get_text(name).upper() if self.has(name, "s") else self.get_int(name)
        number = dict(TensorProto.DataType.items()).get(label, label)
        if number not in DTYPES:
            raise RefusalError(f"argument {name!r} is {label!r}, which is not a data type")
        return DTYPES[number]

    def _get_scalar(self, name: str, field: Literal["f", "i", "s"], default: object) -> Any:
        if self.has(name, field):
            return getattr(self.arguments[name], field)
        if self.has(name) or default is None:
            raise RefusalError(f"argument {name!r} must be given as {_FIELD_KINDS[field]}")
        return default


def _check_range(name: str, numbers: Sequence[int], dtype: DType) -> None:
    # Any int is a bool.
    limits = np.iinfo(np.int64 if dtype.kind == "b" else dtype)
    for number in min(numbers, default=0), max(numbers, default=0):
        if not limits.min <= number <= limits.max:
            raise RefusalError(f"argument {name!r} has {number}, which does not fit {dtype}")
