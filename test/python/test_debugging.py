"""`check`, `debug.print`, TAZZA_DISABLE_JIT and TAZZA_DEBUG_NANS."""

import inspect
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy_oracle import assert_same

import tazza as tz
from tazza._base import settings

X = np.float32([1, 4, 9])


def test_check(either_jit):
    def step(level, x):
        tz.check(x >= level, "a reading fell, as in {} or {0}")
        return x, None

    run = either_jit(lambda x: tz.scan(step, x[0], x)[0])
    assert run(X) == 9
    line = step.__code__.co_firstlineno + 1
    with pytest.raises(tz.InvalidValueError, match=f"debugging.py:{line}: a reading fell"):
        run(X[::-1].copy())


def test_check_takes_any_shape_and_works_outside_jit():
    for check in tz.check, tz.jit(tz.check):
        for holds in X > 0, X[:0] > 0, True, np.True_:
            assert check(holds, "unused") is None
        for fails in X > 1, False:
            with pytest.raises(ValueError, match="too small"):
                check(fails, "too small")


def test_prints_come_in_order(either_jit, capsys):
    @either_jit
    def run(x):
        def step(i, total):
            tz.cond(x[i] > 2, lambda: tz.debug.print("{i}: {:.1f}", x[i], i=i), lambda: None)
            return total + x[i]

        tz.debug.print("start")
        total = tz.fori_loop(0, x.shape[0], step, 0.0)
        tz.debug.print("{} of {}", total, x[::-1])
        tz.check(total < 20, "too much")
        tz.debug.print("end")
        return total

    for _ in range(2):
        assert run(X) == 14
        assert capsys.readouterr().out == "start\n1: 4.0\n2: 9.0\n14.0 of [9. 4. 1.]\nend\n"
    with pytest.raises(ValueError, match="too much"):
        run(X * 2)
    assert capsys.readouterr().out.endswith("28.0 of [18.  8.  2.]\n")


@pytest.mark.parametrize(
    ("show", "expected"),
    [
        (lambda x, p: p("{{{0}}} {0!r}", x), "{[1. 4. 9.]} array([1., 4., 9.], dtype=float32)"),
        (lambda x, p: p("{x[1]} {x.shape} {name:>3}", x=x, name="{}"), "4.0 (3,)  {}"),
        (lambda x, p: p("{:.{n}f}", x / 8, n=2), "[0.12 0.50 1.12]"),
        (
            lambda x, p: p("{} {} {}", x > 1, (-x).astype("i1").view("u1"), x[:0]),
            "[False  True  True] [255 252 247] []",
        ),
        (
            lambda x, p: p("{}", {"a": (x[0] / 10, None), "b": x[:1]}),
            "{'a': (0.1, None), 'b': array([1.], dtype=float32)}",
        ),
        (
            lambda x, p: p("{}", np.outer(x[:2], x).T.astype("f2"), ordered=True),
            "[[ 1.  4.]\n [ 4. 16.]\n [ 9. 36.]]",
        ),
    ],
)
def test_formats(show, expected, capsys):
    show(X, tz.debug.print)
    tz.jit(lambda x: show(x, tz.debug.print))(X)
    assert capsys.readouterr().out == f"{expected}\n" * 2


def test_a_wrong_format_is_refused_while_tracing():
    with pytest.raises(tz.InvalidValueError, match="cannot show"):
        tz.jit(lambda x: tz.debug.print("{:d}", x)).lower(X)


def noisy_square(x):
    tz.debug.print("at {}", x)
    return x * x


def test_prints_under_transforms(capsys):
    assert tz.grad(noisy_square)(3.0) == 6
    _, pullback = tz.vjp(noisy_square, 2.0)
    assert pullback(1.0) == (4,)
    assert_same(tz.vmap(noisy_square)(X), X * X)
    assert capsys.readouterr().out == "at 3.0\nat 2.0\nat 1.0\nat 4.0\nat 9.0\n"


def test_the_backward_pass_of_a_loop_does_not_print_again(capsys):
    def power(x):
        return tz.fori_loop(0, 2, lambda i, y: noisy_square(y), x)

    assert tz.grad(power)(2.0) == 32
    assert tz.vjp(power, 2.0)[1](1.0) == (32,)
    assert capsys.readouterr().out == "at 2.0\nat 4.0\n" * 2


def test_autograd_prints_once(capsys):
    torch = pytest.importorskip("torch")
    x = torch.tensor(3.0, requires_grad=True)
    tz.jit(noisy_square)(x).backward()
    torch.autograd.grad(tz.jit(noisy_square)(x), x, create_graph=True)[0].backward()
    assert x.grad == 6 + 2
    assert capsys.readouterr().out == "at 3.0\n" * 2


