"""Writes to arguments, in a call that joins PyTorch's autograd.

The compiled function returns their new values, and PyTorch's own `copy_` stores those. So the
tensors get the history that eager code would give them.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from tazza import _native
from tazza._base.errors import InvalidValueError
from tazza._base.tree import map_leaves
from tazza._jit.copies import copy
from tazza._jit.recipes import Call


class UpdatingCall:
    def __init__(self, call: Call, written: Sequence[tuple[int, str]]) -> None:
        """`call` returns the function's results, and a value for each leaf that is `written`."""
        self._call = call
        self._written = written

    def __call__(self, leaves: Sequence[Any], out: object) -> Any:
        inputs = [*leaves]
        for leaf, name in self._written:
            _require_writable(leaves[leaf], name)
            # The backward pass reads the old values.
            if isinstance(leaves[leaf], Tensor):
                inputs[leaf] = leaves[leaf].clone()
        results, values = self._call(inputs, out)
        pairs = [*zip(self._written, values, strict=True)]
        for (leaf, name), value in pairs:
            if not isinstance(leaves[leaf], Tensor) and _native.has_derivative(value):
                raise InvalidValueError(
                    f"the function writes values that have a derivative to {name}, which is no "
                    "tensor. Pass a tensor, or use tz.stop_gradient"
                )
        for (leaf, _), value in pairs:
            if isinstance(leaves[leaf], Tensor):
                leaves[leaf].copy_(value)
            else:
                copy(value, out=leaves[leaf])
        return map_leaves(lambda x: leaves[x.leaf] if type(x) is _native.Updated else x, results)


def _require_writable(array: Any, name: str) -> None:
    _native.require_writable(array, name)
    if isinstance(array, Tensor) and array.requires_grad and _native.has_derivative(array):
        base = array if array._base is None else array._base
        if array.is_leaf or base.is_leaf:
            raise InvalidValueError(
                f"the function writes to {name}, which is a leaf that requires grad, or a view of "
                "one. As in PyTorch, do that under torch.no_grad()"
            )
