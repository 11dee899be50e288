"""Quantization parameters that are kept in blobs."""

# ruff: noqa: N802

import numpy as np

from tazza.caffe2._errors import RefusalError
from tazza.caffe2._values import QuantizationParameters
from tazza.caffe2.proto.caffe2_pb2 import NetDef
from tazza.caffe2.python import utils, workspace


def CreateInt8QuantParamsBlob(quant_param_blob_name: str, scale: float, zero_point: int) -> None:
    """Stores parameters that a DNNLOWP Quantize can take as its second input."""
    parameters = QuantizationParameters(np.array(scale, np.float32), np.array(zero_point, np.int32))
    workspace.Workspace.current.values[quant_param_blob_name] = parameters


def freeze_quantization_params(net_def_bytes: bytes) -> bytes:
    """Moves such parameters from the inputs of Int8Quantize into its arguments."""
    net = NetDef.FromString(net_def_bytes)
    for op in net.op:
        if op.type == "Int8Quantize" and len(op.input) == 2:
            parameters = workspace.Workspace.current.values.get(op.input[1])
            if not isinstance(parameters, QuantizationParameters):
                raise RefusalError(f"the blob {op.input[1]!r} holds no quantization parameters")
            frozen = {
                "Y_scale": float(parameters.scale),
                "Y_zero_point": int(parameters.zero_point),
            }
            kept = [argument for argument in op.arg if argument.name not in frozen]
            del op.input[1], op.arg[:]
            op.arg.extend([*kept, *map(utils.MakeArgument, frozen, frozen.values())])
    serialized: bytes = net.SerializeToString()
    return serialized
