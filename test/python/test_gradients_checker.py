"""`tz.testing.check_grads` accepts right derivatives, and catches wrong ones."""

import subprocess
import sys

import numpy as np
import pytest
from numpy_oracle import sample

import tazza as tz

X = sample(50, "float64")


def check_grads(function, *args, **options):
    tz.testing.check_grads(tz.jit(function, optimize=False), *args, **options)


def test_takes_containers_and_leaves_other_values_alone():
    def function(parameters, indices, name):
        return {name: parameters["w"][indices] * parameters["b"], "best": parameters["w"].argmax()}

    tz.testing.check_grads(function, ({"w": X, "b": 0.5}, np.array([1, 1, 7]), "y"), order=1)


@pytest.mark.parametrize(("mode", "name"), [("fwd", "jvp"), ("rev", "vjp")])
class TestCatches:
    def test_a_small_error_in_one_element(self, mode, name):
        def function(x):
            return np.sin(x) + 1e-3 * tz.stop_gradient(x) * (np.arange(50) == 7)

        with pytest.raises(AssertionError, match=f"the {name} of f is wrong"):
            check_grads(function, [X], order=1, modes=[mode])

    def test_an_error_beside_a_much_larger_derivative(self, mode, name):
        with pytest.raises(AssertionError, match="float result 1 and float input 1"):
            check_grads(lambda x, y: (1e9 * x, tz.stop_gradient(y)), [X, X], modes=[mode])

    def test_an_error_in_float32(self, mode, name):
        with pytest.raises(AssertionError, match=name):
            check_grads(lambda x: x + 0.05 * tz.stop_gradient(x), [sample(50)], modes=[mode])

    def test_an_error_in_the_second_order_only(self, mode, name):
        def square(x):
            constant = tz.stop_gradient(x)
            return constant * (2 * x - constant)

        check_grads(square, [X], order=1, modes=[mode])
        with pytest.raises(AssertionError, match=f"the {name} of {name} of f is wrong"):
            check_grads(square, [X], modes=[mode])

    def test_nan(self, mode, name):
        with pytest.raises(AssertionError, match="gives nan"):
            check_grads(
                lambda x: np.where(x > 0, np.sqrt(x) * x, 0) + np.sqrt(x * 0), [X], 1, [mode]
            )


def test_tolerances_can_be_widened():
    check_grads(lambda x: x + 1e-3 * tz.stop_gradient(x), [X], order=1, rtol=1e-2)


@pytest.mark.parametrize(
    ("function", "args", "options", "message"),
    [
        (np.sin, X, {}, "tuple of arguments"),
        (np.sin, (3,), {}, "holds no floats"),
        (np.argmax, (X,), {}, "returns no floats"),
        (np.sin, (X,), {"order": 0}, "at least 1"),
        (np.sin, (X,), {"modes": ["forward"]}, "'fwd', 'rev' or both"),
        (np.sin, (X,), {"modes": []}, "'fwd', 'rev' or both"),
    ],
)
def test_refuses_to_check_nothing(function, args, options, message):
    with pytest.raises(tz.Error, match=message):
        tz.testing.check_grads(function, args, **options)


def test_is_imported_on_first_use():
    code = "import sys, tazza; assert 'tazza.testing' not in sys.modules; tazza.testing.check_grads"
    subprocess.run([sys.executable, "-c", code], check=True)
