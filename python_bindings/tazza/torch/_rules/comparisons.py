"""Comparisons and logic. Their results are bools, so they find their operands' dtype themselves."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch._ops import OpOverload

from tazza.torch._rules.dtypes import Array, convert, find_common_dtype, find_lossy_conversion
from tazza.torch._rules.registry import RULES, Rule, aten, rule


def _define_binary(compare: Callable[[Array, Array], Array], *ops: OpOverload) -> None:
    def translate(_: torch.dtype, operands: Sequence[Any]) -> Array:
        dtype = find_common_dtype(operands)
        return compare(*(convert(x, dtype) for x in operands))

    def find_objection(_: torch.dtype, operands: Sequence[Any]) -> str | None:
        return find_lossy_conversion(operands[1], find_common_dtype(operands))

    RULES.update(dict.fromkeys(ops, Rule(translate, find_objection)))


_define_binary(np.equal, aten.eq.Tensor, aten.eq.Scalar)
_define_binary(np.not_equal, aten.ne.Tensor, aten.ne.Scalar)
_define_binary(np.less, aten.lt.Tensor, aten.lt.Scalar)
_define_binary(np.less_equal, aten.le.Tensor, aten.le.Scalar)
_define_binary(np.greater, aten.gt.Tensor, aten.gt.Scalar)
_define_binary(np.greater_equal, aten.ge.Tensor, aten.ge.Scalar)
_define_binary(np.logical_and, aten.logical_and.default)
_define_binary(np.logical_or, aten.logical_or.default)
_define_binary(np.logical_xor, aten.logical_xor.default)

rule(aten.logical_not.default)(np.logical_not)
rule(aten.isinf.default)(np.isinf)
rule(aten.isnan.default)(np.isnan)
