"""Products of bytes, and of floats with weights that stay narrow."""

import re

import drawn_narrow
import gpu_harness
import numpy as np
import pytest
from c_programs import call_on_arm, load_with_avx512_loops, run
from numpy_oracle import assert_same

import tazza as tz

GENERATOR = np.random.default_rng(0)


def draw_bytes(shape, dtype):
    return GENERATOR.integers(0, 256, shape, np.uint8).view(dtype)


def multiply(a, b):
    return tz.matmul(a, b, dtype="int32")


def multiplies_bytes(function, *arguments):
    return "{bytes}" in tz.jit(function).lower(*arguments).text("linalg")


@pytest.mark.parametrize("target", ["native", "x86-64-v3", "x86-64"])
@pytest.mark.parametrize(
    ("a", "b", "total"),
    [
        (np.uint8([255, 255]), np.int8([127, 127]), 64770),
        (np.int8([-128, -128, 127, 127]), np.int8([-128, -128, 127, 127]), 65026),
        (np.uint8([255, 255]), np.uint8([255, 255]), 130050),
    ],
)
def test_nothing_saturates(monkeypatch, target, a, b, total):
    monkeypatch.setenv("TAZZA_TARGET", target)
    a, b = np.tile(a, (7, 16)), np.tile(b, (20, 16)).T.copy()
    assert multiplies_bytes(multiply, a, b)
    assert_same(tz.jit(multiply)(a, b), np.full((7, 20), 16 * total, np.int32))


def test_sums_of_32_bits_wrap_and_those_of_floats_do_not():
    a, b = np.full((2, 70_000), 255, np.uint8), np.full((70_000, 9), -128, np.int8)
    exact = np.full((2, 9), -255 * 128 * 70_000)
    assert_same(tz.jit(multiply)(a, b), exact.astype(np.int32))
    floats = tz.jit(lambda a, b: a.astype("float32") @ b.astype("float32"))(a, b)
    assert_same(floats, exact.astype(np.float32), rtol=1e-4)


@pytest.mark.parametrize("channels", [1792, 1856])
def test_the_deepest_transformed_convolution_is_exact(monkeypatch, channels):
    monkeypatch.setenv("TAZZA_TARGET", "x86-64-v3")
    x, w = np.full((1, 10, 10, channels), 255, "uint8"), np.full((32, 3, 3, channels), -128, "int8")
    f = tz.jit(lambda x, w: tz.conv(x.astype("int32"), w.astype("int32"), order="NHWC"))
    assert_same(f(x, w), np.full((1, 8, 8, 32), -255 * 128 * 9 * channels, np.int32))


@pytest.mark.parametrize("seed", range(90))
def test_a_drawn_problem(seed):
    drawn_narrow.check(seed)


@pytest.mark.parametrize("target", ["x86-64-v3+vnni", "x86-64-v4", "x86-64-v4+vnni"])
@pytest.mark.parametrize("seed", range(100, 106))
def test_the_loops_for_other_cpus(tmp_path, target, seed):
    problem = drawn_narrow.draw(seed)
    function = tz.jit(problem.function)
    library = load_with_avx512_loops(tmp_path, function, *problem.arguments, target=target)
    drawn_narrow.assert_right(library.function(*problem.arguments), problem)


@pytest.mark.parametrize("cpu", ["cortex-a53", "max"])
@pytest.mark.parametrize("seed", range(110, 116))
def test_on_arm(tmp_path, cpu, seed):
    problem = drawn_narrow.draw(seed)
    dtype = tz.jit(problem.function)(*problem.arguments).dtype
    (result,) = call_on_arm(
        tmp_path, problem.function, problem.arguments, [dtype], dynamic=False, cpu=cpu
    )
    drawn_narrow.assert_right(result, problem)


@pytest.mark.parametrize("seed", range(120, 126))
def test_on_a_gpu(cuda, seed):
    problem = drawn_narrow.draw(seed)
    result = gpu_harness.run(tz.jit(problem.function), *problem.arguments)
    drawn_narrow.assert_right(result, problem)


@pytest.mark.parametrize(
    ("target", "instructions"),
    [("x86-64-v3", {"vpmaddwd", "vpdpbusd"}), ("x86-64-v2", {"pmaddwd"}), ("aarch64", {"sdot"})],
)
def test_a_library_has_code_for_cpus_with_dot_products(tmp_path, target, instructions):
    specs = tz.Spec((32, 64), "uint8"), tz.Spec((64, 48), "int8")
    _, library = tz.jit(multiply).export(tmp_path / "bytes", *specs, target=target)
    code = run("llvm-objdump-22", "-d", library, text=True, check=True).stdout
    assert set(re.findall(r"\b(?:v?pmaddwd|vpdpbusd|sdot)\b", code)) == instructions


def test_the_named_ops_multiply_bytes():
    x, w = GENERATOR.standard_normal((9, 64), "float32"), draw_bytes((64, 24), "int8")

    def layer(x, w):
        scale, zero = tz.choose_qparams(x)
        return tz.fake_quantize(x, scale, zero) @ tz.dequantize(w, np.float32(0.5), np.int32(3))

    assert multiplies_bytes(layer, x, w)
    assert_same(tz.jit(layer)(x, w), layer(x, w), atol=1e-2)


