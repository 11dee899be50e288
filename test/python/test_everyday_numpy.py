"""Everyday NumPy code gives NumPy's results under jit, or an error that says why it cannot."""

import numpy as np
import pytest
from everyday_numpy import REFUSED, SNIPPETS, compile_snippet, make_operands, split_lines
from numpy_oracle import assert_same, compile_for_any_sizes, run_numpy

import tazza as tz


@pytest.mark.parametrize("group", SNIPPETS)
def test_snippets_give_numpys_results(group):
    snippets = {text: compile_snippet(text) for text in split_lines(SNIPPETS[group])}

    def run_all(operands):
        # One compile costs less than many. Some snippets write to their operands.
        return {
            text: run(**own) for (text, run), own in zip(snippets.items(), operands, strict=True)
        }

    def make_all():
        shared = make_operands()
        return [
            make_operands() if text.startswith(("x[0] =", "x -=")) else shared for text in snippets
        ]

    compiled = tz.jit(run_all, dynamic=True, optimize=False)
    actual, expected = (run_numpy(f, make_all()) for f in (compiled, run_all))
    assert_same(actual, expected, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(
    ("snippet", "reason"),
    [(snippet, reason) for reason, text in REFUSED.items() for snippet in split_lines(text)],
)
def test_what_stays_refused_says_why(snippet, reason):
    function = compile_snippet(snippet)
    function(**make_operands())
    with pytest.raises(tz.Error, match=reason):
        tz.jit(function)(**make_operands())


def test_insert_and_delete_check_their_indices():
    v, i = np.arange(4.0), np.array([0, 5])
    for edit in (np.delete, lambda v, i: np.insert(v, i, 9)):
        for index in (i, i[1], 5, -5, -i):
            with pytest.raises(IndexError, match=r"-?5"):
                tz.jit(edit)(v, index)


def test_sizes_that_no_example_gives():
    def edit(x, v, i):
        inserted = np.insert(x, i[0], v[0], axis=1), np.insert(v, i, v)
        deleted = np.delete(x, i, 0), np.delete(v, -1), np.trim_zeros(i)
        return *inserted, *deleted, np.cov(x), np.block([x, x]), np.polyadd(v, x[0]), x.flat[i]

    operands = [make_operands()[name] for name in "xvi"]
    assert_same(compile_for_any_sizes(edit, *operands)(*operands), edit(*operands), rtol=1e-12)


def test_derivatives():
    def combine(x, v):
        edited = np.delete(np.insert(v, [1, 4], x[0, :2]), v.argmax())
        return np.corrcoef(x), np.cov(x, aweights=v[:3] ** 2), np.cross(x, v[3:]), edited

    tz.testing.check_grads(combine, [make_operands()[name] for name in "xv"])
