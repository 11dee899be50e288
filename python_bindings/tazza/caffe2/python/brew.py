"""Layers, which add their parameters to a model along with their operators."""

from typing import Any

from tazza.caffe2.python import core
from tazza.caffe2.python.model_helper import ModelHelper


def relu(model: ModelHelper, blob_in: object, blob_out: object, **kwargs: Any) -> Any:
    return model.net.Relu(blob_in, blob_out, **kwargs)


def softmax(model: ModelHelper, blob_in: object, blob_out: object = None, **kwargs: Any) -> Any:
    return model.net.Softmax(blob_in, blob_out, **kwargs)


def spatial_bn(
    model: ModelHelper,
    blob_in: object,
    blob_out: str | core.BlobReference,
    dim_in: int,
    init_scale: float = 1.0,
    init_bias: float = 0.0,
    **kwargs: Any,
) -> Any:
    """Batch normalization of `dim_in` channels. It needs `is_test`."""
    values = {"_s": init_scale, "_b": init_bias, "_rm": 0.0, "_riv": 1.0}
    parameters = [blob_out + suffix for suffix in values]
    if model.init_params:
        for blob, value in zip(parameters, values.values(), strict=True):
            model.param_init_net.ConstantFill([], blob, shape=[dim_in], value=float(value))
    training = [*parameters[2:], blob_out + "_sm", blob_out + "_siv"]
    outputs = [blob_out] if kwargs.get("is_test") else [blob_out, *training]
    kwargs.setdefault("order", model.arg_scope["order"])
    model.net.SpatialBN([blob_in, *parameters], outputs, **kwargs)
    op = model.net.Proto().op[-1]
    model.params += map(model.net.GetBlobRef, op.input[1:3])
    return model.net.GetBlobRef(op.output[0])
