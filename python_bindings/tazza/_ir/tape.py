"""The steps that built a program, from which it can be built again as part of another.

Running the function again would not do, since its globals and closures may have changed.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tazza import _native
from tazza._base import dtypes
from tazza._interop.frozen import is_constant

# A dtype's code and the sizes, which may be DYNAMIC.
TensorType: TypeAlias = tuple[int, Sequence[int]]
_Location: TypeAlias = tuple[bytes, int]
_Builder: TypeAlias = "_native.Builder | Recorder"


class Sources(NamedTuple):
    """The arguments that a value comes from, each as the bit of its position."""

    # Those whose data it reads.
    data: int = 0
    # Those with respect to which it has a derivative.
    derivative: int = 0


class _Region(NamedTuple):
    # None stands for a size.
    parameters: Sequence[TensorType | None]
    arguments: Sequence[int]
    steps: list[_Step]
    yielded: list[int]

    def find_captures(self) -> set[int]:
        """What it reads from outside."""
        used = {x for step in self.steps for x in step.inputs}.union(self.yielded)
        return used.difference(self.arguments, *(step.results for step in self.steps))

    def replay(self, builder: _Builder, handles: dict[int, int]) -> int:
        region, arguments = builder.open_region(self.parameters)
        handles.update(zip(self.arguments, arguments, strict=True))
        _replay(self.steps, builder, handles)
        builder.close_region([handles[x] for x in self.yielded])
        return region


class _Op(NamedTuple):
    name: str
    attributes: str
    regions: Sequence[_Region]


class _Call(NamedTuple):
    text: bytes
    name: bytes
    function: str


class _Step(NamedTuple):
    location: _Location | None
    # An array is the data of a constant.
    content: _Op | _Call | np.ndarray[Any, Any]
    operands: Sequence[int]
    results: Sequence[int]
    # The operands, and what the regions capture.
    inputs: Iterable[int]


class Tape:
    """Tensors and sizes are named by the handles that they had in the first builder."""

    def __init__(self) -> None:
        self.arguments: dict[int, TensorType] = {}
        self.sources: dict[int, Sources] = {}
        # Those of the tensors that can have derivatives.
        self.ranks: dict[int, int] = {}
        self.steps: list[_Step] = []

    def silence(self) -> Tape:
        """The same without its prints, for a program that repeats what another has computed."""
        silent = copy.copy(self)
        silent.steps = _drop_prints(self.steps)
        return silent

    def replay(self, builder: _Builder, arguments: Sequence[int]) -> dict[int, int]:
        """Returns the new handle for each old one. What needs further arguments is left out."""
        handles = dict(zip(self.arguments, arguments, strict=False))
        _replay(self.steps, builder, handles)
        return handles


def _drop_prints(steps: Iterable[_Step]) -> list[_Step]:
    """Those of custom rules stay, since only a derivative runs them."""
    kept = []
    for step in steps:
        op = step.content
        if not isinstance(op, _Op) or op.name.startswith("tazza.custom_"):
            kept.append(step)
        elif op.name != "tazza.print":
            regions = [region._replace(steps=_drop_prints(region.steps)) for region in op.regions]
            kept.append(step._replace(content=op._replace(regions=regions)))
    return kept


def _replay(steps: Iterable[_Step], builder: _Builder, handles: dict[int, int]) -> None:
    for location, content, operands, results, inputs in steps:
        if not all(x in handles for x in inputs):
            continue
        new = [handles[x] for x in operands]
        regions = [x.replay(builder, handles) for x in getattr(content, "regions", ())]
        if location:
            builder.locate(*location)
        if isinstance(content, _Op):
            built = builder.add_op(content.name, new, content.attributes, regions)
        elif isinstance(content, _Call):
            built = builder.add_call(*content, new)
        else:
            built = [builder.add_constant(content)]
        handles.update(zip(results, built, strict=True))


class Recorder:
    """A builder that writes what it is told on a tape."""

    def __init__(self, function_name: str, tape: Tape) -> None:
        self._builder = _native.Builder(function_name)
        self._tape = tape
        self._location: _Location | None = None
        # The innermost comes last.
        self._open: dict[int, _Region] = {}
        self._closed: dict[int, _Region] = {}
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
        self._add_step(array if is_constant(array) else array.copy(), (), [handle], ())
        self._tape.sources[handle] = Sources()
        return handle

    def add_op(
        self, name: str, operands: Sequence[int], attributes: str, regions: Sequence[int] = ()
    ) -> list[int]:
        results = self._builder.add_op(name, operands, attributes, regions)
        bodies = [self._closed.pop(region) for region in regions]
        captures = [x for body in bodies for x in body.find_captures()]
        self._add_step(_Op(name, attributes, bodies), operands, results, [*operands, *captures])
        # A region's arguments come from the operands, and each result may come from any yield.
        read = [*operands, *(x for body in bodies for x in body.yielded)]
        sources = Sources() if name == "tensor.dim" else self._join_sources(read)
        is_size = name == "tazza.to_size" or not name.startswith("tazza.")
        for result in results:
            if is_size or name == "tazza.stop_gradient":
                self._tape.sources[result] = Sources(sources.data)
            else:
                self._add_tensor(result, sources)
        return results

    def add_call(
        self, text: bytes, name: bytes, function: str, operands: Sequence[int]
    ) -> list[int]:
        results = self._builder.add_call(text, name, function, operands)
        self._add_step(_Call(text, name, function), operands, results, operands)
        for result in results:
            self._add_tensor(result, self._join_sources(operands))
        return results

    def open_region(self, parameters: Sequence[TensorType | None]) -> tuple[int, list[int]]:
        region, arguments = self._builder.open_region(parameters)
        self._open[region] = _Region(parameters, arguments, [], [])
        self._tape.sources.update(dict.fromkeys(arguments, Sources()))
        return region, arguments

    def close_region(self, yielded: Sequence[int]) -> None:
        self._builder.close_region(yielded)
        region, body = self._open.popitem()
        body.yielded.extend(yielded)
        self._closed[region] = body

    def drop_region(self, region: int) -> None:
        self._builder.drop_region(region)
        self._closed.pop(region, None)
        while region in self._open:
            self._open.popitem()

    def _add_step(
        self,
        content: _Op | _Call | np.ndarray[Any, Any],
        operands: Sequence[int],
        results: Sequence[int],
        inputs: Iterable[int],
    ) -> None:
        steps = next(reversed(self._open.values()), self._tape).steps
        steps.append(_Step(self._location, content, operands, results, inputs))

    def _join_sources(self, handles: Iterable[int]) -> Sources:
        data = derivative = 0
        for handle in handles:
            data |= self._tape.sources[handle].data
            derivative |= self._tape.sources[handle].derivative
        return Sources(data, derivative)

    def _add_tensor(self, handle: int, sources: Sources) -> None:
        code, sizes = self.get_type(handle)
        is_float = dtypes.is_float(dtypes.from_code(code))
        self._tape.ranks[handle] = len(sizes)
        self._tape.sources[handle] = sources if is_float else Sources(sources.data)
