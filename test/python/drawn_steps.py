"""Drawn programs that pass a few square matrices through updates, loops and branches.

They are about which buffer holds what, so they work on integers, and results must be exact.
`python drawn_steps.py FIRST COUNT` runs those seeds.
"""

import random
import sys
from types import SimpleNamespace

import numpy as np

import tazza as tz

COUNT = 3


def _fori_loop(lower, upper, body, carry):
    carry = _copy(carry)
    for i in range(lower, upper):
        carry = _copy(body(i, carry))
    return carry


def _while_loop(goes_on, body, carry):
    while goes_on(carry):
        carry = body(carry)
    return carry


def _scan(body, carry, xs, reverse=False):
    ys = {}
    for i in range(len(xs))[:: -1 if reverse else 1]:
        carry, y = body(carry, xs[i])
        ys[i] = y.copy()
    return carry, np.stack([ys[i] for i in range(len(xs))])


def _copy(arrays):
    return tuple(x.copy() for x in arrays)


PYTHON = SimpleNamespace(
    fori_loop=_fori_loop,
    while_loop=_while_loop,
    scan=_scan,
    cond=lambda condition, yes, no, *operands: (yes if condition else no)(*operands),
)


def _assign(x, key, value):
    x = x.copy()
    x[key] = value
    return x


def _swap_rows(x, i):
    old = x[i].copy()
    return _assign(_assign(x, i, x[0]), 0, old)


_FORMULAS = [
    lambda a, b, i: a,
    lambda a, b, i: a * 3 + 1,
    lambda a, b, i: a * 3 + b,
    lambda a, b, i: a + b.T,
    lambda a, b, i: a - b[::-1],
    lambda a, b, i: a @ b + a,
    lambda a, b, i: a + b.sum(axis=0, dtype=b.dtype),
    lambda a, b, i: a - b.max(axis=1, keepdims=True),
    lambda a, b, i: a + b[i, 0],
    lambda a, b, i: np.cumsum(a, axis=1, dtype=a.dtype),
    lambda a, b, i: np.zeros_like(a),
    lambda a, b, i: a.reshape(-1)[::-1].reshape(a.shape),
    lambda a, b, i: _assign(a, i, b[i] + 1),
    lambda a, b, i: _assign(a, i, a[i] * 3 + b[0]),
    lambda a, b, i: _assign(a, i, a[i - 1] + 1),
    lambda a, b, i: _assign(a, i, a[i, ::-1]),
    lambda a, b, i: _assign(a, i, a[i] @ b),
    lambda a, b, i: _assign(a, i, a[i] - a[i].max()),
    lambda a, b, i: _assign(a, np.s_[:, i], a[:, i] + b[i]),
    lambda a, b, i: _assign(a, (i, 1), a[1, i] ^ b[0, 0]),
    lambda a, b, i: _assign(a, np.s_[1:], a[:-1] + b[1:]),
    lambda a, b, i: _assign(a, np.s_[1:, 1:], a[1:, 1:] * 5),
    lambda a, b, i: _assign(a, np.s_[::2], a[::2] + 7),
    lambda a, b, i: _assign(a, np.s_[:i], 4),
    lambda a, b, i: _assign(a, np.s_[:], a + b),
    lambda a, b, i: _assign(a, [1, 0], a[:2] + b[:2]),
    lambda a, b, i: _assign(a.T, i, b[i]).T,
    lambda a, b, i: _swap_rows(a, i),
]


def _draw_flow(rng, depth):
    body, other = _draw_block(rng, depth + 1), _draw_block(rng, depth + 1)
    steps, k, reverse = rng.randrange(4), rng.randrange(COUNT), rng.random() < 0.5

    def count(flow, state, outer, i):
        return flow.fori_loop(0, steps, lambda j, now: body(flow, now, state, j), state)

    def count_to_size(flow, state, outer, i):
        upper = state[0].shape[0] - 1
        return flow.fori_loop(i, upper, lambda j, now: body(flow, now, outer, j), state)

    def repeat(flow, state, outer, i):
        def step(now):
            return now[0] + 1, body(flow, now[1], state, i)

        return flow.while_loop(lambda now: now[0] < steps, step, (np.int32(0), state))[1]

    def scan(flow, state, outer, i):
        def step(now, row):
            new = body(flow, (now[0] + row, *now[1:]), outer, i)
            return new, (new if reverse else now)[k][1]

        last, rows = flow.scan(step, state, state[k], reverse=reverse)
        return (*last[1:], rows + last[0])

    def branch(flow, state, outer, i):
        no = (lambda: state) if reverse else (lambda: other(flow, state, outer, i))
        return flow.cond(state[k][i, 1] % 2 == 0, lambda: body(flow, state, outer, i), no)

    return rng.choice([count, count, count_to_size, repeat, scan, branch, branch])


def _draw_formula(rng):
    formula, target = rng.choice(_FORMULAS), rng.randrange(COUNT)
    first = target if rng.random() < 0.7 else rng.randrange(2 * COUNT)
    second, order = rng.randrange(2 * COUNT), rng.sample(range(COUNT), COUNT)
    is_shuffled = rng.random() < 0.2

    def apply(flow, state, outer, i):
        both, new = (*state, *outer), list(state)
        new[target] = formula(both[first], both[second], i)
        return tuple(new[j] for j in order) if is_shuffled else tuple(new)

    return apply


def _draw_block(rng, depth):
    parts = [
        _draw_flow(rng, depth) if rng.random() < 0.6 - 0.3 * depth else _draw_formula(rng)
        for _ in range(rng.randint(1, 4))
    ]

    def run(flow, state, outer, i):
        for part in parts:
            state = part(flow, state, outer, i)
        return state

    return run


def check(seed, jit):
    rng = random.Random(seed)
    block, size = _draw_block(rng, 0), rng.choice([4, 9, 19])
    written = [j for j in range(COUNT) if rng.random() < 0.4]

    def program(flow, *arguments):
        results = _copy(block(flow, _copy(arguments), _copy(arguments), 1))
        for j in written:
            arguments[j][...] = results[j]
        return [x for j, x in enumerate(results) if j not in written]

    arguments = [*np.random.default_rng(seed).integers(-9, 9, (COUNT, size, size), "int32")]
    theirs, ours = _copy(arguments), _copy(arguments)
    expected = [*program(PYTHON, *theirs), *theirs]
    found = [*jit(lambda *arrays: program(tz, *arrays))(*ours), *ours]
    np.testing.assert_array_equal(found, expected, f"seed {seed}")


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        try:
            check(seed, lambda f, seed=seed: tz.jit(f, optimize=seed % 5 > 0, dynamic=seed % 2 > 0))
        except Exception as error:
            print(seed, type(error).__name__, str(error)[:300], flush=True)
    print(count, "programs")
