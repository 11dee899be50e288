"""Adds the operators of a net to the function that is being traced."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import tazza as tz
from tazza.caffe2._aliases import Aliases
from tazza.caffe2._errors import RefusalError, blame
from tazza.caffe2._instances import Instance, Read
from tazza.caffe2._values import (
    DType,
    Sizes,
    Strings,
    Value,
    hide_strings,
    is_tensor,
    to_sizes,
)


class TracedBlobs:
    """The value that each blob has so far."""

    def __init__(
        self,
        arguments: Mapping[Read, Value],
        constants: Mapping[str, Value] | None = None,
        aliases: Aliases | None = None,
    ) -> None:
        self._aliases = aliases.copy() if aliases else Aliases()
        self._traced = dict(arguments)
        # These are compiled in, once something reads them.
        self._constants = dict(constants or {})

    def __contains__(self, blob: str) -> bool:
        return Read(blob) in self._traced or blob in self._constants

    def read(self, read: Read) -> Value:
        if read not in self._traced:
            if read.blob not in self._constants:
                raise RefusalError(f"the values of {read.blob!r} must be known before it runs")
            constant = self._constants[read.blob]
            self._traced[read] = to_sizes(constant) if read.as_sizes else _embed(constant)
        return self._traced[read]

    def apply(self, instance: Instance, **options: Any) -> list[Value]:
        inputs = [*map(self.read, instance.reads)]
        outputs = instance.schema.apply(instance.kernel, inputs, **options)
        for blob, value in zip(instance.outputs, outputs, strict=True):
            self._store(blob, value, is_constant=instance.kernel.is_host_data)
            if instance.kernel.is_alias:
                self._aliases.join(blob, instance.reads[0].blob)
            else:
                self._update_aliases(blob)
        return outputs

    def feed(self, blob: str, value: Value) -> None:
        self._store(blob, value)
        self._update_aliases(blob)

    def remove(self, blob: str) -> None:
        self._forget(blob)
        self._aliases.leave(blob)

    def _store(self, blob: str, value: Value, *, is_constant: bool = False) -> None:
        self._forget(blob)
        if is_constant:
            self._constants[blob] = value
        elif isinstance(value, Sizes):
            self._traced[Read(blob, as_sizes=True)] = value
            self._traced[Read(blob)] = value.to_tensor()
        else:
            self._traced[Read(blob)] = value

    def _update_aliases(self, blob: str) -> None:
        if blob in self._aliases.groups:
            shared = self._aliases.follow(blob, self.read(Read(blob)), lambda x: self.read(Read(x)))
            for other, value in shared.items():
                self._store(other, value)

    def _forget(self, blob: str) -> None:
        self._constants.pop(blob, None)
        for as_sizes in (False, True):
            self._traced.pop(Read(blob, as_sizes), None)


def _embed(constant: Value) -> Value:
    """A traced value, so that arithmetic on it is the compiler's and not NumPy's."""
    value = hide_strings(constant)
    if isinstance(value, tuple) and not isinstance(value, Strings):
        return type(value)(*map(_embed, value))
    return tz.asarray(value) if is_tensor(value) else value


class Inference(NamedTuple):
    shapes: dict[str, list[int]]
    dtypes: dict[str, DType]
    # One for each operator that refuses its inputs.
    errors: list[tz.Error]


def infer(instances: Sequence[Instance], blobs: Mapping[str, Value]) -> Inference:
    """Traces the operators, and compiles nothing. A `Spec` may stand for any tensor."""
    inference = Inference({}, {}, [])
    reads = dict.fromkeys(read for instance in instances for read in instance.reads)
    arguments = {}
    for read in reads:
        if read.blob in blobs:
            value = blobs[read.blob]
            arguments[Read(read.blob)] = hide_strings(value)
            if read.as_sizes and not isinstance(value, tz.Spec):
                with contextlib.suppress(RefusalError):
                    arguments[read] = to_sizes(value)

    def walk(values: Sequence[Value]) -> None:
        traced = TracedBlobs(dict(zip(arguments, values, strict=True)))
        for instance in instances:
            try:
                traced.apply(instance)
            except tz.Error as error:
                inference.errors.append(blame(instance.label, error))
                for blob in instance.outputs:
                    traced.remove(blob)
        written = dict.fromkeys(blob for instance in instances for blob in instance.outputs)
        for blob, value in blobs.items():
            if blob not in written:
                _record(inference, blob, value)
        for blob in filter(traced.__contains__, written):
            _record(inference, blob, traced.read(Read(blob)))

    tz.jit(walk, dynamic=False).lower([_to_spec(value) for value in arguments.values()])
    return inference


def _to_spec(value: Value) -> Value:
    if isinstance(value, tuple) and not isinstance(value, Strings | Sizes):
        return type(value)(*map(_to_spec, value))
    return tz.Spec(value.shape, value.dtype) if is_tensor(value) else value


def _record(inference: Inference, blob: str, value: Value) -> None:
    if is_tensor(value) or isinstance(value, Strings):
        inference.dtypes[blob] = np.dtype(value.dtype)
        # A size that depends on data has no value yet.
        with contextlib.suppress(tz.TraceError):
            inference.shapes[blob] = [*map(int, value.shape)]
