"""The files in test/compatibility are frozen: what fails here has broken docs/compatibility.md."""

import json
import math
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy_oracle import assert_same, sample

import tazza as tz

ROOT = Path(__file__).parents[2]
FROZEN = ROOT / "test/compatibility"
STREAMS = json.loads((FROZEN / "random_streams.json").read_text())
A, B = np.float32([-2.5, -0.25, 1.5, 7]), np.float32([2, -4, 0.5, 3])
MATRIX = np.float32([[3, -1, 2], [0.5, 4, -2]])


@pytest.fixture(scope="module")
def ops():
    return tz.load(FROZEN / "ops.mlir")


def test_every_op_is_frozen():
    declared = re.findall(r"^### `tazza\.(\w+)`", (ROOT / "docs/ops.md").read_text(), flags=re.M)
    folder = ROOT / "dialect/include/tazza/Dialect"
    kernels = (folder / "KernelOps.td").read_text() + (folder / "HostOps.td").read_text()
    internal = re.findall(r'^def \w+\s+: \w+<"(\w+)"', kernels, flags=re.M)
    frozen = re.findall(r"\btazza\.(\w+)\b(?! =)", (FROZEN / "ops.mlir").read_text())
    assert set(declared) - set(internal) == set(frozen)


def test_checkpoints_and_rules(ops):
    assert ops.steering(3) == (9, -36)


def test_stored_pickles_open():
    stored = json.loads((FROZEN / "pickles.json").read_text())
    found = {key: pickle.loads(text.encode("latin-1")) for key, text in stored.items()}
    assert len(found["names"]) > 100
    assert all(value is getattr(tz, name) for name, value in found["names"].items())
    assert_same(found["jit"](A), np.negative(A))
    assert found["grad"](3.0) == 6
    assert found["spec"] == tz.Spec(("n", 3), "float32")
    assert_same(found["module"].negate(A), -A)
    assert_same(found["module_function"](A), -A)
    assert isinstance(found["error"], FileNotFoundError)
    assert isinstance(found["error"], tz.InvalidValueError)


def test_public_names_pickle_without_their_private_modules():
    for name in tz.__all__:
        assert b"tazza._" not in pickle.dumps(getattr(tz, name)), name


