"""Layer, RMS and group normalization."""

from __future__ import annotations

from tazza._ir import attributes
from tazza._ir.attributes import Attribute
from tazza._ir.broadcasting import broadcast_to
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, promote_to_float
from tazza._ir.options import Axes, as_axis_set, as_int
from tazza._ir.primitives import emit_several, pointwise, remove_axes, reshape
from tazza._ir.sizes import Shape, is_equal
from tazza._ops.channels import Order
from tazza._ops.define import op


def _promote_given(*inputs: ArrayLike | None) -> list[Value]:
    return promote_to_float(*(x for x in inputs if x is not None))


def _fit_to_axes(parameter: Value, x: Value, axes: tuple[int, ...]) -> Value:
    """Also takes a number, or a shape that has 1 for each other axis. The dialect checks it."""
    if parameter.rank == 0:
        return broadcast_to(parameter, tuple(x.shape[axis] for axis in axes))
    first = x.rank - parameter.rank
    others = [axis - first for axis in range(first, x.rank) if axis not in axes]
    if parameter.rank > len(axes) and all(is_equal(parameter.shape[i], 1) for i in others):
        return reshape(parameter, remove_axes(parameter.shape, others))
    return parameter


def _count_operands(scale: object, bias: object) -> Attribute:
    return attributes.segment_sizes(1, int(scale is not None), int(bias is not None))


def _choose_results(results: tuple[Value, ...], return_stats: bool) -> Value | tuple[Value, ...]:
    return results if return_stats else results[0]


@op()
def layer_norm(
    x: ArrayLike,
    scale: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: Axes = -1,
    epsilon: float = 1e-5,
    return_stats: bool = False,
) -> Value | tuple[Value, ...]:
    """`(x - mean) * inv_std * scale + bias`, where `inv_std` is `1 / sqrt(var + epsilon)`.

    The mean and the biased variance are taken along `axis`, which may be several axes. `scale` and
    `bias` have the sizes of those. With `return_stats`, `mean` and `inv_std` follow the result.
    """
    value, *parameters = _promote_given(x, scale, bias)
    axes = as_axis_set(axis, value.rank)
    rows = remove_axes(value.shape, axes)
    results = emit_several(
        "layer_norm",
        value,
        *(_fit_to_axes(parameter, value, axes) for parameter in parameters),
        shapes=[value.shape, rows, rows],
        axes=axes,
        epsilon=float(epsilon),
        operandSegmentSizes=_count_operands(scale, bias),
    )
    return _choose_results(results, return_stats)


@op()
def rms_norm(
    x: ArrayLike, scale: ArrayLike | None = None, *, axis: Axes = -1, epsilon: float = 1e-5
) -> Value:
    """`x / sqrt(mean(x * x, axis) + epsilon) * scale`. `scale` has the sizes of `axis`."""
    value, *parameters = _promote_given(x, scale)
    axes = as_axis_set(axis, value.rank)
    fitted = (_fit_to_axes(parameter, value, axes) for parameter in parameters)
    return pointwise("rms_norm", value, *fitted, axes=axes, epsilon=float(epsilon))


@op()
def group_norm(
    x: ArrayLike,
    groups: int,
    scale: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    epsilon: float = 1e-5,
    return_stats: bool = False,
    order: Order = "NCHW",
) -> Value | tuple[Value, ...]:
    """As `layer_norm` of each sample's runs of channels, of which there are `groups`.

    `scale` and `bias` have a value for each channel, and the statistics have shape (batch, groups).
    """
    value, *parameters = _promote_given(x, scale, bias)
    rows: Shape = (*value.shape[:1], as_int(groups))
    results = emit_several(
        "group_norm",
        value,
        *parameters,
        shapes=[value.shape, rows, rows],
        groups=as_int(groups),
        epsilon=float(epsilon),
        order=str(order),
        operandSegmentSizes=_count_operands(scale, bias),
    )
    return _choose_results(results, return_stats)
