"""`tz.export`, which puts several functions in one library."""

import re
from functools import partial

import numpy as np
import pytest
from c_programs import run
from numpy_oracle import assert_same, whole_numbers

import tazza as tz

VECTOR = tz.Spec(("n",), "float32")
X = np.float32([1, -2, 3])
CALLER = """
func.func private @{0}(%x: tensor<?xf32>) -> tensor<?xf32> {{
  %w = tazza.constant dense<[{1}.0, 0.0, 1.0]> : tensor<3xf32>
  %v = tensor.cast %w : tensor<3xf32> to tensor<?xf32>
  %y = tazza.multiply %x, %v : tensor<?xf32>
  return %y : tensor<?xf32>
}}
func.func @outer(%x: tensor<?xf32>) -> tensor<?xf32> {{
  %y = call @{0}(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}}
"""


@pytest.fixture
def ship(tmp_path):
    return lambda functions: tz.export(tmp_path / "k", functions, shared=True, target="x86-64")


def test_each_key_names_a_function(ship):
    @partial(tz.jit, static_argnames="mode")
    def scale(x, *, by, mode="up"):
        return x * by if mode == "up" else x / by

    def bump(x):
        x += 1

    header, library = ship(
        {
            "halve": partial(scale, VECTOR, by=2.0, mode="down"),
            "scale": partial(scale, VECTOR, by=VECTOR),
            "shift": (np.add, VECTOR, 0.5),
            "slope": (tz.grad(lambda x: (x * x).sum()), VECTOR),
            "bump": (bump, VECTOR),
            "table": lambda: X,
        }
    )
    declared = re.findall(r"^int k_([a-z]+)\(", header.read_text(), flags=re.M)
    assert declared == ["halve", "scale", "shift", "slope", "bump", "table"]
    k, x = tz.load(library), X.copy()
    k.bump(x)
    assert_same(
        [k.halve(X), k.scale(X, X), k.shift(X), k.slope(X), x, k.table()],
        [X / 2, X * X, X + 0.5, 2 * X, X + 1, X],
    )


@pytest.mark.parametrize("capture", [np.array, tz.constant])
def test_functions_share_their_weights(ship, capture):
    weights, table = capture(whole_numbers((512, 512))), capture(whole_numbers((256, 1024)))
    rows, picks = tz.Spec(("n", 512), "float32"), tz.Spec(("n",), "int64")
    functions = {
        **{f"layer{i}": (lambda x, i: x @ weights + i, rows, i) for i in range(3)},
        **{f"look{i}": (lambda x, i: tz.asarray(table)[x] + i, picks, i) for i in range(3)},
    }
    _, library = ship(functions)
    assert library.stat().st_size < weights.nbytes + table.nbytes + 500_000
    k, x = tz.load(library), whole_numbers((5, 512))
    for i in range(3):
        assert_same(k[f"layer{i}"](x), x @ weights + i)
        assert_same(k[f"look{i}"](np.array([7, 0])), table[[7, 0]] + i)


def test_functions_share_their_kernels(tmp_path):
    def count_members(**functions):
        _, library = tz.export(tmp_path / "k", functions, target="x86-64")
        return len(run("ar", "t", library).stdout.split())

    square, negate = (np.square, VECTOR), (np.negative, VECTOR)
    assert count_members(a=square) == count_members(a=square, b=square)
    assert count_members(a=square) + 1 == count_members(a=square, b=negate)


def test_the_programs_that_they_call_may_have_any_names(ship):
    one, two = (tz.parse(CALLER.format(*pair)).outer for pair in [("second", 2), ("first", 3)])
    k = tz.load(ship({"first": (one, VECTOR), "second": (two, VECTOR)})[1])
    assert (k.first(X).tolist(), k.second(X).tolist()) == ([2, 0, 3], [3, 0, 3])


def test_an_error_names_its_line(ship):
    _, library = ship({"a": (abs, VECTOR), "b": (lambda x: x[5], VECTOR)})
    with pytest.raises(tz.OutOfRangeError, match=r"test_export_several.py:\d+"):
        tz.load(library).b(X)


@pytest.mark.parametrize(
    ("functions", "error", "message"),
    [
        ([(abs, VECTOR)], tz.DTypeError, "takes a mapping"),
        ({}, tz.InvalidValueError, "no function"),
        ({"a b": (abs, VECTOR)}, tz.InvalidValueError, "identifier, not 'a b'"),
        ({"a": VECTOR}, tz.DTypeError, "'a' needs a tuple of a function"),
        ({"a": (abs, VECTOR), "b": (len, VECTOR)}, tz.TraceError, "len"),
    ],
)
def test_a_mistake_writes_nothing(tmp_path, functions, error, message):
    with pytest.raises(error, match=message):
        tz.export(tmp_path / "k", functions)
    assert not [*tmp_path.iterdir()]


def test_a_library_is_for_one_kind_of_device(tmp_path, cuda):
    functions = {
        "a": (tz.jit(lambda x: x * X, device=cuda), VECTOR),
        "b": (lambda x: x + X, VECTOR),
    }
    with pytest.raises(tz.InvalidValueError, match="'a' is for a GPU and 'b' is not"):
        tz.export(tmp_path / "k", functions)
    k = tz.load(tz.export(tmp_path / "k", functions, shared=True, target="cuda:sm_80")[1])
    x = tz.to_device(X, cuda)
    assert_same([k.a(x).to_numpy(), k.b(x).to_numpy()], [X * X, X + X])
