"""Turns the protobuf form of operators into instances that are ready to trace."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import tazza as tz
from tazza.caffe2 import _operators
from tazza.caffe2._definition import Definition
from tazza.caffe2._errors import RefusalError, blame
from tazza.caffe2._registry import SCHEMAS, Schema, find_schema
from tazza.caffe2._values import find_device
from tazza.caffe2.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef


class Read(NamedTuple):
    blob: str
    as_sizes: bool = False


class Instance:
    """One operator of a net, checked as far as it can be without its inputs."""

    def __init__(self, op: OperatorDef, net_option: DeviceOption) -> None:
        option = DeviceOption()
        option.CopyFrom(net_option)
        option.MergeFrom(op.device_option)
        self.label = label(op)
        self.schema = get_schema(op)
        try:
            device = find_device(option)
            self.definition = Definition.of(op)
            self.schema.check_blobs(self.definition)
            self.kernel = self.schema.make_kernel(self.definition)
        except tz.Error as error:
            raise blame(self.label, error) from None

        self.reads = [Read(name, i in self.kernel.size_inputs) for i, name in enumerate(op.input)]
        self.outputs: list[str] = [*op.output]
        self.device = "cpu" if op.type in _operators.COPIES_TO_HOST else device
        is_seeded = self.kernel.is_random and option.HasField("random_seed")
        self.seed: int | None = option.random_seed if is_seeded else None
        # How many elements it has drawn from that seed's stream.
        self.offset = 0

    @property
    def key(self) -> Hashable:
        """Equal for instances whose kernels build the same ops."""
        op = self.definition
        arguments = (argument.SerializeToString() for argument in op.arguments.values())
        return op.type, op.engine, *arguments


def label(op: OperatorDef) -> str:
    name = f" {op.name!r}" if op.name else ""
    return f"{op.type}{name} ({', '.join(op.input)} -> {', '.join(op.output)})"


def get_schema(op: OperatorDef) -> Schema:
    schema = find_schema(op.type, op.engine)
    if schema is None:
        raise _report_unsupported([op])
    return schema


def require_supported(ops: Iterable[OperatorDef]) -> None:
    if unsupported := [op for op in ops if not find_schema(op.type, op.engine)]:
        raise _report_unsupported(unsupported)


def instantiate(net: NetDef) -> list[Instance]:
    require_supported(net.op)
    return [Instance(op, net.device_option) for op in net.op]


def _report_unsupported(ops: Iterable[OperatorDef]) -> RefusalError:
    known = {name for name, _ in SCHEMAS}
    names = {
        f"{op.type} with engine {op.engine!r}" if op.type in known else op.type or "(no type)"
        for op in ops
    }
    return RefusalError(f"unsupported operators: {', '.join(sorted(names))}")
