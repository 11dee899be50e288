"""Reads a net from a file of any name, in protobuf's text or binary form, as Caffe2 does."""

import io
import re
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from tazza.caffe2._errors import RefusalError
from tazza.caffe2.proto.caffe2_pb2 import NetDef
from tazza.extend import describe_file

# A binary net's tags are among these, which tell what form a damaged file was meant to have.
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x19]")


def _parse_text(data: bytes) -> NetDef:
    # A comment ends with any kind of line end, and may be in any encoding.
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "surrogateescape")
    net: NetDef = text_format.Parse(lines.read(), NetDef())
    return net


def _parse_binary(data: bytes) -> NetDef:
    net = NetDef.FromString(data)
    # Protobuf hands over a string that is not UTF-8 as bytes.
    names = [net.name, *net.external_output]
    for op in net.op:
        names += [op.type, op.engine, *op.input, *op.output, *(arg.name for arg in op.arg)]
    if not all(isinstance(name, str) for name in names):
        raise DecodeError("a name is not UTF-8")
    return net


def _parse_either(path: Path) -> NetDef:
    data = path.read_bytes()
    reasons = {}
    for parse in _parse_binary, _parse_text:
        try:
            if (net := parse(data)).op:
                return net
            reasons[parse] = "it holds no operators"
        except (DecodeError, text_format.ParseError, RecursionError) as error:
            reasons[parse] = str(error)
    if kind := describe_file(data):
        raise RefusalError(f"{path} is not a NetDef: it is {kind}")
    reason = reasons[_parse_binary if _CONTROL_CHARACTER.search(data) else _parse_text]
    raise RefusalError(f"{path} is damaged, or is not a NetDef: {reason}")


def load_net(path: Path) -> NetDef:
    """Reads a net, without its devices: the tool that compiles the module chooses one."""
    net = _parse_either(path)
    for message in (net, *net.op):
        message.device_option.ClearField("device_type")
    return net
