"""Elementwise functions of one tensor, and their explicit gradients."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import tazza as tz
from tazza.caffe2._definition import Definition
from tazza.caffe2._errors import RefusalError
from tazza.caffe2._operators.backward import derive_gradient
from tazza.caffe2._operators.common import require_same_shapes
from tazza.caffe2._registry import (
    FIRST,
    FLOATS,
    MANY,
    NUMBERS,
    Gradient,
    operator,
)
from tazza.caffe2._values import Tensor

_FLOAT_MAX = float(np.finfo(np.float32).max)

# The float arguments of the operators that have some, with their defaults. An explicit gradient
# has those of its operator.
_ARGUMENTS: dict[str, dict[str, float]] = {
    "Clip": {"min": -_FLOAT_MAX, "max": _FLOAT_MAX},
    "Elu": {"alpha": 1.0},
    "HardSigmoid": {"alpha": 0.2, "beta": 0.5},
    "LeakyRelu": {"alpha": 0.01},
    "Logit": {"eps": 1e-6},
    "ReluN": {"n": 6.0},
    "ReplaceNaN": {"value": 0.0},
    "Scale": {"scale": 1.0},
    "Selu": {"alpha": 1.6732632423543772, "scale": 1.0507009873554805},
    "ThresholdedRelu": {"alpha": 1.0},
}

# These ask only that both inputs have as many elements.
_COMPARING_COUNTS = [
    f"{name}Gradient" for name in ("Clip", "LeakyRelu", "Selu", "Softplus", "ThresholdedRelu")
]


def _read_arguments(op: Definition) -> list[float]:
    name = op.type.removesuffix("Gradient")
    values = [op.get_float(*argument) for argument in _ARGUMENTS.get(name, {}).items()]
    if name == "ReluN" and not values[0] > 0:
        raise RefusalError(f"n must be positive, not {values[0]}")
    if name == "Logit" and not 0 < values[0] < 0.5:
        raise RefusalError(f"eps must be between 0 and 0.5, not {values[0]}")
    return values


def _define(name: str, formula: Callable[..., Tensor], **traits: Any) -> None:
    """The formula takes the inputs, all of one shape, and then the arguments."""

    @operator(name, **traits)
    def _entry(op: Definition) -> Callable[..., Any]:
        arguments = _read_arguments(op)

        def build(*inputs: Tensor) -> Tensor:
            if name in _COMPARING_COUNTS:
                inputs = inputs[0], inputs[1].reshape(inputs[0].shape)
            require_same_shapes(inputs)
            return formula(*inputs, *arguments)

        return build


def _clamp(x: Tensor, low: float, high: float) -> Tensor:
    """As `clip`, but with Caffe2's derivative of 0 at the bounds."""
    raised = tz.where(x <= low, low, x)
    return tz.where(raised >= high, high, raised)


def _softsign(x: Tensor) -> Tensor:
    """Far out, the two terms of a quotient's derivative would cancel."""
    y, rest = x / (1 + abs(x)), tz.sign(x) / (1 + abs(x))
    return tz.where(abs(x) > 1, tz.stop_gradient(y) - (rest - tz.stop_gradient(rest)), y)


def _elu(x: Tensor, alpha: float) -> Tensor:
    return tz.where(x > 0, x, alpha * tz.expm1(x))


def _logit(x: Tensor, eps: float) -> Tensor:
    p = _clamp(x, eps, 1 - eps)
    return tz.log(p / (1 - p))


_in_place = functools.partial(_define, in_place=FIRST)

