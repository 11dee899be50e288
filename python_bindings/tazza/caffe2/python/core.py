"""Builds operators and nets. Nothing here checks an operator, or runs one."""

# ruff: noqa: N802

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from tazza.caffe2._errors import RefusalError
from tazza.caffe2._gradients import BackwardPass
from tazza.caffe2._registry import SCHEMAS
from tazza.caffe2._workspace import as_name
from tazza.caffe2.proto import caffe2_pb2
from tazza.caffe2.proto.caffe2_pb2 import NetDef, OperatorDef, TensorProto
from tazza.caffe2.python import scope, utils
from tazza.caffe2.python.scope import DeviceScope as DeviceScope
from tazza.caffe2.python.scope import NameScope as NameScope
from tazza.caffe2.python.workspace import GlobalInit as GlobalInit

DataType: Any = type("DataType", (), dict(TensorProto.DataType.items()))

_GIVEN_FILLS = {
    "int32": "GivenTensorIntFill",
    "int64": "GivenTensorInt64Fill",
    "bool": "GivenTensorBoolFill",
}


def IsOperator(op_type: str) -> bool:
    return (op_type, "") in SCHEMAS


def IsOperatorWithEngine(op_type: str, engine: str) -> bool:
    return (op_type, engine) in SCHEMAS


def IsGPUDeviceType(device_type: int) -> bool:
    return device_type in (caffe2_pb2.CUDA, caffe2_pb2.HIP)


def DeviceOption(
    device_type: int,
    device_id: int = 0,
    random_seed: int | None = None,
    node_name: str | None = None,
    numa_node_id: int | None = None,
    extra_info: Sequence[str] | None = None,
) -> caffe2_pb2.DeviceOption:
    return caffe2_pb2.DeviceOption(
        device_type=device_type,
        device_id=device_id,
        random_seed=random_seed,
        node_name=node_name,
        numa_node_id=numa_node_id,
        extra_info=extra_info,
    )


class BlobReference:
    """A blob's full name. `blob.Relu(...)` adds an operator on it to the net that it came from."""

    def __init__(self, name: object, net: Net | None = None) -> None:
        self._name = as_name(name)
        self._net = net

    def Net(self) -> Net | None:
        return self._net

    def GetNameScope(self) -> str:
        return self._name.removesuffix(self.GetUnscopedName())

    def GetUnscopedName(self) -> str:
        return self._name.rpartition("/")[2]

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f'BlobReference("{self._name}")'

    def __hash__(self) -> int:
        return hash(self._name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BlobReference | str | bytes) and self._name == as_name(other)

    def __add__(self, suffix: str) -> BlobReference:
        return BlobReference(self._name + suffix, self._net)

    def __radd__(self, prefix: str) -> BlobReference:
        return BlobReference(prefix + self._name, self._net)

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        if not IsOperator(op_type) or self._net is None:
            raise AttributeError(
                f"{op_type} is not an operator, or this blob has no net to add it to"
            )
        add = getattr(self._net, op_type)
        return lambda inputs=(), *args, **kwargs: add([self, *_as_blobs(inputs)], *args, **kwargs)


def ScopedName(name: str) -> str:
    return scope.CurrentNameScope() + name


def ScopedBlobReference(name: object, net: Net | None = None) -> BlobReference:
    return BlobReference(ScopedName(as_name(name)), net)


def _as_blobs(blobs: object, net: Net | None = None) -> list[BlobReference]:
    """Strings get the prefix of the name scope. References have theirs already."""
    listed = blobs if isinstance(blobs, list | tuple) else [blobs]
    for blob in listed:
        if not isinstance(blob, BlobReference | str | bytes):
            raise TypeError(
                f"a blob is given by its name or reference, not as {type(blob).__name__}"
            )
    return [b if isinstance(b, BlobReference) else ScopedBlobReference(b, net) for b in listed]


def _one_or_all(blobs: Sequence[BlobReference]) -> Any:
    return tuple(blobs) if len(blobs) > 1 else next(iter(blobs), None)


