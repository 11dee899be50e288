"""Reads the subscripts of `np.einsum`."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from tazza._base.dtypes import DTypeLike
from tazza._base.errors import InvalidValueError
from tazza._ir import products
from tazza._ir.graph import Value, get_graph
from tazza._ir.options import as_int
from tazza._ir.products import Factor, Labels
from tazza._ops.creation import asarray
from tazza._ops.numpy_api.registry import Array, replaces
from tazza._ops.products import choose_dtype
from tazza._tracing.array import TracedArray
from tazza._tracing.proxy import unwrap

# In the order of the numbers that stand for them.
_LETTERS = string.ascii_uppercase + string.ascii_lowercase


@replaces(np.einsum)
def _einsum(
    *operands: Array,
    out: Any = None,
    dtype: DTypeLike | None = None,
    order: str = "K",
    casting: Any = "safe",
    optimize: Any = False,
) -> Any:
    subscripts, *arrays = operands if isinstance(operands[0], str) else _spell(operands)
    arrays = [*map(asarray, arrays)]
    values = unwrap(arrays)
    inputs, output = _parse(subscripts, values)
    factors = [*map(_take_diagonals, values, inputs)]
    labels = dict.fromkeys(label for own in inputs for label in own)
    factors = products.drop_stretched_axes(factors, labels)
    # Unlike a ufunc, this sums in a dtype that `out` takes part in choosing.
    targets = [unwrap(asarray(out))] if out is not None and dtype is None else []
    result = products.multiply(factors, output, choose_dtype([*values, *targets], dtype, casting))
    if len(arrays) == 1 and len(output) == len(labels) > 0 and result.dtype == values[0].dtype:
        # NumPy gives a view of an operand that it only rearranges.
        return arrays[0]._make_view(result)
    return TracedArray.of_result(result)


def _spell(operands: Sequence[Any]) -> list[Any]:
    """Turns operands that alternate with lists of numbers into subscripts and then operands."""

    def spell_label(label: Any) -> str:
        if label is Ellipsis:
            return "..."
        if not 0 <= as_int(label) < len(_LETTERS):
            raise InvalidValueError(f"a subscript must be from 0 to 51, not {label}")
        return _LETTERS[label]

    count = len(operands) // 2 * 2
    terms = ["".join(map(spell_label, labels)) for labels in (*operands[1::2], *operands[count:])]
    subscripts = "->".join([",".join(terms[: count // 2]), *terms[count // 2 :]])
    return [subscripts, *operands[:count:2]]


def _parse(subscripts: str, values: Sequence[Value]) -> tuple[list[Labels], Labels]:
    """The labels of the operands and the result. An ellipsis counts its axes from the end."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(values):
        raise InvalidValueError(f"{subscripts!r} is for {len(terms)} operands, not {len(values)}")
    inputs, spare = [], 0
    for term, value in zip(terms, values, strict=True):
        count = value.rank - len(term.replace("...", ""))
        inputs.append(_expand(term, count))
        spare = max(spare, count)
        if len(inputs[-1]) != value.rank:
            raise InvalidValueError(f"subscripts {term!r} do not suit shape {value.shape}")
    letters = Counter(filter(str.isalpha, left))
    if not arrow:
        right = "..." + "".join(sorted(letter for letter, uses in letters.items() if uses == 1))
    output = _expand(right, spare)
    if spare and "..." not in right:
        raise InvalidValueError(f"the result of {subscripts!r} needs '...' for {spare} more axes")
    for letter in filter(str.isalpha, right):
        if letter not in letters or right.count(letter) > 1:
            raise InvalidValueError(
                f"{letter!r} must be in an operand of {subscripts!r}, and only once in its result"
            )
    return inputs, output


def _expand(term: str, count: int) -> Labels:
    match = re.fullmatch(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)", term)
    if match is None:
        raise InvalidValueError(f"subscripts must be letters and at most one '...', not {term!r}")
    return [*match[1], *(range(-count, 0) if match[2] else ()), *match[3]]


def _take_diagonals(x: Value, labels: Labels) -> Factor:
    repeated = next((label for label in labels if labels.count(label) > 1), None)
    if repeated is None:
        return Factor(x, labels)
    first, second = [axis for axis, label in enumerate(labels) if label == repeated][:2]
    lengths = x.shape[first], x.shape[second]
    message = f"subscript {repeated!r} stands for sizes {{}} and {{}} in one operand"
    get_graph().require(lengths[0], "==", lengths[1], message, *lengths)
    others = [label for axis, label in enumerate(labels) if axis not in (first, second)]
    diagonal = unwrap(np.diagonal(TracedArray(x), 0, first, second))
    return _take_diagonals(diagonal, [*others, repeated])
