"""Products of tensors whose axes have labels, as in `np.einsum`."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tazza._base.dtypes import BOOL, FLOAT32, DType, is_float
from tazza._base.errors import InvalidValueError
from tazza._ir import primitives, sizes
from tazza._ir.broadcasting import broadcast_shapes
from tazza._ir.graph import Value, get_graph
from tazza._ir.sizes import Size

Labels: TypeAlias = Sequence[Hashable]

# Stands for a size that nothing is known about, when the order of products is chosen.
_TYPICAL_SIZE = 64
# Trying every order takes factorial time.
_MAX_EXHAUSTIVE_FACTORS = 5
_MAX_EINSUM_LABELS = 52


class Factor(NamedTuple):
    """A value with a different label for each axis."""

    value: Value
    labels: Labels

    @property
    def sizes(self) -> dict[Hashable, Size]:
        return dict(zip(self.labels, self.value.shape, strict=True))

    def arrange(self, labels: Labels) -> Value:
        """The value, with its axes in the order that they have among `labels`."""
        order = [self.labels.index(label) for label in labels if label in self.labels]
        return primitives.transpose(self.value, order)


def contract(lhs: Factor, rhs: Factor, labels: Labels, mask: Value | None = None) -> Value:
    """The dialect's op. Labels that the result lacks must be in both factors."""
    numbers = {x: i for i, x in enumerate(_list_once([*labels, *lhs.labels]))}
    extents = rhs.sizes | lhs.sizes
    return primitives.emit(
        "contract",
        lhs.value,
        rhs.value,
        *([] if mask is None else [mask]),
        shape=tuple(extents[label] for label in labels),
        lhs_labels=tuple(numbers[label] for label in lhs.labels),
        rhs_labels=tuple(numbers[label] for label in rhs.labels),
        rank=len(labels),
    )


def multiply(factors: Sequence[Factor], labels: Labels, dtype: DType) -> Value:
    """The product in `dtype`, summed over all that is not among `labels`, in a cheap order."""
    # Half types round once, at the end.
    wide = FLOAT32 if is_float(dtype) and dtype.itemsize == 2 else dtype
    pending = [Factor(primitives.cast(primitives.cast(x, dtype), wide), own) for x, own in factors]
    pending = [
        _sum_unless(factor, _gather_labels(labels, [*pending[:i], *pending[i + 1 :]]))
        for i, factor in enumerate(pending)
    ]
    for step in _choose_order(pending, labels):
        product, *taken = (pending[i] for i in sorted(step))
        pending = [factor for i, factor in enumerate(pending) if i not in step]
        while taken:
            other = taken.pop(0)
            product = _multiply_pair(product, other, _gather_labels(labels, [*taken, *pending]))
        pending.append(product)
    return primitives.cast(pending[0].arrange(labels), dtype)


def drop_stretched_axes(factors: Sequence[Factor], labels: Iterable[Hashable]) -> list[Factor]:
    """Broadcasts along `labels`: a factor of size 1 where others are longer loses that axis."""
    extents = [factor.sizes for factor in factors]
    for label in labels:
        holders = [extent for extent in extents if label in extent]
        try:
            (common,) = broadcast_shapes([(extent[label],) for extent in holders])
        except InvalidValueError:
            shapes = " and ".join(str(factor.value.shape) for factor in factors)
            found = " and ".join(str(extent[label]) for extent in holders)
            raise InvalidValueError(
                f"cannot multiply shapes {shapes}: sizes {found} cannot be broadcast together"
            ) from None
        for extent in holders:
            size = extent[label]
            if size != common and (size == 1 or sizes.is_equal(size, common) is False):
                del extent[label]
    return [
        Factor(primitives.reshape(factor.value, (*extent.values(),)), [*extent])
        for factor, extent in zip(factors, extents, strict=True)
    ]


def _list_once(labels: Labels) -> Labels:
    return [*dict.fromkeys(labels)]


def _gather_labels(labels: Labels, factors: Sequence[Factor]) -> Labels:
    return _list_once([*labels, *(label for factor in factors for label in factor.labels)])


def _sum_unless(factor: Factor, needed: Labels) -> Factor:
    axes = tuple(axis for axis, label in enumerate(factor.labels) if label not in needed)
    if not axes:
        return factor
    total = primitives.reduce("max" if factor.value.dtype == BOOL else "sum", factor.value, axes)
    return Factor(total, [label for label in factor.labels if label in needed])


def _multiply_pair(lhs: Factor, rhs: Factor, needed: Labels) -> Factor:
    present = _gather_labels([], [lhs, rhs])
    kept = [label for label in needed if label in present]
    is_sum = len(kept) < len(present)
    # Without reuse, or with a vector, memory sets the pace, and a sum is the more accurate.
    has_reuse = set(lhs.labels) != set(rhs.labels) and min(lhs.value.rank, rhs.value.rank) > 1
    if is_sum and has_reuse:
        return Factor(contract(lhs, rhs, kept), kept)

    extents = rhs.sizes | lhs.sizes
    for label, size in rhs.sizes.items():
        message = "cannot multiply {} terms by {}"
        get_graph().require(extents[label], "==", size, message, extents[label], size)
    labels = _gather_labels([], sorted([lhs, rhs], key=lambda x: -x.value.rank)) if is_sum else kept
    shape = tuple(extents[label] for label in labels)
    operands = (
        primitives.broadcast(x.arrange(labels), tuple(sorted(map(labels.index, x.labels))), shape)
        for x in (lhs, rhs)
    )
    terms = primitives.pointwise(
        "bitwise_and" if lhs.value.dtype == BOOL else "multiply", *operands
    )
    return _sum_unless(Factor(terms, labels), needed)


def _choose_order(factors: Sequence[Factor], labels: Labels) -> Sequence[Sequence[int]]:
    """Steps as `np.einsum_path` gives them: each takes some factors, and appends their product."""
    extents = {label: size for factor in factors for label, size in factor.sizes.items()}
    if len(factors) < 3 or len(extents) > _MAX_EINSUM_LABELS:
        return [range(len(factors))]
    number = [*extents].index
    arguments: list[Any] = []
    for factor in factors:
        shape = [max(sizes.estimate(extents[x], _TYPICAL_SIZE), 1) for x in factor.labels]
        arguments += [np.broadcast_to(False, shape), [*map(number, factor.labels)]]
    search = "optimal" if len(factors) <= _MAX_EXHAUSTIVE_FACTORS else "greedy"
    path, _ = np.einsum_path(*arguments, [*map(number, labels)], optimize=(search, sizes.INT64_MAX))
    return path[1:]