def CreateOperator(
    operator_type: str,
    inputs: object,
    outputs: object,
    name: str = "",
    control_input: object = None,
    device_option: caffe2_pb2.DeviceOption | None = None,
    arg: Iterable[caffe2_pb2.Argument] | None = None,
    engine: str | None = None,
    debug_info: str | None = None,
    **kwargs: Any,
) -> OperatorDef:
    """An operator whose arguments are `arg` and the keywords, but for `random_seed`."""
    op = OperatorDef(
        type=operator_type,
        name=name,
        input=[*map(str, _as_blobs(inputs))],
        output=[*map(str, _as_blobs(outputs))],
        control_input=[*map(str, _as_blobs(control_input or []))],
        device_option=scope.CurrentDeviceScope() if device_option is None else device_option,
        arg=arg,
        engine=engine,
        debug_info=debug_info,
    )
    if (seed := kwargs.pop("random_seed", None)) is not None:
        op.device_option.random_seed = seed
    op.arg.extend(utils.MakeArgument(key, v) for key, v in kwargs.items() if v is not None)
    return op


def _as_seeds(ys: Iterable[object] | Mapping[Any, object]) -> dict[str, str | None]:
    if isinstance(ys, BlobReference | str | bytes):
        raise TypeError("pass a list of blobs, or a dict from blobs to their gradients")
    seeds = ys if isinstance(ys, Mapping) else dict.fromkeys(ys)
    return {as_name(y): None if seed is None else as_name(seed) for y, seed in seeds.items()}


def _as_references(
    names: Mapping[str, str], net: Net | None = None
) -> dict[BlobReference, BlobReference]:
    return {BlobReference(a, net): BlobReference(b, net) for a, b in names.items()}


class GradientRegistry:
    """Gives gradient operators without changing a net, and so only where none need be inserted."""

    @staticmethod
    def GetBackwardPass(
        operators: Iterable[OperatorDef], ys: Iterable[object] | Mapping[Any, object]
    ) -> tuple[list[OperatorDef], dict[BlobReference, BlobReference]]:
        backward = BackwardPass([*operators], _as_seeds(ys))
        if lost := [blob for copies in backward.copies.values() for blob in copies]:
            raise RefusalError(
                f"the gradient needs {lost[0]!r}, which is overwritten; use AddGradientOperators"
            )
        return backward.ops, _as_references(backward.gradients)

    @classmethod
    def GetGradientForOp(
        cls, op: OperatorDef, g_output: Sequence[object]
    ) -> tuple[list[OperatorDef], list[BlobReference | None]]:
        seeds = {y: seed for y, seed in zip(op.output, g_output, strict=True) if seed is not None}
        ops, gradients = cls.GetBackwardPass([op], seeds)
        return ops, [gradients.get(blob) for blob in op.input]