def test_arithmetic(ops):
    binary = (A + B, A - B, A * B, A / B, A // B, A % B, np.maximum(A, B), np.minimum(A, B))
    unary = (-A, abs(A), np.floor(A), np.ceil(A), np.round(A))
    others = (A * B + A, np.sign(A), np.maximum(A, 0), np.clip(B, np.floor(A), abs(A)))
    assert_same(ops.arithmetic(A, B), (*binary, *unary, *others))


def test_attention(ops):
    q, v = np.float32([[1], [2]]), np.float32([[4], [8]])
    results = ops.attention(q, v, np.array([[False, True], [False, True]]))
    assert [y.ravel().tolist() for y in results] == [[0, 8], [6, 6], [1.5, 1.5]]


def test_control_flow(ops):
    large, sums = ops.control_flow(np.float32([1, -2, 3, 4]), 20.0)
    assert (large.tolist(), sums.tolist()) == (32, [8, 7, 7, 4])


def test_debugging(ops, capsys):
    with pytest.raises(FloatingPointError, match=r"'tazza\.sqrt' op made a NaN"):
        ops.debugging(np.float32([1, 4, 9, -1]))
    assert capsys.readouterr().out == "roots [1.0 2.0 3.0 nan]\n"


def test_batch(ops):
    assert_same(ops.batch(A), A * np.arange(4, dtype="f4"))


def test_resize(ops):
    results = ops.resize(np.float32([0, 7, 14, 21]))
    assert_same(results, tuple(np.float32([[5, 16], [0, 14], [0, 21]])), rtol=1e-6)


def test_math(ops):
    x = abs(A)
    ufuncs = (np.sqrt, np.exp, np.expm1, np.log, np.log1p, np.sin, np.cos, np.tanh)
    others = (np.float32([*map(math.erf, x)]), x**x, 1 / np.sqrt(x), 1 / (1 + np.exp(-x)))
    assert_same(ops.math(x), (*(f(x) for f in ufuncs), *others), rtol=1e-6)


def test_rarer_math(ops):
    x = abs(A) / 8
    names = "log2 log10 cbrt tan sinh cosh arcsin arccos arctan arcsinh arctanh sinc"
    unary = [getattr(np, name)(x) for name in names.split()]
    binary = [f(x, B) for f in (np.arctan2, np.hypot, np.logaddexp, np.fmod, np.copysign)]
    expected = (*unary, np.arccosh(unary[5]), *binary, 2 * np.tan(x) / np.cos(x) ** 2)
    assert_same(ops.rarer_math(x, B), expected, rtol=2e-6, atol=5e-6)


def test_tanh_slope(ops):
    assert_same(ops.tanh_slope(A), np.cosh(A) ** -2, rtol=2e-6)


def test_exact_power(ops):
    x = np.float32([0.3, -0.0, 1.7, 2])
    expected = np.float32([1 / x[0], -0.0, x[2] * x[2], 8])
    assert_same(ops.exact_power(x, np.float32([-1, 0.5, 2, 3])), expected)


def test_spreads(ops):
    x, mean, inv_std = MATRIX, MATRIX.mean(1), 1 / np.sqrt(MATRIX.var(1) + 0.5)
    y = (x - mean[:, None]) * inv_std[:, None]
    expected = x.std(1, ddof=1), np.linalg.norm(x, axis=1), y, mean, inv_std
    assert_same(ops.spreads(x), expected, rtol=2e-6)


def test_bits(ops):
    a, b = np.int32([-7, 0, 300, 12]), np.int32([1, 5, 3, 4])
    expected = (a & b, a | b, a ^ b, a << b, a >> b, ~a, a.astype(np.uint8), a.view(np.uint32))
    assert_same(ops.bits(a, b), expected)


def test_logic(ops):
    a, b = np.float32([1, 2, np.inf, np.nan]), np.float32([2, 2, 2, 2])
    comparisons = (a == b, a != b, a < b, a <= b, a > b, a >= b)
    assert_same(ops.logic(a, b), (*comparisons, np.isnan(a), np.isfinite(a), np.where(a < b, a, b)))


def test_reductions(ops):
    x = MATRIX
    softmax = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    totals = (x.sum(1), x.prod(1), x.max(1), x.min(1), x.mean(1), x.var(1, ddof=1))
    scans = (x.cumsum(1), x[:, ::-1].cumsum(1)[:, ::-1])
    expected = (*totals, x.argmax(1), x.argmin(1), softmax, np.log(softmax), *scans)
    assert_same(ops.reductions(x), expected, rtol=2e-6, atol=1e-6)


def test_shapes(ops):
    x = sample((4, 3))
    sources = (np.array(4), np.array(9, np.float32), np.arange(6).reshape(2, 3))
    views = (np.stack([x, x], 1), x.reshape(3, 4), x.T, x[:, ::-1], x[1:3, ::2])
    joined = (np.concatenate([x, x[:, ::-1]]), np.pad(x, [(0, 2), (1, 0)], constant_values=9))
    borders = [np.pad(x, [(0, 0), (2, 1)], mode) for mode in ("edge", "reflect", "symmetric")]
    assert_same(ops.shapes(x, 2), (*sources, *views, *joined, *borders))
    with pytest.raises(ValueError, match="5 rows are too many"):
        ops.shapes(x, 5)


def test_products(ops):
    x = MATRIX
    assert_same(ops.products(x, x > 0), (x @ x.T, (x * x * (x > 0)).sum(0)))


def test_windows(ops):
    overlaps = np.float32([A[0], A[2] + A[1], A[3], 0, 0])
    assert_same(ops.windows(A), (A.reshape(2, 2).T, overlaps, A[[0, 2, 1]]))


def test_bytes(ops):
    word, total = ops.bytes(np.uint8([[255, 2, 3, 4]]), np.int8([[-1], [10], [100], [-128]]))
    assert (word.item(), total.item()) == (0x040302FF, -255 + 20 + 300 - 512)


def test_convolutions(ops):
    x, w = np.float32([[[1, 2, 3, 4]]]), np.float32([[[1, 10]]])
    expected = [20.5, 42.5], [21, 32, 43, 4], [10, 2, 20, 3, 30, 4, 40, 0]
    assert_same(
        ops.convolutions(x, w, np.float32([0.5])), tuple(np.float32([[y]]) for y in expected)
    )


def test_indexing(ops):
    x = MATRIX
    scattered = np.stack([x[1], np.zeros(3), x[0]])[None]
    expected = (x[:, [2, 0]], x[:, [2, -1]], scattered, np.float32([3, 0.5, 4]))
    assert_same(ops.indexing(x, np.array([2, -1])), expected)


def test_channels(ops):
    x, a, b = sample((2, 4, 4)), A[:, None], B[:, None]
    total, squares, mean, var = x.sum((0, 2)), (x * x).sum((0, 2)), x.mean((0, 2)), x.var((0, 2))
    affine = (x * a + b, x * A + B, x * a, squares, total)
    statistics = (total, squares, mean, var, ((x - a) * b * x).sum((0, 2)), total)
    normalized = (x - mean[:, None]) * a / np.sqrt(var[:, None] + 0.5) + b
    expected = (*affine, *statistics, normalized, mean, var, x[:, [0, 2, 1, 3]])
    assert_same(ops.channels(x, A, B), expected, rtol=1e-5, atol=1e-5)


def test_images(ops):
    integral = np.pad(MATRIX.cumsum(0).cumsum(1), [(1, 0), (1, 0)])
    assert_same(ops.images(MATRIX), (integral, integral.cumsum(0).cumsum(1)[:2, :3]))


def test_quantization(ops):
    parameters = (np.array(1, np.float32), np.array(3, np.int32))
    rounded = (np.uint8([0, 3, 10, 255]), np.uint8([0, 4, 10, 255]))
    restored = (np.float32([-3, 0, 7, 252]), np.float32([-3, 0, 7, 124]))
    x = np.float32([-3, 0.5, 7.25, 252])
    assert_same(ops.quantization(x), (*parameters, *rounded, *restored))


def test_fills(ops):
    constant, counts = np.full((2, 3), 7, np.float32), np.float32([[0, 1, 2], [3, 4, 5]])
    expected = (constant, 7 * np.eye(2, 3, dtype=np.float32), counts, np.int32([0, 1, 0, 0, 1, 2]))
    assert_same(ops.fills(7, np.int32([2, 0, 1, 3])), expected)


def test_random_ops(ops):
    bits, *fills = ops.random(0, 0, 0)
    assert bits.tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    for result, stream in zip(fills, STREAMS["fills"][:5], strict=True):
        assert_draws(result, stream, 0)


def test_steps_and_units(ops):
    unary = [f(A) for f in (np.exp2, np.deg2rad, np.rad2deg, np.trunc, np.signbit)]
    binary = [f(A, B) for f in (np.fmax, np.fmin, np.heaviside)]
    assert_same(ops.steps_and_units(A, B), (*unary, *binary), rtol=1e-6)


def test_activations(ops):
    exact = A * (1 + np.float32([math.erf(x / math.sqrt(2)) for x in A])) / 2
    rough = A * (1 + np.tanh(math.sqrt(2 / math.pi) * (A + 0.044715 * A**3))) / 2
    total, hot = np.array(np.logaddexp.reduce(A)), np.eye(4, dtype=np.float32)[[2, 0]]
    *found, found_total, found_hot = ops.activations(A, np.array([2, 0]))
    assert_same(found, [exact, rough, A / (1 + np.exp(-A)), np.logaddexp(0, A)], atol=2e-6)
    assert_same((np.array(found_total), found_hot), (total, hot), rtol=1e-6)


def test_norms(ops):
    x = np.stack([A, B])

    def normalize(rows, scale, epsilon):
        """The result and its statistics, and the gradients if `x` is the cotangent too."""
        mean, inv_std = rows.mean(-1), (rows.var(-1) + epsilon) ** -0.5
        y, dy = (rows - mean[..., None]) * inv_std[..., None], rows * scale
        dx = dy - dy.mean(-1, keepdims=True) - y * (dy * y).mean(-1, keepdims=True)
        y, dx = y.reshape(x.shape), (dx * inv_std[..., None]).reshape(x.shape)
        return y, (mean, inv_std), (dx, (x * y).sum(0), x.sum(0))

    layer, group = normalize(x, A, 1e-5), normalize(x.reshape(2, 2, 2), 1, 0.5)
    rms = x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * A
    forward = (layer[0] * A + B, *layer[1], group[0] + B, *group[1], rms)
    assert_same(ops.norms(x, A, B), (*forward, *layer[2], *group[2]), atol=1e-5)


def test_pools(ops):
    means = np.float32([-1.375, 0.625, 4.25, 7]), np.float32([-2.75 / 3, 4.25])
    assert_same(ops.pools(A), (np.float32([-0.25, 7]), np.array([2, 3]), *means), rtol=1e-6)


def test_scatter(ops):
    x = np.arange(6, dtype=np.int8).reshape(1, 3, 2)
    found = ops.scatter(-x, np.array([2, 0, 2]), x)
    assert_same(found, np.int8([[[-2, -3], [2, 3], [-4, -5]]]))


def test_sorting(ops):
    results = [y.tolist() for y in ops.sorting(B, np.array([1]))]
    parted = results.pop(4)
    assert results == [[-4, 0.5, 2, 3], [3, 0, 2, 1], [-4, 0.5], [0.5], [3, 0], [3, 1, 2, 4]]
    assert (parted[:2], sorted(parted[2:])) == ([-4, 0.5], [2, 3])


def test_combiners(ops):
    results = ops.combiners(B.reshape(1, 4, 1), np.array([3, 0, 3, 2]))
    assert [y.ravel().tolist() for y in results] == [[-12, -6, 1.5, 3], [-4, -4, 0.5, 0.5]]


def test_updating(ops):
    assert ops.updating(np.float32([1, 2, 3, 4]), np.float32([7, 8])).tolist() == [1, 7, 3, 8]


def test_derivatives(ops):
    assert_same(ops.derivatives(A, B), (A * B, A * B))
    assert_same(ops.dot_grad(A, B), A)
    assert_same(ops.dot_vjp(A, B, 2.0), 2 * B)
    assert ops.dot_jvp(A, B, B) == B @ B


def test_special_functions(ops):
    erfc, gammaln = (np.float32([*map(f, A)]) for f in (math.erfc, math.lgamma))
    *rounded, neighbours = ops.special_functions(A, B)
    assert_same(rounded, [erfc, gammaln], rtol=1e-6)
    assert_same(neighbours, np.nextafter(A, B))


def test_random_choices(ops):
    results = ops.random_choices(np.float32([0.1, 0.9, 0.5, 0.5]), 7)
    assert [x.tolist() for x in results] == [[0, 1, 1, 1], [2, 2, 1, 1], [3, 2, 0, 1]]


def test_named_sizes(ops):
    assert ops.named(A, B) == A @ A
    with pytest.raises(ValueError, match=r"\bn\b"):
        ops.named(A, B[:3])


def assert_draws(result, stream, position):
    """Only Gaussians have a `std`; the others are exact."""
    expected = np.array(stream["values"][position], stream["dtype"]).reshape(2, 3)
    assert_same(result, expected, atol=1e-5 * stream.get("std", 0))


@pytest.mark.parametrize("stream", STREAMS["fills"], ids=lambda s: f"{s['fill']}-{s['dtype']}")
def test_random_streams(stream):
    fill = getattr(tz, stream["fill"])
    for position, where in enumerate(STREAMS["positions"]):
        keywords = {name: np.uint64(value) for name, value in where.items()}
        result = fill((2, 3), *stream["arguments"], dtype=stream["dtype"], **keywords)
        assert_draws(result, stream, position)
