"""Random fills, drawn from Philox4x32-10.

An element depends only on `seed`, `stream`, and `offset` plus its row-major index, so separate
workers can each make a slice of one array. Without a seed, every call draws afresh, under `jit`
too, and `manual_seed` replays the draws.
"""

from __future__ import annotations

from tazza._base.dtypes import UINT64, DType, DTypeLike, as_dtype, integer_range, is_integer
from tazza._base.errors import DTypeError, InvalidValueError
from tazza._ir import sizes
from tazza._ir.attributes import segment_sizes
from tazza._ir.broadcasting import broadcast_to
from tazza._ir.graph import Value, get_graph
from tazza._ir.operands import ArrayLike, as_integers, as_operand, convert, promote_to_float
from tazza._ir.options import ShapeLike, SizeLike, as_axis, as_shape, as_size
from tazza._ir.primitives import cast, dynamic_part, emit, transpose
from tazza._ir.seeds import add_fresh_seed
from tazza._ir.sizes import Size
from tazza._ops.checks import check
from tazza._ops.define import Result, op
from tazza._ops.fills import emit_fill, place_fill
from tazza._tracing.array import TracedArray


def _locate_stream(seed: ArrayLike | None, stream: ArrayLike, offset: ArrayLike) -> list[Value]:
    if seed is None:
        if not (isinstance(offset, int | sizes.Symbolic) and sizes.is_equal(offset, 0)):
            raise InvalidValueError("an offset needs a seed, since the other slices must share it")
        seed = add_fresh_seed()
    parts = {"seed": seed, "stream": stream, "offset": offset}
    return [as_integers(part, UINT64, name) for name, part in parts.items()]


def _spread(shape: ShapeLike, parameters: list[Value]) -> list[Value]:
    """The dialect takes parameters that all have rank 0, or all the fill's shape."""
    if all(parameter.rank == 0 for parameter in parameters):
        return parameters
    return [broadcast_to(parameter, as_shape(shape)) for parameter in parameters]


def _convert_all(shape: ShapeLike, dtype: DTypeLike, *parameters: ArrayLike) -> list[Value]:
    return _spread(shape, [convert(as_operand(x), as_dtype(dtype)) for x in parameters])


def _as_bound(bound: ArrayLike, dtype: DType) -> Value:
    """A cast alone would wrap what does not fit."""
    given = as_operand(bound)
    converted = as_integers(given, dtype, "a bound")
    if isinstance(given, Value) and is_integer(given.dtype) and is_integer(dtype):
        (low, high), (least, most) = integer_range(dtype), integer_range(given.dtype)
        if least < low or high < most:
            x = TracedArray(given)
            check((low <= x) & (x <= high), f"a bound does not fit in {dtype}")
    return converted


def _narrow_indices(indices: Value, count: Size, dtype: DTypeLike) -> Value:
    target = as_dtype(dtype)
    if not is_integer(target):
        raise DTypeError(f"indices are integers, not {target}")
    greatest = min(integer_range(target)[1], sizes.INT64_MAX)
    get_graph().require(count - 1, "<=", greatest, f"{target} cannot index {{}} elements", count)
    return cast(indices, target)


def _initialize(
    name: str, shape: ShapeLike, fan: SizeLike | None, dtype: DTypeLike, position: list[Value]
) -> Value:
    extents = as_shape(shape)
    dynamic, fans = dynamic_part(extents), [] if fan is None else [sizes.fit_int64(as_size(fan))]
    return emit(
        name,
        *position,
        *dynamic,
        *fans,
        shape=extents,
        static_sizes=extents,
        dtype=as_dtype(dtype),
        operandSegmentSizes=segment_sizes(1, 1, 1, len(dynamic), len(fans)),
    )


@op(result=Result.ARRAY)
def uniform_fill(
    shape: ShapeLike,
    min: ArrayLike = 0,
    max: ArrayLike = 1,
    *,
    dtype: DTypeLike = "float32",
    seed: ArrayLike | None = None,
    stream: ArrayLike = 0,
    offset: ArrayLike = 0,
    device: str | None = None,
) -> Value:
    """Uniform floats from `min` up to, but below, `max`.

    An element depends only on `seed`, `stream`, and `offset` plus its row-major index. Without a
    seed, every call draws afresh. The values are the same on every `device`. In every fill, the
    distribution's parameters may be arrays that broadcast to `shape`.
    """
    place_fill(device)
    bounds = _convert_all(shape, dtype, min, max)
    return emit_fill("uniform_fill", shape, *bounds, *_locate_stream(seed, stream, offset))