class Net:
    """A list of operators. `net.Relu(inputs, outputs, **arguments)` appends one."""

    _used_names: ClassVar[set[str]] = set()
    _last_suffixes: ClassVar[Counter[str]] = Counter()

    def __init__(self, name_or_proto: str | NetDef, inplace: bool = False) -> None:
        self._proto = NetDef()
        if isinstance(name_or_proto, str):
            self._proto.name = name_or_proto
        elif inplace:
            self._proto = name_or_proto
        else:
            self._proto.CopyFrom(name_or_proto)
        stem = self._proto.name
        while self._proto.name in Net._used_names:
            Net._last_suffixes[stem] += 1
            self._proto.name = f"{stem}_{Net._last_suffixes[stem]}"
        Net._used_names.add(self._proto.name)
        self._blob_numbers = itertools.count()
        # The blobs that are defined, or None if the proto may have been edited since.
        self._defined: set[str] | None = None

    def Name(self) -> str:
        name: str = self._proto.name
        return name

    __str__ = Name

    def Proto(self) -> NetDef:
        """The net itself: changes to it take effect."""
        self._defined = None
        return self._proto

    def BlobIsDefined(self, blob: object) -> bool:
        return as_name(blob) in self._get_defined()

    def UsesBlob(self, blob: object) -> bool:
        name = as_name(blob)
        return name in self._proto.external_input or any(name in op.input for op in self._proto.op)

    def GetBlobRef(self, blob_name: object) -> BlobReference:
        if not self.BlobIsDefined(blob_name):
            raise KeyError(f"the net {self} does not define {as_name(blob_name)!r}")
        return BlobReference(blob_name, self)

    def NextName(self, prefix: str | None = None, output_id: int | None = None) -> str:
        """A blob name that the net does not use yet."""
        if not prefix:
            return f"{self}_blob_{next(self._blob_numbers)}"
        suffix = "" if output_id is None else f":{output_id}"
        numbers = itertools.chain([""], map("_{}".format, itertools.count(2)))
        names = (f"{self}/{prefix}{number}{suffix}" for number in numbers)
        return next(name for name in names if not self.BlobIsDefined(ScopedName(name)))

    @property
    def external_inputs(self) -> list[BlobReference]:
        return [BlobReference(blob, self) for blob in self._proto.external_input]

    @property
    def external_outputs(self) -> list[BlobReference]:
        return [BlobReference(blob, self) for blob in self._proto.external_output]

    def AddExternalInput(self, *inputs: object) -> Any:
        self.Proto().external_input.extend(map(as_name, inputs))
        return _one_or_all([BlobReference(blob, self) for blob in inputs])

    def AddExternalOutput(self, *outputs: object) -> None:
        self._proto.external_output.extend([str(self.GetBlobRef(blob)) for blob in outputs])

    AddExternalInputs = AddExternalInput
    AddExternalOutputs = AddExternalOutput

    def AppendNet(self, net: Net) -> Net:
        for op in net._proto.op:
            self._append(op)
        return self

    def RunAllOnGPU(self, gpu_id: int = 0, use_cudnn: bool = False) -> None:
        self._proto.device_option.MergeFrom(DeviceOption(caffe2_pb2.CUDA, gpu_id))

    def Const(self, array: Any, blob_out: object = None, dtype: Any = None) -> BlobReference:
        """Appends a fill with this value."""
        outputs = 1 if blob_out is None else blob_out
        if isinstance(array, bool):
            return self.GetBlobRef(self.ConstantFill([], outputs, dtype=DataType.BOOL, value=array))
        values = np.asarray(array, dtype)
        kind = _GIVEN_FILLS.get(values.dtype.name, "GivenTensorFill")
        if values.dtype.kind in "OSU":
            kind = "GivenTensorStringFill"
        return self.GetBlobRef(getattr(self, kind)([], outputs, shape=values.shape, values=values))

    def AddGradientOperators(
        self, ys: Iterable[object] | Mapping[Any, object], skip: int = 0
    ) -> dict[BlobReference, BlobReference]:
        """Appends the backward pass, and returns the blob that holds each blob's gradient.

        `ys` maps blobs to their gradients, or lists blobs whose gradients are ones. The first
        `skip` operators are left out. Where the net overwrites a value that a derivative needs, a
        Copy is inserted first.
        """
        ops = self.Proto().op
        backward = BackwardPass(ops[skip:], _as_seeds(ys))
        for position in sorted(backward.copies, reverse=True):
            for copy in backward.copies[position].values():
                ops.insert(skip + position, copy)
        ops.extend(backward.ops)
        return _as_references(backward.gradients, self)

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        if not IsOperator(op_type):
            raise AttributeError(f"{op_type} is not an operator that has a default kernel in Tazza")
        return functools.partial(self._add_operator, op_type)

    def _add_operator(
        self, op_type: str, inputs: object, outputs: object = None, **kwargs: Any
    ) -> Any:
        if outputs is None:
            outputs = self.NextName(op_type)
        elif isinstance(outputs, int):
            outputs = [self.NextName(op_type, i) for i in range(outputs)]
        op = CreateOperator(op_type, inputs, outputs, **kwargs)
        self._append(op)
        return _one_or_all([BlobReference(blob, self) for blob in op.output])

    def _append(self, op: OperatorDef) -> None:
        defined = self._get_defined()
        self._proto.external_input.extend(b for b in dict.fromkeys(op.input) if b not in defined)
        self._proto.op.append(op)
        defined.update(op.input, op.output)

    def _get_defined(self) -> set[str]:
        if self._defined is None:
            self._defined = {*self._proto.external_input}
            self._defined.update(*(op.output for op in self._proto.op))
        return self._defined
