"""Operators that copy, convert, rearrange or describe one tensor."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import tazza as tz
from tazza.caffe2._definition import Definition
from tazza.caffe2._errors import RefusalError
from tazza.caffe2._operators.common import (
    is_empty,
    is_equal,
    require_rank,
    sum_to,
)
from tazza.caffe2._registry import (
    ANY_DTYPE,
    FIRST,
    NUMBERS,
    Gradient,
    Kernel,
    check_dtypes,
    define,
    operator,
)
from tazza.caffe2._values import STRING, Array, Sizes, Tensor, Value

# These put their output on the CPU, whatever their device option says.
COPIES_TO_HOST = ("CopyGPUToCPU", "EnsureCPUOutput")

_INT64 = np.dtype(np.int64)
_moves = functools.partial(operator, dtypes=ANY_DTYPE)
_define = functools.partial(define, dtypes=ANY_DTYPE)

for _name in ("Copy", "CopyCPUToGPU", "CopyFromCPUInput", *COPIES_TO_HOST):
    _define(_name, tz.copy)
_define("Alias", Kernel(tz.copy, is_alias=True), gradient=Gradient.PASSED_ON)
_define("EnsureDense", tz.copy, in_place=FIRST, gradient=Gradient.PASSED_ON)
_define("StopGradient", tz.copy, in_place=FIRST, gradient=Gradient.STOPPED)
_define("NegateGradient", tz.copy, in_place=FIRST, gradient=Gradient.NEGATED)
_define("Size", lambda x: tz.asarray(x.size, _INT64), gradient=Gradient.STOPPED)
_define("FlattenToVec", tz.ravel)
define("FloatToHalf", lambda x: x.astype("float16"))
define("HalfToFloat", lambda x: x.astype("float32"), dtypes=["float16"])


def _format_numbers(x: Array) -> Array:
    if type(x) is not np.ndarray:
        raise RefusalError("compiled code cannot make strings")
    layout = b"%f" if x.dtype.kind == "f" else b"%d"
    return np.array([layout % number for number in x.flat], STRING).reshape(x.shape)


@_moves("Cast")
def _cast(op: Definition) -> Kernel:
    dtype = op.get_dtype("to", "float32")
    if dtype == STRING:
        return Kernel(_format_numbers, is_host_data=True)
    return Kernel(lambda x: x.astype(dtype))


@_moves("Shape", gradient=Gradient.REFUSED)
def _shape(op: Definition) -> Kernel:
    axes = op.get_ints("axes")

    def build(x: Tensor) -> Sizes:
        if any(not 0 <= axis < x.ndim for axis in axes):
            raise RefusalError(f"axes {axes} are out of range for shape {x.shape}")
        return Sizes(tuple(x.shape[axis] for axis in axes or range(x.ndim)), _INT64)

    return Kernel(build, size_outputs=[0])


def _lengths_to_shape(lengths: Sizes) -> Sizes:
    if lengths.dtype != np.int32 or len(set(lengths.values)) != 1:
        raise RefusalError("the input must hold one or more int32 lengths, all equal")
    return Sizes((len(lengths.values), lengths.values[0]), lengths.dtype)


define(
    "LengthsToShape",
    Kernel(_lengths_to_shape, size_inputs=[0], size_outputs=[0]),
    typed_inputs=0,
    gradient=Gradient.REFUSED,
)


@operator("Transpose", dtypes=NUMBERS)
def _transpose(op: Definition) -> Callable[..., Any]:
    axes = op.get_ints("axes")
    if sorted(axes) != [*range(len(axes))]:
        raise RefusalError(f"axes {axes} are not a permutation")
    return lambda x: tz.transpose(x, axes or None)


def _reshape_to(x: Tensor, target: Sizes) -> tuple[Tensor, Sizes]:
    shape = [*target.values]
    if is_empty(x.shape):
        # Here a 0 is a size, and leaves nothing to infer a -1 from.
        if shape.count(-1) == 1:
            shape[shape.index(-1)] = 0
    else:
        for axis, size in enumerate(shape[: x.ndim]):
            if is_equal(size, 0):
                shape[axis] = x.shape[axis]
    return x.reshape(shape), Sizes(x.shape, target.dtype)


@_moves("Reshape", inputs=(1, 2), outputs=2, typed_inputs=1, in_place=FIRST)
def _reshape(op: Definition) -> Kernel:
    if op.has("shape") == (op.input_count == 2):
        raise RefusalError("it takes the shape either from the argument 'shape' or from input 1")
    if op.input_count == 2:
        return Kernel(_reshape_to, size_inputs=[1], size_outputs=[1])
    shape = Sizes(op.get_ints("shape", _INT64), _INT64)
    return Kernel(lambda x: _reshape_to(x, shape), size_outputs=[1])


def _resize_like(x: Tensor, model: Value) -> Tensor:
    check_dtypes([model], ANY_DTYPE)
    return x.reshape(model.shape)


_define("ResizeLike", _resize_like, inputs=2, typed_inputs=1)


@_moves("Flatten")
def _flatten(op: Definition) -> Callable[..., Any]:
    axis = op.get_int("axis", 1)

    def build(x: Tensor) -> Tensor:
        if not 0 <= axis <= x.ndim:
            raise RefusalError(f"axis {axis} must be from 0 to the rank, {x.ndim}")
        return x.reshape((math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))

    return build


@_moves("ExpandDims", "Squeeze", in_place=FIRST)
def _add_or_remove_ones(op: Definition) -> Callable[..., Any]:
    dims = tuple(sorted(set(op.get_ints("dims"))))
    if not dims or dims[0] < 0:
        raise RefusalError("dims must list one or more axes, none of them negative")
    change = tz.squeeze if op.type == "Squeeze" else tz.expand_dims
    return lambda x: change(x, dims)


@_moves("PrependDim", in_place=FIRST)
def _prepend_dim(op: Definition) -> Callable[..., Any]:
    size = op.get_int("dim_size", dtype=_INT64)
    if size < 1:
        raise RefusalError(f"dim_size must be positive, not {size}")

    def build(x: Tensor) -> Tensor:
        require_rank(x, 1)
        if not is_equal(x.shape[0] % size, 0, if_unknown=True):
            raise RefusalError(f"dim_size {size} does not divide the first size of {x.shape}")
        return x.reshape((size, x.shape[0] // size, *x.shape[1:]))

    return build


def _merge_dim(x: Tensor) -> Tensor:
    require_rank(x, 2)
    return x.reshape((x.shape[0] * x.shape[1], *x.shape[2:]))


_define("MergeDim", _merge_dim, in_place=FIRST)


def _expand(x: Tensor, target: Sizes) -> Tensor:
    """Both shapes broadcast, and -1 keeps a size."""
    if target.dtype != _INT64:
        raise RefusalError(f"the shape must be int64, not {target.dtype}")
    own = (*[1] * (len(target.values) - x.ndim), *x.shape)
    wanted = (*[1] * (x.ndim - len(target.values)), *target.values)
    keeps = [is_equal(size, 1) or is_equal(size, -1) for size in wanted]
    return tz.broadcast_to(
        x, [a if keep else b for a, b, keep in zip(own, wanted, keeps, strict=True)]
    )


def _expand_gradient(dy: Tensor, x: Tensor) -> Tensor:
    tz.broadcast_to(x, dy.shape)
    return sum_to(dy, x.shape)


define("Expand", Kernel(_expand, size_inputs=[1]), inputs=2, dtypes=NUMBERS, typed_inputs=1)
define("ExpandGradient", _expand_gradient, inputs=2, dtypes=NUMBERS)
