"""The steps that built a program, from which it can be built again as part of another.

Running the function again would not do, since its globals and closures may have changed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tazza import _native
from tazza._base import dtypes
from tazza._interop.frozen import is_constant

# A dtype's code and the sizes, which may be DYNAMIC.
TensorType: TypeAlias = tuple[int, Sequence[int]]
_Location: TypeAlias = tuple[bytes, int]


class Sources(NamedTuple):
    """The arguments that a value comes from, each as the bit of its position."""

    # Those whose data it reads.
    data: int = 0
    # Those with respect to which it has a derivative.
    derivative: int = 0


class _Step(NamedTuple):
    location: _Location | None
    # An op's name and attributes, or the data of a constant.
    content: tuple[str, str] | np.ndarray[Any, Any]
    operands: Sequence[int]
    results: Sequence[int]


class Tape:
    """Tensors and sizes are named by the handles that they had in the first builder."""

    def __init__(self) -> None:
        self.arguments: dict[int, TensorType] = {}
        self.sources: dict[int, Sources] = {}
        # Those of the tensors that can have derivatives.
        self.ranks: dict[int, int] = {}
        self.steps: list[_Step] = []

    def replay(
        self, builder: _native.Builder | Recorder, arguments: Sequence[int]
    ) -> dict[int, int]:
        """Returns the new handle for each old one. What needs further arguments is left out."""
        handles = dict(zip(self.arguments, arguments, strict=False))
        for location, content, operands, results in self.steps:
            if not all(operand in handles for operand in operands):
                continue
            if location:
                builder.locate(*location)
            if isinstance(content, tuple):
                built = builder.add_op(content[0], [handles[x] for x in operands], content[1])
            else:
                built = [builder.add_constant(content)]
            handles.update(zip(results, built, strict=True))
        return handles


class Recorder:
    """A builder that writes what it is told on a tape."""

    def __init__(self, function_name: str, tape: Tape) -> None:
        self._builder = _native.Builder(function_name)
        self._tape = tape
        self._location: _Location | None = None
        self.get_type = self._builder.get_type
        self.finish = self._builder.finish

    def locate(self, file: bytes, line: int) -> None:
        self._builder.locate(file, line)
        self._location = file, line

    def add_argument(self, dtype: int, sizes: Sequence[int]) -> int:
        handle = self._builder.add_argument(dtype, sizes)
        bit = 1 << len(self._tape.arguments)
        self._tape.arguments[handle] = dtype, sizes
        self._add_tensor(handle, Sources(bit, bit))
        return handle

    def add_constant(self, array: np.ndarray[Any, Any]) -> int:
        handle = self._builder.add_constant(array)
        kept = array if is_constant(array) else array.copy()
        self._tape.steps.append(_Step(self._location, kept, (), [handle]))
        self._tape.sources[handle] = Sources()
        return handle

    def add_op(self, name: str, operands: Sequence[int], attributes: str) -> list[int]:
        results = self._builder.add_op(name, operands, attributes)
        self._tape.steps.append(_Step(self._location, (name, attributes), operands, results))
        data = derivative = 0
        for operand in () if name == "tensor.dim" else operands:
            data |= self._tape.sources[operand].data
            derivative |= self._tape.sources[operand].derivative
        is_size = name == "tazza.to_size" or not name.startswith("tazza.")
        for result in results:
            if is_size or name == "tazza.stop_gradient":
                self._tape.sources[result] = Sources(data)
            else:
                self._add_tensor(result, Sources(data, derivative))
        return results

    def _add_tensor(self, handle: int, sources: Sources) -> None:
        code, sizes = self.get_type(handle)
        is_float = dtypes.is_float(dtypes.from_code(code))
        self._tape.ranks[handle] = len(sizes)
        self._tape.sources[handle] = sources if is_float else Sources(sources.data)
