"""Which results share memory with an operand, or with each other, against NumPy itself.

Under jit, a write to one of two arrays that share memory must reach the other, or make it unusable
if the layout that decides it is not known. A write to a copy must do neither. This only traces.
"""

import copy
import functools

import numpy as np
import pytest
from numpy_calls import CALLS, get_name, get_roles, make_operand
from numpy_oracle import run_numpy

import tazza as tz
from tazza._base.tree import get_leaves

# How an operand is taken from an array of its own.
FORMS = {
    "whole": lambda x: x,
    "reversed": lambda x: x[..., ::-1],
    "column-major": lambda x: x.T.copy().T,
    "vector": lambda x: x.ravel().copy(),
    "rank 0": lambda x: x.ravel()[:1].reshape(()),
}

METHODS = {
    "attributes": lambda x: (x.T, x.real, x.imag),
    "mT": lambda x: x.mT,
    "conj": lambda x: (x.conj(), x.conjugate()),
    "copy": lambda x: (x.copy(), x.copy("F"), copy.copy(x), copy.deepcopy(x)),
    "flatten": lambda x: (x.flatten(), x.flatten("F")),
    "ravel": lambda x: (x.ravel(), x.ravel("F")),
    "reshape": lambda x: (x.reshape(-1), x.reshape(x.shape), x.reshape(-1, 1, order="F")),
    "astype": lambda x: (x.astype(x.dtype), x.astype(x.dtype, copy=False), x.astype(x.dtype.str)),
    "astype to another": lambda x: x.astype("float64", copy=False),
    "astype in an order": lambda x: [x.astype(x.dtype, order, copy=False) for order in "CFAK"],
    "view": lambda x: (x.view(), x.view("uint32")),
    "rearranging": lambda x: (x.squeeze(), x.transpose(), x.swapaxes(0, 0), x.diagonal()),
    "identities": lambda x: (+x, x + 0, x * 1, x**1, x.round(), x.round(2), x.clip(), abs(x)),
    "no axes": lambda x: (x.sum(()), x.max(()), x.mean(()), x.prod((), keepdims=True)),
    "repeats": lambda x: (x.repeat(1), x.take(0, 0), x.cumsum()),
    "everything": lambda x: (x[...], x[()], x[None]),
    "true": lambda x: (x[True], x[np.True_]),
    "slices": lambda x: (x[:], x[1:], x[::-1], x[0, ...]),
    "ints": lambda x: (x[0], x[np.int64(1)], x[x.argmax() % 2]),
    "arrays": lambda x: (x[[0]], x[np.array(0)], x[np.array(0), ...], x[x == x], x[:, [0, 1, 2]]),
    "a traced array of rank 0": lambda x: x[np.zeros_like(x, int, shape=())],
    "iteration": lambda x: [*x],
}

# These copy or not by the layout. Where a trace does not know that, both arrays are guarded.
BY_LAYOUT = {"ravel", "reshape", "ascontiguousarray", "astype in an order"}
# NumPy has deprecated writing to its results.
READ_ONLY = {"broadcast_arrays"}


def is_refused(action):
    try:
        action()
    except (tz.TraceError, tz.DTypeError):
        return True
    return False


def get_base(array):
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


def get_memory(array):
    """What depends on no traced value may be NumPy's own array."""
    return array if type(array) is np.ndarray else array._memory


def call_on(spelling, form, arrays):
    """The first operand, and then each array among the results."""
    operands = [form(arrays[0].copy()), *(x.copy() for x in arrays[1:])]
    leaves = get_leaves(run_numpy(spelling, *operands))
    return [operands[0], *(y for y in leaves if isinstance(y, np.ndarray))]


def compare(name, spelling, form, arrays, traced):
    try:
        expected = call_on(spelling, form, arrays)
    except (TypeError, ValueError, IndexError, ArithmeticError, RuntimeError):
        return
    if is_refused(lambda: call_on(spelling, form, traced)):
        return
    for i, target in enumerate(expected):
        actual = call_on(spelling, form, traced)
        assert len(actual) == len(expected), name
        is_writable = not is_refused(lambda x=actual[i]: x.fill(1))
        if name not in READ_ONLY and is_writable != target.flags.writeable:
            yield f"array {i} is {'writable' if is_writable else 'read-only'}"
        if not is_writable or target.size == 0:
            continue
        for j, other in enumerate(expected):
            is_guarded = is_refused(actual[j].copy)
            is_reached = get_memory(actual[i]) is get_memory(actual[j])
            if is_guarded:
                if name not in BY_LAYOUT:
                    yield f"a write to array {i} bars array {j}"
            elif np.shares_memory(target, other) and not is_reached:
                yield f"array {j} misses a write to array {i}"
            # Parts of one base have one memory, even if they do not overlap.
            elif is_reached and get_base(target) is not get_base(other):
                yield f"array {j} gets a write to array {i}"


def find_faults(name, spelling, roles, forms):
    faults = []

    def audit(arrays, traced):
        # The dtype and the layout never decide together.
        for form in forms if arrays[0].dtype.kind == "f" else ["whole"]:
            found = compare(name, spelling, FORMS[form], arrays, traced)
            faults.extend(f"{name} of {form} {arrays[0].dtype}: {fault}" for fault in found)

    for dtype in ("float32", "int32"):
        arrays = [
            make_operand(role, ("array", "int32" if role in "ij" else dtype)) for role in roles
        ]
        tz.jit(lambda traced, arrays=arrays: audit(arrays, traced)).lower(arrays)
    return faults


@pytest.mark.parametrize("name", METHODS)
def test_methods_and_indexing(name):
    assert find_faults(name, METHODS[name], "x", FORMS) == []


@pytest.mark.parametrize(
    "inner",
    [
        tz.jit(lambda x: (x, x)),
        tz.jit(lambda x: (x[::-1], x.real)),
        lambda x: tz.grad(lambda y: (y.sum(), y), has_aux=True)(x),
        lambda x: tz.jvp(lambda y: y, (x,), (x,)),
        lambda x: tz.jvp(lambda y: (y, y), (x,), (x,), has_aux=True)[1:],
        lambda x: tz.vjp(lambda y: (y, x), x, has_aux=True)[::2],
        lambda x: (x + 0, *tz.vjp(lambda y: y, x)[1](x)),
    ],
    ids=["jit", "views", "grad", "jvp", "jvp's aux", "vjp", "pullback"],
)
def test_results_are_new_in_a_trace_as_they_are_outside(inner):
    def outer(x):
        own = x.copy()
        first, second = inner(own)
        first += 1
        second *= 3
        return np.stack([own, first, second])

    x = np.arange(3.0)
    assert tz.jit(outer)(x).tolist() == outer(x).tolist()


def test_a_write_to_a_result_spares_the_captured_array_that_it_came_from():
    weights = np.ones(2)
    get_weights = tz.jit(lambda: weights)

    def outer(x):
        own = get_weights()
        own += 1
        return x * own

    assert tz.jit(outer)(np.ones(2)).tolist() == [2, 2]
    assert weights.tolist() == [1, 1]


def test_functions():
    faults = []
    for function, calls in CALLS.items():
        # Ufuncs all come by their results in one way.
        is_ufunc = isinstance(getattr(function, "__self__", function), np.ufunc)
        forms = ["whole"] if is_ufunc else FORMS
        for call in calls:
            spelling = functools.partial(call, function)
            faults += find_faults(get_name(function), spelling, get_roles(call), forms)
    assert not faults, "\n".join(faults)