@op(result=Result.ARRAY)
def uniform_int_fill(
    shape: ShapeLike,
    min: ArrayLike,
    max: ArrayLike,
    *,
    dtype: DTypeLike = "int32",
    seed: ArrayLike | None = None,
    stream: ArrayLike = 0,
    offset: ArrayLike = 0,
    device: str | None = None,
) -> Value:
    """Uniform integers from `min` to `max`, both included. It is seeded as `uniform_fill` is."""
    place_fill(device)
    bounds = _spread(shape, [_as_bound(x, as_dtype(dtype)) for x in (min, max)])
    return emit_fill("uniform_int_fill", shape, *bounds, *_locate_stream(seed, stream, offset))


@op(result=Result.ARRAY)
def gaussian_fill(
    shape: ShapeLike,
    mean: ArrayLike = 0,
    std: ArrayLike = 1,
    *,
    dtype: DTypeLike = "float32",
    seed: ArrayLike | None = None,
    stream: ArrayLike = 0,
    offset: ArrayLike = 0,
    device: str | None = None,
) -> Value:
    """Normally distributed floats. It is seeded as `uniform_fill` is."""
    place_fill(device)
    moments = _convert_all(shape, dtype, mean, std)
    return emit_fill("gaussian_fill", shape, *moments, *_locate_stream(seed, stream, offset))


@op(result=Result.ARRAY)
def bernoulli_fill(
    shape: ShapeLike,
    p: ArrayLike = 0.5,
    *,
    dtype: DTypeLike = "bool",
    seed: ArrayLike | None = None,
    stream: ArrayLike = 0,
    offset: ArrayLike = 0,
    device: str | None = None,
) -> Value:
    """True, or 1, with probability `p`. It is seeded as `uniform_fill` is."""
    place_fill(device)
    operands = *_spread(shape, promote_to_float(p)), *_locate_stream(seed, stream, offset)
    return cast(emit_fill("bernoulli_fill", shape, *operands), as_dtype(dtype))


@op(result=Result.ARRAY)
def categorical_fill(
    shape: ShapeLike,
    logits: ArrayLike,
    *,
    axis: int = -1,
    dtype: DTypeLike = "int64",
    seed: ArrayLike | None = None,
    stream: ArrayLike = 0,
    offset: ArrayLike = 0,
    device: str | None = None,
) -> Value:
    """Indices along `axis` of `logits`, each as likely as their softmax says.

    The other axes of `logits` broadcast to `shape`. A logit of -inf is never drawn. It is seeded as
    `uniform_fill` is.
    """
    place_fill(device)
    (scores,), extents = promote_to_float(logits), as_shape(shape)
    axis = as_axis(axis, scores.rank)
    scores = transpose(scores, [*(i for i in range(scores.rank) if i != axis), axis])
    *rows, count = scores.shape
    if len(rows) > len(extents):
        raise InvalidValueError(f"logits in rows of shape {(*rows,)} cannot fill shape {extents}")
    scores = broadcast_to(scores, (*extents[len(extents) - len(rows) :], count))
    drawn = emit_fill("categorical_fill", extents, scores, *_locate_stream(seed, stream, offset))
    return _narrow_indices(drawn, count, dtype)


@op(result=Result.ARRAY)
def permutation_fill(
    shape: ShapeLike,
    *,
    dtype: DTypeLike = "int64",
    seed: ArrayLike | None = None,
    stream: ArrayLike = 0,
    offset: ArrayLike = 0,
    device: str | None = None,
) -> Value:
    """The indices of the last axis, shuffled afresh in each row. It is seeded as `uniform_fill` is.

    So `x[permutation_fill(x.shape[0])]` shuffles `x`.
    """
    place_fill(device)
    drawn = emit_fill("permutation_fill", shape, *_locate_stream(seed, stream, offset))
    return _narrow_indices(drawn, drawn.shape[-1], dtype)


@op(result=Result.ARRAY)
def xavier_fill(
    shape: ShapeLike,
    *,
    fan: SizeLike | None = None,
    dtype: DTypeLike = "float32",
    seed: ArrayLike | None = None,
    stream: ArrayLike = 0,
    offset: ArrayLike = 0,
    device: str | None = None,
) -> Value:
    """Uniform floats within `sqrt(3 / fan)` of 0. It is seeded as `uniform_fill` is.

    The fan is by default the number of elements over the size of axis 0. A shard must pass the fan
    of the whole array.
    """
    place_fill(device)
    return _initialize("xavier_fill", shape, fan, dtype, _locate_stream(seed, stream, offset))


@op(result=Result.ARRAY)
def msra_fill(
    shape: ShapeLike,
    *,
    fan: SizeLike | None = None,
    dtype: DTypeLike = "float32",
    seed: ArrayLike | None = None,
    stream: ArrayLike = 0,
    offset: ArrayLike = 0,
    device: str | None = None,
) -> Value:
    """Normal floats of mean 0 and variance `2 / fan`. It is seeded as `uniform_fill` is.

    The fan is by default the number of elements over the size of axis 1. A shard must pass the fan
    of the whole array.
    """
    place_fill(device)
    return _initialize("msra_fill", shape, fan, dtype, _locate_stream(seed, stream, offset))
