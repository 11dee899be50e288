"""Every NumPy function that works under jit, on mixed kinds of operand, against NumPy itself.

Set TAZZA_TEST_MIXES to try each call in more ways than CI has time for.
"""

import os
import re

import numpy as np
import pytest
from numpy_calls import CALLS, get_name, get_roles, is_traced, list_kinds, make_operand
from numpy_oracle import assert_same, run_numpy

import tazza as tz
from tazza._base.tree import get_leaves
from tazza._tracing.proxy import OVERRIDES

MIXES = int(os.environ.get("TAZZA_TEST_MIXES", "6"))
REFUSALS = TypeError, ValueError, IndexError, ArithmeticError, AttributeError, RuntimeError
# NumPy refuses some types that have only one meaning, such as a bool or a uint64 for a count.
NEEDLESS_REFUSALS = re.compile(
    r"""an.integer.is.required | must.be.of.integral.type | boolean.negative | ufunc.'positive'
    | multiply.sequence | from.dtype\('uint64'\).to.dtype\('int64'\)""",
    re.VERBOSE,
)


def is_advice(error):
    """Whether it says that these kinds of operand must be converted first."""
    kinds = tz.TraceError | tz.DTypeError | tz.IntegerOverflowError
    # By accident, NumPy takes a float scalar for an index, and a list for one bool.
    is_accident = re.search("must be integers|initial must be one number", str(error))
    return isinstance(error.__cause__ or error, kinds) or bool(is_accident)


class Trial:
    def __init__(self, function, call, kinds):
        self.roles = dict(zip(get_roles(call), kinds, strict=True))
        self.label = f"line {call.__code__.co_firstlineno} with {self.roles}"
        self.call = lambda operands: call(function, **operands)
        try:
            self.expected, self.refusal = run_numpy(self.call, self.make_operands()), None
        except REFUSALS as error:
            self.refusal = error

    @property
    def must_raise(self):
        # An AttributeError says only that the call's own code expected an array.
        is_meant = self.refusal is not None and not isinstance(self.refusal, AttributeError)
        return is_meant and not NEEDLESS_REFUSALS.search(str(self.refusal))

    def make_operands(self):
        return {role: make_operand(role, kind) for role, kind in self.roles.items()}

    def make_arguments(self):
        return {role: x for role, x in self.make_operands().items() if is_traced(self.roles[role])}

    def trace(self, arguments):
        result = run_numpy(self.call, self.make_operands() | arguments)
        return str(result) if isinstance(result, np.dtype) else result

    def compare(self, actual):
        expected = str(self.expected) if isinstance(self.expected, np.dtype) else self.expected
        # NumPy may compute in the narrowest float that it meets, where Tazza need not.
        arrays = map(np.asarray, get_leaves([expected, self.make_operands()]))
        epsilon = max((np.finfo(x.dtype).eps for x in arrays if x.dtype.kind == "f"), default=0)
        assert_same(actual, expected, rtol=8 * float(epsilon), atol=8 * float(epsilon))


def run_together(trials):
    """Each trial's result, or None if it gets advice. One compile costs less than many."""

    def run_all(arguments):
        results = []
        for trial, own in zip(trials, arguments, strict=True):
            try:
                results.append(trial.trace(own))
            except Exception as error:
                results.append(None if is_advice(error) else f"raised {error!r}")
        return results

    return tz.jit(run_all, dynamic=True, optimize=False)([t.make_arguments() for t in trials])


def choose_trials(function):
    """For each call, some mixes that NumPy answers and fewer that it refuses."""
    for number, call in enumerate(CALLS[function]):
        answers, refusals = MIXES, MIXES // 3
        for kinds in list_kinds(call, seed=f"{get_name(function)} {number}")[: 30 * MIXES]:
            trial = Trial(function, call, kinds)
            if trial.refusal is None:
                yield trial
                if (answers := answers - 1) == 0:
                    break
            elif trial.must_raise and (refusals := refusals - 1) >= 0:
                yield trial


def find_faults(function):
    trials = [*choose_trials(function)]
    answered = [trial for trial in trials if trial.refusal is None]
    results = run_together(answered)
    if all(result is None for result in results):
        yield "no call gave a result"
    for trial, result in zip(answered, results, strict=True):
        try:
            if result is not None:
                trial.compare(result)
        except AssertionError:
            yield f"{trial.label}: {result!r}, for {trial.expected!r}"

    for trial in trials:
        if trial.must_raise:
            try:
                result = tz.jit(trial.trace, dynamic=True, optimize=False)(trial.make_arguments())
            except (tz.Error, type(trial.refusal)):
                continue
            except Exception as error:
                result = error
            yield f"{trial.label}: {result!r}, for {trial.refusal!r}"


def test_every_function_has_calls():
    """A function that is added to Tazza needs some in numpy_calls.py."""
    assert [get_name(function) for function in OVERRIDES if function not in CALLS] == []


@pytest.mark.parametrize("function", CALLS, ids=get_name)
def test_a_function_gives_numpys_result_or_raises(function):
    faults = [*find_faults(function)]
    assert not faults, "\n".join(faults)