def test_a_stored_program_prints(tmp_path, capsys):
    square, spec = tz.jit(noisy_square), tz.Spec(("n",), "float32")
    _, library = square.export(tmp_path / "k", spec, shared=True, target="native")
    for module in tz.load(library), tz.parse(square.lower(spec).text()):
        assert_same(module.noisy_square(X), X * X)
        assert capsys.readouterr().out == "at [1. 4. 9.]\n"


def test_an_error_of_the_stream_ends_an_endless_loop(monkeypatch):
    class Closed:
        def write(self, text):
            raise BrokenPipeError

    run = tz.jit(lambda x: tz.while_loop(lambda y: y > 0, noisy_square, x))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", Closed())
        with pytest.raises(BrokenPipeError):
            run(1.0)
    assert run(-1.0) == -1


def test_disabling_jit():
    script = """if True:
        import numpy as np, tazza as tz

        seen = []

        @tz.jit
        def run(x):
            def step(i, y):
                y[i] = tz.cond(y[i] > 1, np.sqrt, np.negative, y[i])
                seen.append(float(y[i]))
                return y

            y = tz.while_loop(lambda y: y.sum() < 5, lambda y: y * 2, tz.fori_loop(0, 3, step, x))
            return tz.scan(lambda c, v: (c + v, {"c": c}), 0.0, y, reverse=True)

        x = np.float64([1, 4, 9])
        total, sums = run(x)
        assert seen == [-1, 2, 3] and total == 8 and sums["c"].tolist() == [10, 6, 0]
        assert x.tolist() == [1, 4, 9] and run.compile_count == 0
        assert tz.scan(lambda c, v: (c + v, c), 0.0, x.astype("f4"))[1].dtype == np.float32
        assert tz.scan(lambda c, v: (c, v), 0, x[:0])[1].shape == (0,)
        square = tz.jit(lambda x: x * x)
        assert square(x, out=x) is x and x.tolist() == [1, 16, 81]
        assert tz.grad(square)(3.0) == tz.jit(tz.grad(square))(3.0) == 6
        assert tz.vmap(square)(x[:2]).tolist() == [1, 256]
        assert tz.jit(lambda x: tz.checkpoint(square)(x) + float(x[1]))(x)[0] == 17
        assert tz.jit(lambda x: x[:2] + float(x[1]))(memoryview(x)).tolist() == [17, 32]
    """
    environment = os.environ | {"TAZZA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=120)


def test_the_variable_turns_on_the_search_for_nans():
    script = "import numpy as np, tazza as tz\ntz.jit(lambda x: np.log(x) + 1)(-np.ones(2))"
    environment = os.environ | {"TAZZA_DEBUG_NANS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False
    )
    assert done.stderr.endswith("NaNError: <string>:2: 'tazza.log' op made a NaN\n")


def in_a_loop(x):
    def step(i, y):
        z = y - 2
        return np.sqrt(z) * 2  # made

    return tz.fori_loop(0, 3, step, x + 2).sum()


def in_an_output(x):
    def step(carry, row):
        small = tz.while_loop(lambda r: r > 1, lambda r: r - 1, row)
        return carry, tz.cond(row > 4, lambda: np.log(-small), lambda: small)  # made

    return tz.scan(step, 0, x)[1] + 1


def after_one_that_is_discarded(x):
    safe = np.where(x > 4, np.sqrt(x - 4), 0)
    return (safe / safe).mean()  # made


def in_a_gradient(x):
    def length(x):
        squares = ((x - X) ** 2).sum()  # made
        return np.sqrt(squares)

    return tz.grad(length)(x)


@pytest.mark.parametrize(
    "function", [in_a_loop, in_an_output, after_one_that_is_discarded, in_a_gradient]
)
def test_a_nan_is_traced_to_its_line(either_jit, function, monkeypatch):
    monkeypatch.setattr(settings, "CHECKS_NANS", True)
    lines, first = inspect.getsourcelines(function)
    line = next(first + i for i, text in enumerate(lines) if "# made" in text)
    with pytest.raises(FloatingPointError, match=f"debugging.py:{line}: .* made a NaN"):
        either_jit(function)(X)


def test_nans_that_are_given_or_discarded_pass(monkeypatch):
    monkeypatch.setattr(settings, "CHECKS_NANS", True)

    def root(x):
        return np.where(x > 0, np.sqrt(x), 0).sum()

    x = np.float32([-1, 0, 4, np.nan])
    assert tz.grad(root)(x[:3]).tolist() == [0, 0, 0.25]
    assert_same(tz.jit(lambda x: np.where(x < 0, np.nan, x + 1))(x), np.where(x < 0, np.nan, x + 1))
    with pytest.raises(tz.NaNError, match=r"tazza\.log"):
        tz.vjp(np.log, x[:1])
