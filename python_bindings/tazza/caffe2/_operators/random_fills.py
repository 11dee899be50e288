"""The random fills. Each passes its `stream`, a seed and an offset, on to Tazza's."""

from collections.abc import Callable
from typing import Any

import tazza as tz
from tazza.caffe2._definition import Definition
from tazza.caffe2._errors import RefusalError
from tazza.caffe2._operators.fills import (
    Shape,
    check_sizes,
    fill_operator,
    get_shape,
    make_fill,
    read_scalar,
)
from tazza.caffe2._registry import Gradient, Kernel, operator
from tazza.caffe2._values import Tensor, Value


def _get_bounds(get: Callable[[str, int], float]) -> tuple[float, float]:
    low, high = get("min", 0), get("max", 1)
    if not low < high:
        raise RefusalError(f"min must be less than max, but they are {low} and {high}")
    return low, high


@fill_operator("UniformFill", "UniformIntFill", inputs=(0, 1, 3))
def _uniform_fill(op: Definition) -> Kernel:
    is_float = op.type == "UniformFill"
    draw: Callable[..., Tensor] = tz.uniform_fill if is_float else tz.uniform_int_fill
    if op.input_count < 3:
        bounds = _get_bounds(op.get_float if is_float else op.get_int)
        return make_fill(
            op,
            lambda shape, **stream: draw(shape, *bounds, **stream),
            is_random=True,
        )
    if op.has("min") or op.has("max"):
        raise RefusalError("it takes min and max from inputs or from arguments, not from both")

    def fill(shape: Shape, *blobs: Value, **stream: Any) -> Tensor:
        low, high = (read_scalar(blob, "float32" if is_float else "int32") for blob in blobs)
        if shape:
            # Bounds that descend give no rows.
            shape = tz.where(low > high, 0, tz.asarray(shape[0])), *shape[1:]
            high = tz.maximum(low, high)
        return draw(shape, low, high, **stream)

    return make_fill(op, fill, is_random=True, is_sized_by_data=True)


@operator("Float16UniformFill", inputs=0, gradient=Gradient.STOPPED)
def _float16_uniform_fill(op: Definition) -> Kernel:
    shape, bounds = get_shape(op), _get_bounds(op.get_float)
    if not shape:
        raise RefusalError("shape must be a list of one or more ints")

    def build(**stream: Any) -> Tensor:
        numbers = tz.uniform_fill(check_sizes(shape), *bounds, **stream)
        return numbers.astype("float16")

    return Kernel(build, is_random=True)


@fill_operator("GaussianFill")
def _gaussian_fill(op: Definition) -> Kernel:
    mean, std = op.get_float("mean", 0.0), op.get_float("std", 1.0)
    if not std >= 0:
        raise RefusalError(f"std must not be negative, but it is {std}")
    return make_fill(
        op,
        lambda shape, **stream: tz.gaussian_fill(shape, mean, std, **stream),
        is_random=True,
    )


@fill_operator("XavierFill", "MSRAFill")
def _initializer(op: Definition) -> Kernel:
    draw = tz.xavier_fill if op.type == "XavierFill" else tz.msra_fill
    return make_fill(op, lambda shape, **stream: draw(shape, **stream), is_random=True)
