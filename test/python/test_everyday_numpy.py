"""Everyday NumPy code gives NumPy's results under jit, or an error that says why it cannot."""

import pytest
from everyday_numpy import REFUSED, SNIPPETS, compile_snippet, make_operands, split_lines
from numpy_oracle import assert_same, run_numpy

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
