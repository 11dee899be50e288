"""Branches, loops and batches, as the Python that they stand for."""

import numpy as np

from random_programs.interval import Interval


def _get_scalar(x):
    return x.get_number().item() if isinstance(x, Interval) else x


def _stack(rows, axis=0):
    if not rows:
        raise ValueError("without a row, the reference cannot tell its shape")
    if isinstance(rows[0], tuple):
        return tuple(_stack(column, axis) for column in zip(*rows, strict=True))
    return Interval(np.stack([x.low for x in rows], axis), np.stack([x.high for x in rows], axis))


def _require_alike(new, old):
    if (new.shape, new.dtype) != (old.shape, old.dtype):
        raise TypeError("a carry or a branch's result changed its type")
    return new.copy()


def _cond(condition, on_true, on_false, x):
    return _require_alike((on_true if _get_scalar(condition) else on_false)(x.copy()), x)


def _fori_loop(low, high, step, carry):
    carry = carry.copy()
    for index in range(_get_scalar(low), _get_scalar(high)):
        carry = _require_alike(step(index, carry), carry)
    return carry


def _while_loop(test, step, state):
    while _get_scalar(test(state)):
        state = tuple(map(_require_alike, step(state), state))
    return state


def _scan(step, carry, xs, *, reverse):
    outputs = [None] * xs.shape[0]
    for index in sorted(range(len(outputs)), reverse=reverse):
        following, outputs[index] = step(carry, xs[index])
        carry = _require_alike(following, carry)
    return carry, _stack(outputs)


def _vmap(f, in_axes, out_axis):
    def mapped(*batches):
        rows = [
            [x[(slice(None),) * axis + (index,)] for index in range(x.shape[axis])]
            for x, axis in zip(batches, in_axes, strict=True)
        ]
        return _stack([f(*arguments) for arguments in zip(*rows, strict=True)], out_axis)

    return mapped


FUNCTIONS = {
    "cond": _cond,
    "fori_loop": _fori_loop,
    "while_loop": _while_loop,
    "scan": _scan,
    "vmap": _vmap,
}
