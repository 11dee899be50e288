"""Makes a failing program small: first its ops, then its sizes, then its data."""

import math
from dataclasses import replace

from random_programs.program import NAME

_MAX_TRIALS = 400


def shrink(program, fails):
    """The least program found for which `fails` holds. It must not hold for an invalid one."""
    tried = {program}
    while len(tried) < _MAX_TRIALS:
        for candidate in _find_candidates(program):
            if candidate in tried:
                continue
            tried.add(candidate)
            if fails(candidate):
                program = candidate
                break
        else:
            break
    return program


def _find_candidates(program):
    for propose in (_drop_results, _drop_steps, _shrink_sizes, _simplify_inputs):
        for candidate in propose(program):
            yield candidate.without_dead_code()
    yield replace(program, tuned_is_dynamic=False, plain_is_dynamic=False)


def _drop_results(program):
    for step in program.steps[:-1]:
        yield replace(program, results=tuple(step.names))
    if len(program.results) > 1:
        for name in program.results:
            yield replace(program, results=tuple(n for n in program.results if n != name))


def _drop_steps(program):
    for step in reversed(program.steps):
        others = tuple(other for other in program.steps if other is not step)
        if not others:
            return
        for values in ("whole", "spread", "edges"):
            inputs = tuple(replace(target, values=values) for target in step.targets)
            yield replace(program, steps=others, inputs=program.inputs + inputs)
        for operand in step.operands:
            yield _rename(replace(program, steps=others), dict.fromkeys(step.names, operand))


def _rename(program, names):
    def rewrite(text):
        return NAME.sub(lambda match: names.get(match[0], match[0]), text)

    steps = tuple(replace(step, expression=rewrite(step.expression)) for step in program.steps)
    return replace(program, steps=steps, results=tuple(map(rewrite, program.results)))


def _shrink_sizes(program):
    """Equal sizes are often bound to be, so they first shrink together, and then one by one."""
    for size in sorted({size for x in program.inputs for size in x.shape}, reverse=True):
        for smaller in _get_smaller(size):
            inputs = (
                replace(x, shape=tuple(smaller if n == size else n for n in x.shape))
                for x in program.inputs
            )
            yield replace(program, inputs=tuple(inputs))
    for x in sorted(program.inputs, key=lambda x: -math.prod(x.shape)):
        for axis, size in enumerate(x.shape):
            for smaller in _get_smaller(size)[:3]:
                shape = (*x.shape[:axis], smaller, *x.shape[axis + 1 :])
                yield _change_input(program, x, shape=shape)


def _get_smaller(size):
    sizes = {1, 2, size // 8, size // 2, size - max(size // 8, 1)}
    return sorted(n for n in sizes if 0 < n < size)


def _simplify_inputs(program):
    for x in program.inputs:
        yield _change_input(program, x, layout="row-major")
        # Indices of 0 stay in range while an axis shrinks.
        yield _change_input(program, x, values=(0, 0) if isinstance(x.values, tuple) else "whole")


def _change_input(program, changed, **changes):
    inputs = (replace(x, **changes) if x is changed else x for x in program.inputs)
    return replace(program, inputs=tuple(inputs))
