"""Moves whose step holds a function of further moves: branches, loops and batches.

The function is a lambda, so that the step is still one expression. Its own values are renamed from
`v7` to `t7`, which hides them from the program around it.
"""

import contextlib

from random_programs.builder import REFUSALS, Batch
from random_programs.program import NAME

_MAX_DEPTH = 3
# The reference runs a function once for each row and step.
_MAX_REPEATS = 140


class _Function:
    """The steps that are added to a builder while a function is open."""

    def __init__(self, b):
        self._b = b
        self._first = len(b.steps)
        self._parameters = []

    def take(self, sample):
        """Adds a parameter. `sample` is an expression for its value in one of the calls."""
        (name,) = self._b.add_step(sample)
        self._parameters.append(name)
        return name

    def grow(self):
        goal = len(self._b.steps) + self._b.choose(0, 1, 1, 2, 2, 3, 4)
        for _ in range(20):
            if len(self._b.steps) >= goal:
                break
            with contextlib.suppress(*REFUSALS):
                self._b.choose_move()(self._b)

    def fit(self, model):
        """The name of a value with the shape and the dtype of `model`."""
        b, like = self._b, self._b.values[model]
        name = b.readable[-1]
        if b.values[name].shape != like.shape:
            (name,) = b.add_step(f"tz.add({model}, tz.{b.choose('sum', 'max')}({name}))")
        if b.values[name].dtype != like.dtype:
            (name,) = b.add_step(f"tz.astype({name}, {like.dtype.name!r})")
        return name

    def write(self, parameters, result):
        steps = self._b.steps[self._first :]
        parts = []
        for step in steps:
            first, *others = step.names
            if others:
                parts.append(f"u{first[1:]} := {step.expression}")
                parts += [f"{name} := u{first[1:]}[{i}]" for i, name in enumerate(step.names)]
            elif first not in self._parameters:
                parts.append(f"{first} := {step.expression}")
        body = f"[{', '.join(parts)}, {result}][-1]" if parts else result
        own = {name for step in steps for name in step.names}
        text = f"lambda {', '.join(parameters)}: {body}"
        return NAME.sub(lambda match: f"t{match[0][1:]}" if match[0] in own else match[0], text)


@contextlib.contextmanager
def _open_function(b, repeats=1, batch=None):
    """Afterwards, only the inputs that were added meanwhile are left."""
    if b.depth == _MAX_DEPTH or b.repeats * repeats > _MAX_REPEATS:
        raise ValueError("functions are nested too deeply")
    outside = b.steps, b.readable, b.depth, b.repeats, b.batches, b.max_size
    b.steps, b.readable = [*b.steps], [*b.readable]
    b.depth, b.repeats = b.depth + 1, b.repeats * max(repeats, 1)
    if batch:
        b.batches, b.max_size = [*b.batches, batch], b.max_size // batch.size
    try:
        yield _Function(b)
    finally:
        b.steps, b.readable, b.depth, b.repeats, b.batches, b.max_size = outside


def _add_count(b, low, high):
    return b.add_input((), b.choose("int64", "int32"), (low, high))


def cond(b):
    name, _ = b.pick()
    if b.chance(0.6):
        condition = f"tz.greater({_add_count(b, 0, 1)}, 0)"
    else:
        condition = f"tz.greater(tz.{b.choose('sum', 'max')}({b.pick()[0]}), {b.choose(0, 1)})"
    branches = []
    for _ in range(2):
        with _open_function(b) as f:
            x = f.take(name)
            f.grow()
            branches.append(f.write([x], f.fit(x)))
    b.add_step(f"tz.cond({condition}, {', '.join(branches)}, {name})")


def fori_loop(b):
    """Its step may read a row of an array at the index, and write one of the carry in place."""
    name, x = b.pick()
    most = min(x.shape[0], 5) if x.ndim else 4
    low = _add_count(b, 0, 2) if b.chance(0.15) else b.choose(0, 0, 0, 1)
    high = _add_count(b, 0, most) if b.chance(0.5) else b.choose(most, most, 0, 1)
    index = f"i{b.depth}"
    b.values[index] = 0
    with _open_function(b, repeats=most) as f:
        carry = f.take(name)
        row = None
        if x.ndim and b.chance(0.6):
            (row,) = b.add_step(f"tz.flip({b.choose(carry, name)}[{index}])")
        elif b.chance(0.3):
            b.add_step(f"tz.add({carry}, {index})")
        f.grow()
        result = f"store({carry}, {index}, {f.fit(row)})" if row else f.fit(carry)
        step = f.write([index, carry], result)
    b.add_step(f"tz.fori_loop({low}, {high}, {step}, {name})")


def while_loop(b):
    name, _ = b.pick()
    start, limit = _add_count(b, 0, 3), b.choose(2, 3, _add_count(b, 0, 4))
    with _open_function(b, repeats=4) as f:
        count, carry = f.take(start), f.take(name)
        f.grow()
        step = f.write([count, carry], f"(tz.add({count}, 1), {f.fit(carry)})")
    test = f"lambda state: tz.less(state[0], {limit})"
    b.add_step(f"tz.while_loop({test}, lambda state: ({step})(*state), ({start}, {name}))")


def scan(b):
    name, x = b.pick(lambda value: value.ndim > 0)
    start = b.find_or_add(x.shape[1:], x.dtype)
    with _open_function(b, repeats=x.shape[0]) as f:
        carry, row = f.take(start), f.take(f"{name}[0]")
        b.add_step(f"tz.{b.choose('add', 'subtract', 'maximum')}({carry}, {row})")
        f.grow()
        output, _ = b.pick()
        step = f.write([carry, row], f"({f.fit(carry)}, {output})")
    b.add_step(f"tz.scan({step}, {start}, {name}, reverse={b.chance(0.3)})")


def vmap(b):
    """Some of the inputs that its function adds, such as indices and counts, get rows too."""
    name, x = b.pick(lambda value: value.ndim > 0 and value.size > 0)
    axis = b.choose(0, b.random.randrange(x.ndim))
    batch = Batch(x.shape[axis])
    with _open_function(b, repeats=batch.size, batch=batch) as f:
        row = f.take(f"{name}[{':, ' * axis}0]")
        if b.chance(0.4):
            b.choose(*(move for move in (cond, fori_loop, while_loop) if move in b.weights))(b)
        f.grow()
        results = list(dict.fromkeys([b.readable[-1], b.pick()[0]]))
        result = ", ".join(results).join("()") if results[1:] else results[0]
        function = f.write([row, *batch.arguments], result)
    options = f"{(axis, *[0] * len(batch.arguments))}, {b.choose(0, 0, -1)}"
    b.add_step(f"tz.vmap({function}, {options})({', '.join([name, *batch.arguments.values()])})")


WEIGHTS = {cond: 3, fori_loop: 3, while_loop: 2, scan: 2, vmap: 8}
