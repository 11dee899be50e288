"""Compiles and runs nets.

A net is one module, so that its operators fuse. It is cut into several only where the host has to
step in: to change the device, to read sizes that were computed from data, to make strings, or to
keep aliases alike.
"""

import functools
from collections.abc import Hashable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

import tazza as tz
from tazza.caffe2._aliases import Blobs
from tazza.caffe2._errors import RefusalError, blame
from tazza.caffe2._instances import Instance, Read, instantiate
from tazza.caffe2._registry import check_dtypes
from tazza.caffe2._tracing import TracedBlobs, infer
from tazza.caffe2._values import Value, hide_strings, place, to_sizes
from tazza.caffe2.proto.caffe2_pb2 import NetDef
from tazza.extend import cached_property

_MAX_SHARED_FUNCTIONS = 512


class HostStep:
    """An operator whose outputs are host data."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._constant: list[Value] = []

    def run(self, blobs: MutableMapping[str, Value]) -> None:
        instance = self._instance
        try:
            outputs = self._constant or self._arrange(blobs)
        except tz.Error as error:
            raise blame(instance.label, error) from None
        except (MemoryError, ValueError) as error:
            # NumPy has no room for the shape.
            raise RefusalError(f"{instance.label}: {error}") from None
        if not instance.reads:
            self._constant = outputs
        blobs.update(zip(instance.outputs, outputs, strict=True))

    def _arrange(self, blobs: Mapping[str, Value]) -> list[Value]:
        instance = self._instance
        inputs = [
            to_sizes(blobs[blob]) if as_sizes else place(blobs[blob], "cpu")
            for blob, as_sizes in instance.reads
        ]
        outputs = instance.schema.apply(instance.kernel, inputs)
        return [place(output, instance.device) for output in outputs]


class AliasStep:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance

    def run(self, blobs: Blobs) -> None:
        (read,), (output,) = self._instance.reads, self._instance.outputs
        try:
            check_dtypes([blobs[read.blob]], self._instance.schema.dtypes)
        except tz.Error as error:
            raise blame(self._instance.label, error) from None
        blobs.share(output, read.blob)


class Module:
    """Consecutive operators that compile together. Every blob that they write is a result."""

    def __init__(self, device: str, optimize: bool) -> None:
        self.device = device
        self.optimize = optimize
        self.instances: list[Instance] = []
        # An ordered set.
        self.arguments: dict[Read, None] = {}
        # For each blob, the operator that writes it last, and as which of its outputs.
        self.results: dict[str, tuple[Instance, int]] = {}

    def touches(self, blob: str) -> bool:
        reads = Read(blob), Read(blob, as_sizes=True)
        return blob in self.results or any(read in self.arguments for read in reads)

    def can_append(self, instance: Instance) -> bool:
        for blob, as_sizes in instance.reads:
            if blob in self.results:
                writer, output = self.results[blob]
                is_known = not as_sizes or output in writer.kernel.size_outputs
                if writer.kernel.is_sized_by_data or not is_known:
                    return False
        return instance.device == self.device

    def append(self, instance: Instance) -> None:
        self.instances.append(instance)
        self.arguments.update({r: None for r in instance.reads if r.blob not in self.results})
        self.results.update({blob: (instance, i) for i, blob in enumerate(instance.outputs)})

    @cached_property
    def function(self) -> tz.Function[...]:
        """Modules that differ only in the names of their blobs share one function."""
        numbers: dict[str, int] = {}

        def number(blobs: Sequence[str]) -> Hashable:
            return tuple(numbers.setdefault(blob, len(numbers)) for blob in blobs)

        structure = tuple(
            (instance.key, number([read.blob for read in instance.reads]), number(instance.outputs))
            for instance in self.instances
        )
        return _share_function(_Structure((structure, self.device, self.optimize), self))

    def trace(
        self, arguments: Sequence[Value], streams: Sequence[Mapping[str, Any]]
    ) -> tuple[list[Value], list[int]]:
        """The results, and how many elements each seeded operator drew."""
        blobs = TracedBlobs(dict(zip(self.arguments, arguments, strict=True)))
        remaining_streams = iter(streams)
        draws = []
        for instance in self.instances:
            stream = next(remaining_streams) if instance.kernel.is_random else {}
            outputs = blobs.apply(instance, **stream)
            if stream:
                draws.append(outputs[0].size)
        return [blobs.read(Read(blob)) for blob in self.results], draws

    @cached_property
    def _random_instances(self) -> list[Instance]:
        return [instance for instance in self.instances if instance.kernel.is_random]

    def run(self, blobs: MutableMapping[str, Value]) -> None:
        streams = [
            {} if op.seed is None else {"seed": np.uint64(op.seed), "offset": np.uint64(op.offset)}
            for op in self._random_instances
        ]
        try:
            arguments = [
                to_sizes(blobs[blob]) if as_sizes else hide_strings(place(blobs[blob], self.device))
                for blob, as_sizes in self.arguments
            ]
            results, draws = self.function(arguments, streams)
        except tz.Error as error:
            raise self._explain(error, blobs) from None
        for blob, result in zip(self.results, results, strict=True):
            blobs[blob] = place(result, self.device)
        seeded = (instance for instance in self._random_instances if instance.seed is not None)
        for instance, count in zip(seeded, draws, strict=True):
            instance.offset += count

    def _explain(self, error: tz.Error, blobs: Mapping[str, Value]) -> tz.Error:
        """Compiled code does not know its operators, so they are traced again to find the one."""
        first, last = self.instances[0], self.instances[-1]
        if first is last:
            return blame(first.label, error)
        found = [] if isinstance(error, tz.InternalError) else infer(self.instances, blobs).errors
        return (
            found[0] if found else blame(f"an operator from {first.label} to {last.label}", error)
        )


@dataclass(frozen=True)
class _Structure:
    key: Hashable
    example: Module = field(compare=False)


@functools.lru_cache(_MAX_SHARED_FUNCTIONS)
def _share_function(structure: _Structure) -> tz.Function[...]:
    module = structure.example
    return tz.jit(module.trace, optimize=module.optimize, device=module.device)


Step: TypeAlias = Module | HostStep | AliasStep


class Plan:
    """The steps that run a net."""

    def __init__(self, net: NetDef, *, optimize: bool = True) -> None:
        self.instances = instantiate(net)
        self._optimize = optimize
        self._steps: dict[frozenset[str], list[Step]] = {}
        # The blobs that must exist beforehand, each with its first reader.
        self._inputs: dict[str, str] = {}
        self.outputs: dict[str, None] = {}
        for instance in self.instances:
            for blob, _ in instance.reads:
                if blob not in self.outputs:
                    self._inputs.setdefault(blob, instance.label)
            self.outputs.update(dict.fromkeys(instance.outputs))
        self._own_aliases = frozenset(
            blob
            for instance in self.instances
            if instance.kernel.is_alias
            for blob in (instance.reads[0].blob, *instance.outputs)
        )

    def get_steps(self, aliases: Iterable[str] = ()) -> list[Step]:
        """The steps for a workspace in which those blobs share memory with others."""
        shared = self._own_aliases.union(blob for blob in aliases if blob in self.outputs)
        if shared not in self._steps:
            self._steps[shared] = self._make_steps(shared)
        return self._steps[shared]

    def _make_steps(self, shared: frozenset[str]) -> list[Step]:
        steps: list[Step] = []
        module: Module | None = None
        for instance in self.instances:
            is_seen_elsewhere = not shared.isdisjoint(instance.outputs)
            if instance.kernel.is_alias:
                steps.append(AliasStep(instance))
            elif not instance.kernel.is_host_data:
                if module is None or not module.can_append(instance):
                    module = Module(instance.device, self._optimize)
                    steps.append(module)
                module.append(instance)
            elif module and not (
                instance.reads or is_seen_elsewhere or any(map(module.touches, instance.outputs))
            ):
                # A constant moves ahead of the module, and is one of its arguments.
                steps.insert(-1, HostStep(instance))
            else:
                module = None
                steps.append(HostStep(instance))
            if is_seen_elsewhere:
                module = None
        return steps

    def check_inputs(self, blobs: Mapping[str, Value]) -> None:
        for blob, reader in self._inputs.items():
            if blob not in blobs:
                raise RefusalError(f"{reader}: the input blob {blob!r} does not exist")

    def run(self, blobs: Blobs) -> None:
        """Writes the net's blobs only once all of it has run."""
        self.check_inputs(blobs)
        with blobs.draft() as draft:
            for step in self.get_steps(blobs.aliases.groups):
                step.run(draft)