_define("Abs", tz.abs)
_in_place("Cbrt", np.cbrt)
_in_place("Ceil", tz.ceil, gradient=Gradient.REFUSED)
_in_place("Clip", _clamp)
_define("Cos", tz.cos)
_define("Cosh", np.cosh)
_define("Cube", lambda x: x * x * x, dtypes=NUMBERS)
_in_place("Elu", _elu)
_define("Erf", tz.erf)
_in_place("Exp", tz.exp)
_in_place("Floor", tz.floor, gradient=Gradient.REFUSED)
_in_place("HardSigmoid", lambda x, alpha, beta: _clamp(alpha * x + beta, 0, 1))
_define("IsNaN", lambda x: tz.isnan(x).astype("uint8"), dtypes=FLOATS, gradient=Gradient.REFUSED)
_in_place("LeakyRelu", lambda x, alpha: tz.where(x >= 0, x, alpha * x))
_in_place("Log", tz.log)
_define("Log1p", tz.log1p)
_in_place("Logit", _logit)
_define("Mish", lambda x: x * tz.tanh(tz.softplus(x)), dtypes=FLOATS)
_in_place("Negative", tz.negative, dtypes=NUMBERS)
_define("Not", tz.logical_not, dtypes=["bool"], gradient=Gradient.REFUSED)
_in_place("Reciprocal", lambda x: 1 / x)
_in_place("Relu", tz.relu, gradient=Gradient.DERIVED_AT_OUTPUT)
_in_place("ReluN", lambda x, n: _clamp(x, 0, n))
_in_place(
    "ReplaceNaN",
    lambda x, value: tz.where(tz.isnan(x), value, x),
    dtypes=FLOATS,
    gradient=Gradient.REFUSED,
)
_in_place("Rsqrt", tz.rsqrt)
_in_place("Scale", lambda x, scale: x * scale, dtypes=FLOATS)
_in_place("Selu", lambda x, alpha, scale: scale * _elu(x, alpha))
_in_place("Sigmoid", tz.sigmoid)
_define(
    "Sign", lambda x: tz.where(x == x, tz.sign(x), 0), dtypes=NUMBERS, gradient=Gradient.REFUSED
)
_define("Sin", tz.sin)
_define("Sinh", np.sinh)
_in_place("Softplus", tz.softplus)
_in_place("Softsign", _softsign)
_in_place("Sqr", tz.square)
_in_place("Sqrt", tz.sqrt, dtypes=FLOATS)
_define("Swish", tz.silu)
_define("Tan", np.tan)
_in_place("Tanh", tz.tanh)
_in_place("ThresholdedRelu", lambda x, alpha: tz.where(x > alpha, x, 0))


@operator("Gelu")
def _gelu(op: Definition) -> Callable[..., Any]:
    approximate = op.get_flag("fast_gelu")
    return lambda x: tz.gelu(x, approximate=approximate)


@operator("ScaleBlobs", inputs=MANY, outputs=MANY, in_place=None, gradient=Gradient.REFUSED)
def _scale_blobs(op: Definition) -> Callable[..., Any]:
    if op.input_count != op.output_count:
        raise RefusalError("it must have as many outputs as inputs")
    scale = op.get_float("scale", 1.0)
    return lambda *inputs: [x * scale for x in inputs]


for _name in ("Abs", "Cos", "Erf", "Log1p", "Logit", "Sin", "Tan"):
    derive_gradient(_name, "x dy")
for _name in ("Cosh", "Cube", "Gelu", "Sinh"):
    derive_gradient(_name, "dy x")
derive_gradient("Mish", "x y dy")
derive_gradient("Softsign", "x dy", in_place=((1, 0),))
derive_gradient("Swish", "x y dy", in_place=((2, 0),))

# The other gradients see the output and not the input, so each needs a formula.
_from_output = functools.partial(_define, inputs=2, in_place=((1, 0),))

_in_place("CbrtGradient", lambda dy, y: dy / (3 * y * y), inputs=2)
_from_output("ClipGradient", lambda y, dy, low, high: tz.where((y > low) & (y < high), dy, 0))
_from_output("EluGradient", lambda y, dy, alpha: tz.where(y < 0, dy * (y + alpha), dy))
_from_output(
    "HardSigmoidGradient", lambda y, dy, alpha, beta: tz.where((y > 0) & (y < 1), dy * alpha, 0)
)
_from_output("LeakyReluGradient", lambda y, dy, alpha: tz.where(y > 0, dy, alpha * dy))
_from_output("ReciprocalGradient", lambda y, dy: -dy * y * y)
_from_output("ReluGradient", lambda y, dy: tz.where(y > 0, dy, 0))
_from_output("ReluNGradient", lambda y, dy, n: tz.where((y > 0) & (y < n), dy, 0))
_in_place("RsqrtGradient", lambda dy, y: -0.5 * dy * y * y * y, inputs=2)
_from_output(
    "SeluGradient", lambda y, dy, alpha, scale: dy * tz.where(y > 0, scale, y + scale * alpha)
)
_from_output("SigmoidGradient", lambda y, dy: dy * y * (1 - y))
_from_output("SoftplusGradient", lambda y, dy: -dy * tz.expm1(-y))
_from_output("TanhGradient", lambda y, dy: dy * (1 - y * y))
_from_output("ThresholdedReluGradient", lambda y, dy, alpha: tz.where(y != 0, dy, 0))