@pytest.mark.parametrize(
    "widen",
    [
        lambda q, zero: q.astype("float32") * np.arange(32, dtype="float32"),
        lambda q, zero: q.astype("float32") - 0.5,
        lambda q, zero: q.astype("float32") - 300,
        lambda q, zero: (q.astype("int32") - zero).astype("float32"),
        lambda q, zero: (q.astype("uint16") - np.uint16(3)).astype("float32"),
        lambda q, zero: np.pad(q[:, 1:].astype("float32") - 3, [(0, 0), (1, 0)], constant_values=1),
    ],
)
def test_other_formulas_keep_their_meaning(widen):
    arguments = draw_bytes((5, 32), "uint8"), np.array(10**6, "int32"), draw_bytes((32, 9), "int8")

    def layer(q, zero, w):
        return widen(q, zero) @ w.astype("float32")

    expected = widen(*arguments[:2]).astype("float64") @ arguments[2]
    assert_same(
        tz.jit(layer)(*arguments), expected.astype("float32"), atol=1e-5 * abs(expected).max()
    )


def test_activations_stay_bytes():
    filters = [draw_bytes((32, 32, 3, 3), "int8") for _ in range(3)]
    scale, zero = np.float32(0.25), np.int32(7)

    def store(x):
        return tz.dequantize(tz.quantize(x, scale, zero), scale, zero)

    def convolve(x, w):
        return store(tz.conv(x, tz.dequantize(w, scale, np.int32(0)), padding=1))

    def net(q):
        x = store(tz.max_pool(convolve(tz.dequantize(q, scale, zero), filters[0]), 2))
        x = store(x + convolve(x, filters[1]))
        x = store(tz.channel_shuffle(np.concatenate([x[:, :16], x[:, 16:] * 2], 1), 2))
        return tz.quantize(convolve(x, filters[2]), scale, zero)

    text = tz.jit(net).lower(tz.Spec((1, 32, 12, 12), "uint8")).text("linalg")
    assert text.count("{bytes}") == 3
    assert not re.search(r"tensor\.empty.*f32", text)


@pytest.mark.parametrize("rows", [1, 50])
def test_nibbles_are_never_stored_as_floats(tmp_path, rows):
    pairs, scales = draw_bytes((1024, 32, 16), "uint8"), np.ones((1024, 32, 1), "float16")

    @tz.jit
    def layer(x):
        codes = np.stack([tz.asarray(pairs) & 15, tz.asarray(pairs) >> 4], -1)
        w = (codes.reshape(1024, 32, 32).astype("float32") - 8) * tz.asarray(scales)
        return x @ w.reshape(1024, 1024).T

    x = np.ones((rows, 1024), "float32")
    (kernel,) = tz.profile(layer, x).kernels
    assert kernel.bytes < 1.1 * (pairs.nbytes + scales.nbytes) + 2 * x.nbytes
    _, library = layer.export(tmp_path / "layer", tz.Spec(x.shape, x.dtype), target="x86-64-v3")
    assert library.stat().st_size < 1.5 * pairs.nbytes


def test_nibbles_whose_columns_lie_in_another_order():
    pairs, x = draw_bytes((5, 130, 48), "uint8"), draw_bytes((2, 130), "int8").astype("float32")

    def layer(x, pairs):
        codes = np.stack([pairs & 15, pairs >> 4], -1).reshape(5, 130, 96)
        return np.einsum("mk,hkn->mnh", x, codes.astype("float32"))

    assert_same(tz.jit(lambda x: layer(x, tz.asarray(pairs)))(x), layer(x, pairs))


def test_a_gradient_passes_a_quantized_product():
    q, w = draw_bytes((4, 32), "uint8") // 16, draw_bytes((32, 9), "int8")

    def loss(scale):
        return ((tz.asarray(q).astype("float32") * scale) @ tz.asarray(w).astype("float32")).sum()

    assert tz.grad(loss)(np.float32(2)) == (q.astype("int64") @ w).sum()


@pytest.mark.parametrize(
    ("left", "right"), [(1e20, 1e20), (1e-22, 1e-22), (1e35, 1e-35), (1e-35, 1e35)]
)
def test_scales_near_the_ends_of_the_range(left, right):
    a, b = np.full((2, 64), 200, "uint8"), np.zeros((64, 9), "int8")
    b[:, 1] = 100
    f = tz.jit(lambda a, b, s, t: (a.astype("float32") * s) @ (b.astype("float32") * t))
    with np.errstate(over="ignore"):
        expected = ((a * left) @ (b * right)).astype("float32")
    assert_same(f(a, b, np.float32(left), np.float32(right)), expected, rtol=1e-5)


def test_a_scale_keeps_the_sums_of_large_rows_in_range():
    w, scales = np.full((128, 256), 100, "int8"), np.full((128, 1), 2.0**-20, "float32")
    w[1, 0], scales[1] = 0, np.inf
    f = tz.jit(lambda x: x @ (tz.asarray(w).astype("float32") * scales).T)
    expected = np.full((1, 128), 25600 * 2.0**100, "float32")
    expected[0, 1] = np.nan
    assert_same(f(np.full((1, 256), 2.0**120, "float32")), expected)
