"""The fills that draw no random numbers, and the shape rules of all fills."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

import tazza as tz
from tazza.caffe2._definition import Definition
from tazza.caffe2._errors import RefusalError
from tazza.caffe2._operators.common import require_rank, require_shape
from tazza.caffe2._registry import FIRST, Gradient, Kernel, check_dtypes, operator
from tazza.caffe2._values import STRING, Array, DType, Strings, Tensor, Value, describe, is_tensor

Shape: TypeAlias = tuple[int, ...]

fill_operator = functools.partial(
    operator, inputs=(0, 1), typed_inputs=0, in_place=FIRST, gradient=Gradient.STOPPED
)

_GIVEN_DTYPES = {
    "GivenTensorBoolFill": "bool",
    "GivenTensorDoubleFill": "float64",
    "GivenTensorInt16Fill": "int16",
    "GivenTensorIntFill": "int32",
    "GivenTensorInt64Fill": "int64",
    "GivenTensorStringFill": "object",
}


def check_sizes(shape: Sequence[int]) -> Shape:
    if any(size < 0 for size in shape):
        raise RefusalError(f"the shape {tuple(shape)} has a negative size")
    return tuple(shape)


def get_shape(op: Definition) -> Shape:
    if op.has("shape", "f") or op.get_list("shape", "floats"):
        raise RefusalError("shape must be a list of ints, not of floats")
    return op.get_ints("shape", "int64")


def make_fill(op: Definition, fill: Callable[..., Tensor], **traits: Any) -> Kernel:
    """The kernel that works out the shape, and passes it and any other inputs to `fill`."""
    shape, extra = get_shape(op), op.get_ints("extra_shape", "int64")
    as_shape = op.get_flag("input_as_shape")
    if op.input_count == 0:
        if extra or as_shape:
            raise RefusalError("extra_shape and input_as_shape need an input")
        if op.has("shape", "i"):
            raise RefusalError("shape must be a list of ints, not one int")
        return Kernel(lambda **options: fill(check_sizes(shape), **options), **traits)
    if shape:
        raise RefusalError("it takes its shape from an input or from an argument, not from both")

    def build(source: Value, *others: Value, **options: Any) -> Tensor:
        if as_shape and (source.dtype != np.int64 or not source.values):
            raise RefusalError("with input_as_shape, the input must hold one or more int64 sizes")
        if not (as_shape or is_tensor(source) or isinstance(source, Strings)):
            raise RefusalError(f"the input must be a tensor, not {describe(source)}")
        sizes = check_sizes(source.values) if as_shape else source.shape
        return fill((*sizes, *check_sizes(extra)), *others, **options)

    return Kernel(build, size_inputs=[0] if as_shape else [], **traits)


def read_scalar(value: Value, dtype: DType | str) -> Tensor:
    """An input of one element."""
    check_dtypes([value], [np.dtype(dtype).name])
    require_shape([value.size], [1], "a scalar input, flattened,")
    return value.reshape(())


def _get_constant(op: Definition) -> tuple[DType, Any]:
    if op.has("dtype", "s"):
        raise RefusalError("dtype must be a number, not a name")
    dtype = op.get_dtype("dtype", "int64" if op.has("value", "i") else "float32")
    if dtype == np.float16:
        raise RefusalError("dtype cannot be FLOAT16; use Float16ConstantFill")
    if dtype == STRING:
        return dtype, op.get_bytes("value", b"")
    if dtype.kind == "f":
        return dtype, op.get_float("value", 0.0)
    return dtype, op.get_int("value", 0, dtype)


@fill_operator("ConstantFill", inputs=(0, 1, 2))
def _constant_fill(op: Definition) -> Kernel:
    dtype, constant = _get_constant(op)
    if dtype == STRING:
        if op.input_count == 2:
            raise RefusalError("a string must be given as the argument 'value', not as an input")
        text = np.array(constant, STRING)
        return make_fill(op, lambda shape: np.full(shape, text), is_host_data=True)

    def fill(shape: Shape, *blobs: Value) -> Tensor:
        value = read_scalar(blobs[0], dtype) if blobs else constant
        return tz.constant_fill(shape, value, dtype=dtype)

    return make_fill(op, fill)


@operator("Float16ConstantFill", inputs=0, gradient=Gradient.STOPPED)
def _float16_constant_fill(op: Definition) -> Callable[..., Any]:
    shape, value = get_shape(op), op.get_float("value", 0.0)
    return lambda: tz.constant_fill(check_sizes(shape), value).astype("float16")


@fill_operator("DiagonalFill")
def _diagonal_fill(op: Definition) -> Kernel:
    dtype, value = _get_constant(op)
    if dtype == STRING:
        raise RefusalError("dtype cannot be STRING")

    def fill(shape: Shape) -> Tensor:
        if len(shape) == 2:
            # Caffe2 steps through the flat array, and so starts over in a tall matrix.
            rows, columns = (tz.range_fill((n,), dtype="int64") for n in shape)
            is_marked = (rows % (shape[1] + 1))[:, None] == columns
            return tz.where(is_marked, tz.asarray(value, dtype), tz.asarray(0, dtype))
        if len(shape) < 2 or any(size != shape[0] for size in shape):
            raise RefusalError(f"the shape must be a matrix or have equal sizes, not be {shape}")
        return tz.diagonal_fill(shape, value, dtype=dtype)

    return make_fill(op, fill)


@fill_operator("RangeFill")
def _range_fill(op: Definition) -> Kernel:
    return make_fill(op, lambda shape: tz.range_fill(shape))


@operator("LengthsRangeFill", dtypes=["int32"], gradient=Gradient.STOPPED)
def _lengths_range_fill(op: Definition) -> Kernel:
    def build(lengths: Tensor) -> Tensor:
        require_rank(lengths, 1, 1)
        return tz.lengths_range_fill(lengths)

    return Kernel(build, is_sized_by_data=True)


def _give(op: Definition, values: Array) -> Kernel:
    def fill(shape: Shape) -> Array:
        if math.prod(shape) != values.size:
            raise RefusalError(f"there are {values.size} values, which do not fill {shape}")
        return values.reshape([*map(int, shape)])

    if not op.has("values"):
        raise RefusalError("argument 'values' must be given")
    return make_fill(op, fill, is_host_data=True)


@fill_operator("GivenTensorFill", *_GIVEN_DTYPES)
def _given_tensor_fill(op: Definition) -> Kernel:
    dtype = np.dtype(_GIVEN_DTYPES.get(op.type) or op.get_dtype("dtype", "float32"))
    if dtype.name not in ("float32", *_GIVEN_DTYPES.values()):
        raise RefusalError(f"dtype cannot be {dtype}")
    if dtype == STRING:
        return _give(op, np.array([*op.get_list("values", "strings")], dtype))
    numbers = op.get_list("values", "floats") if dtype.kind == "f" else op.get_ints("values", dtype)
    return _give(op, np.fromiter(numbers, dtype, len(numbers)))


@fill_operator("GivenTensorByteStringToUInt8Fill")
def _given_bytes_fill(op: Definition) -> Kernel:
    if op.get_dtype("dtype", "object") != STRING:
        raise RefusalError("dtype can only be STRING")
    strings = op.get_list("values", "strings")
    if len(strings) != 1:
        raise RefusalError(f"values must be a list of one string, not of {len(strings)}")
    return _give(op, np.frombuffer(strings[0], np.uint8))
