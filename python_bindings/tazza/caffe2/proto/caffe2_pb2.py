"""The messages that nets are made of, and the device types."""

from typing import Any

from google.protobuf import message_factory

from tazza.caffe2.proto._schema import build_file

DESCRIPTOR = build_file()


def _make_class(name: str) -> Any:
    message = message_factory.GetMessageClass(DESCRIPTOR.message_types_by_name[name])
    # Pickle finds a class by its module.
    message.__module__ = __name__
    return message


Argument: Any = _make_class("Argument")
DeviceOption: Any = _make_class("DeviceOption")
NetDef: Any = _make_class("NetDef")
OperatorDef: Any = _make_class("OperatorDef")
PartitionInfo: Any = _make_class("PartitionInfo")
QTensorProto: Any = _make_class("QTensorProto")
TensorProto: Any = _make_class("TensorProto")
TensorProtos: Any = _make_class("TensorProtos")

CPU, CUDA, MKLDNN, OPENGL, OPENCL, IDEEP, HIP = range(7)
