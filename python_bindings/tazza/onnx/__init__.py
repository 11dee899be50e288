"""Compiles ONNX models. It needs the `onnx` package, as in `pip install 'tazza[onnx]'`.

`InferenceSession` stands in for ONNX Runtime's, and `load` gives a function that can be traced.
`python -m tazza.onnx` makes a C library of a model.
"""

from importlib.util import find_spec

if find_spec("onnx") is None:
    raise ModuleNotFoundError(
        "tazza.onnx needs the onnx package: pip install 'tazza[onnx]'", name="onnx"
    )

from tazza.onnx._network import ModelMetadata, Network, load
from tazza.onnx._session import InferenceSession, get_available_providers
from tazza.onnx._types import NodeArg

__all__ = [
    "InferenceSession",
    "ModelMetadata",
    "Network",
    "NodeArg",
    "get_available_providers",
    "load",
]
