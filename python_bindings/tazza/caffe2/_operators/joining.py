"""Operators that join tensors, or cut them up."""

import itertools
from collections.abc import Sequence

import numpy as np

import tazza as tz
from tazza.caffe2._definition import Definition
from tazza.caffe2._errors import RefusalError
from tazza.caffe2._operators.common import is_equal, resolve_axis
from tazza.caffe2._registry import ANY_DTYPE, MANY, Kernel, operator
from tazza.caffe2._values import Sizes, Tensor

_INT32 = np.dtype(np.int32)


def _get_axis(op: Definition) -> tuple[int, bool]:
    """The axis, and whether it is a new one."""
    if not op.has("axis"):
        return 1 if op.get_order() == "NCHW" else 3, False
    if op.has("order"):
        raise RefusalError("it takes axis or order, not both")
    return op.get_int("axis"), bool(op.get_int("add_axis", 0))


def _as_lengths(sizes: Sizes) -> Sequence[int]:
    if sizes.dtype != _INT32:
        raise RefusalError(f"the lengths must be int32, not {sizes.dtype}")
    return sizes.values


def _cut(x: Tensor, axis: int, lengths: Sequence[int]) -> list[Tensor]:
    adds_up = is_equal(sum(lengths), x.shape[axis], if_unknown=True)
    if not adds_up or any(length < 0 for length in lengths):
        raise RefusalError(f"cannot cut an axis of size {x.shape[axis]} into {[*lengths]}")
    parts: list[Tensor] = tz.split(x, [*itertools.accumulate(lengths[:-1])], axis)
    return parts


@operator("Concat", inputs=MANY, outputs=2, dtypes=ANY_DTYPE)
def _concat(op: Definition) -> Kernel:
    given, is_new = _get_axis(op)

    def build(*inputs: Tensor) -> tuple[Tensor, Sizes]:
        axis = resolve_axis(given, inputs[0].ndim + is_new)
        joined = (tz.stack if is_new else tz.concatenate)(inputs, axis)
        return joined, Sizes(tuple(1 if is_new else x.shape[axis] for x in inputs), _INT32)

    return Kernel(build, size_outputs=[1])


@operator("Split", inputs=(1, 2), outputs=MANY, dtypes=ANY_DTYPE, typed_inputs=1)
def _split(op: Definition) -> Kernel:
    (given, removes_axis), listed = _get_axis(op), op.get_ints("split")
    if listed and op.input_count == 2:
        raise RefusalError("it takes the lengths from the argument 'split' or an input, not both")

    def build(x: Tensor, *blobs: Sizes) -> list[Tensor]:
        axis = resolve_axis(given, x.ndim)
        lengths = _as_lengths(blobs[0]) if blobs else listed
        if (blobs or listed) and len(lengths) != op.output_count:
            raise RefusalError(f"there are {len(lengths)} lengths for {op.output_count} outputs")
        if removes_axis:
            return [tz.squeeze(part, axis) for part in _cut(x, axis, [1] * op.output_count)]
        return _cut(x, axis, lengths) if lengths else tz.split(x, op.output_count, axis)

    return Kernel(build, size_inputs=[1] if op.input_count == 2 else [])


@operator("SplitByLengths", inputs=2, outputs=MANY, dtypes=ANY_DTYPE, typed_inputs=1)
def _split_by_lengths(op: Definition) -> Kernel:
    (given, _), is_scaled = _get_axis(op), op.get_flag("use_scaling_lengths")

    def build(x: Tensor, blob: Sizes) -> list[Tensor]:
        axis, lengths = resolve_axis(given, x.ndim), _as_lengths(blob)
        group, rest = divmod(len(lengths), op.output_count)
        if rest:
            raise RefusalError(f"{op.output_count} outputs cannot share {len(lengths)} lengths")
        scale = x.shape[axis] // sum(lengths) if is_scaled and sum(lengths) > 0 else 1
        totals = [sum(lengths[i * group : (i + 1) * group]) for i in range(op.output_count)]
        return _cut(x, axis, [scale * total for total in totals])

    return Kernel(build, size_inputs=[1])


def _slice_to(x: Tensor, starts: Sequence[int], ends: Sequence[int]) -> Tensor:
    """A negative position counts from one past the end, so -1 is the end itself."""
    if len(starts) != len(ends) or len(starts) > x.ndim:
        raise RefusalError(f"starts and ends must pair up, for at most {x.ndim} axes")
    slices = []
    for size, *bounds in zip(x.shape, starts, ends, strict=False):
        start, end = (min(size + 1 + bound if bound < 0 else bound, size) for bound in bounds)
        if size > 0 and not 0 <= start <= end:
            raise RefusalError(f"cannot slice an axis of size {size} by {bounds}")
        slices.append(slice(start, end))
    return x[tuple(slices)]


@operator("Slice", inputs=(1, 3), dtypes=ANY_DTYPE, typed_inputs=1)
def _slice(op: Definition) -> Kernel:
    if op.input_count == 3:
        return Kernel(lambda x, a, b: _slice_to(x, a.values, b.values), size_inputs=[1, 2])
    if not op.has("starts") or not op.has("ends"):
        raise RefusalError("it needs starts and ends, as arguments or as inputs")
    starts, ends = op.get_ints("starts", "int64"), op.get_ints("ends", "int64")
    return Kernel(lambda x: _slice_to(x, starts, ends))
