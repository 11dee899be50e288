"""Integers of under 8 bits and floats of up to 8, and the formulas of quantization."""

import pickle
import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx_models import assert_same, draw, make_node, parse, run_node

import tazza as tz
from tazza.onnx import InferenceSession, load
from tazza.onnx.__main__ import main

INT4, E4M3 = ml_dtypes.int4, ml_dtypes.float8_e4m3fn
INTEGERS = [INT4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
FLOATS = [
    E4M3,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
    ml_dtypes.float4_e2m1fn,
]
POWER = ml_dtypes.float8_e8m0fnu


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def list_values(dtype):
    bits = (ml_dtypes.iinfo if dtype in INTEGERS else ml_dtypes.finfo)(dtype).bits
    return np.arange(2**bits, dtype=np.uint8).view(dtype)


def pick(dtype, *shape):
    values = list_values(dtype)
    return np.random.default_rng(shape).choice(values[np.isfinite(values.astype("f4"))], shape)


def cast(x, dtype, **options):
    return run_node("Cast", [x], opset=25, to=code_of(dtype), **options)


def assert_identical(actual, expected):
    """Signs of zeros count, and those of NaNs do not."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    ours, theirs = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(np.signbit(ours[ours == 0]), np.signbit(theirs[theirs == 0]))


def check_reference(model, feeds, **options):
    actual = InferenceSession(model, **options).run(None, feeds)
    for pair in zip(actual, ReferenceEvaluator(model).run(None, feeds), strict=True):
        assert_identical(*pair)


def list_constants(model, *inputs):
    """The types of the arrays that lie beside the code."""
    text = tz.jit(load(model)).lower(*inputs).text("tazza")
    return sorted(re.findall(r"dense_resource<\w+> : tensor<(\w+)>", text))


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS, POWER])
def test_every_code_has_its_value(dtype):
    values = list_values(dtype)
    assert_identical(cast(values, np.float32), values.astype(np.float32))


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_round_to_the_nearest_even(dtype, saturate):
    # Every tie is a float16.
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    halves = halves[np.isfinite(halves)]
    special = np.float32([np.inf, -np.inf, 3e38, -3e38] + [np.nan] * (dtype is not FLOATS[-1]))
    x = np.concatenate([halves, np.nextafter(halves, 1e9), np.nextafter(halves, -1e9), special])
    greatest = float(ml_dtypes.finfo(dtype).max) if saturate else np.inf
    assert_identical(cast(x, dtype, saturate=saturate), x.clip(-greatest, greatest).astype(dtype))


def test_wide_numbers_round_once():
    assert cast(np.float64([1.0625, 1.0625 + 1e-12, 1e300]), E4M3).tolist() == [1, 1.125, 448]
    assert cast(np.int64([17, 19, -(2**62)]), E4M3).tolist() == [16, 20, -448]


def test_powers_of_two_round_as_asked():
    x = np.float32([0, 2.0**-140, 2.0**-127, 1, 1.25, 1.5, 2.0**127, 3e38, np.inf, np.nan])
    for mode, middle in ("up", [128, 128]), ("down", [127, 127]), ("nearest", [127, 128]):
        codes = cast(x, POWER, round_mode=mode).view(np.uint8)
        assert codes.tolist() == [0, 0, 0, 127, *middle, 254, 254, 254, 255]
    codes = cast(x, POWER, round_mode="nearest", saturate=0).view(np.uint8)
    assert codes.tolist() == [255, 255, 0, 127, 127, 128, 254, 255, 255, 255]


def test_integers_wrap_in_a_cast_and_saturate_in_quantization():
    assert cast(np.int32([7, 8, -9, 259]), INT4).tolist() == [7, -8, 7, 3]
    x = np.float32([2.5, 99, -np.inf, np.nan])
    assert run_node("QuantizeLinear", [x, np.float32(1), np.array(1, INT4)]).tolist() == [
        3,
        7,
        -8,
        1,
    ]


@pytest.mark.parametrize("storage", ["raw", "listed", "external"])
@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        (INT4, (3, 70)),
        (INT4, (3, 67)),
        (INT4, ()),
        (INT4, (0, 3)),
        (INTEGERS[2], (3, 6)),
        (E4M3, ()),
    ],
)
def test_initializers(dtype, shape, storage, tmp_path):
    w = np.asarray(pick(dtype, *shape))
    model = parse("() => (w, y) { y = Cast<to = 1>(w) }", opset=25, w=w)
    if storage == "listed":
        tensor = model.graph.initializer[0]
        tensor.int32_data.extend(tensor.raw_data)
        tensor.ClearField("raw_data")
    external = {"save_as_external_data": storage == "external", "size_threshold": 1}
    onnx.save(model, tmp_path / "model.onnx", **external)
    session = pickle.loads(pickle.dumps(InferenceSession(tmp_path / "model.onnx")))
    for pair in zip(session.run(None, {}), (w, w.astype(np.float32)), strict=True):
        assert_identical(*pair)


def test_an_initializer_of_the_wrong_length():
    model = parse("() => (w) {}", w=pick(INT4, 5))
    model.graph.initializer[0].raw_data += b"\0"
    with pytest.raises(tz.InvalidValueError, match="needs 3 bytes, but it has 4"):
        load(model)


def test_weights_reach_the_compiler_as_the_file_has_them():
    text = """(float[1, 64] x) => (y) {
        a = DequantizeLinear<axis = 0, block_size = 16>(nibbles, scales)
        b = Cast<to = 1>(halves)
        c = Cast<to = 1>(eighths)
        h = MatMul(x, a)  i = MatMul(h, b)  y = MatMul(i, c)
    }"""
    weights = {"nibbles": pick(INT4, 64, 32), "scales": draw(4, 32), "eighths": pick(E4M3, 48, 8)}
    model, x = parse(text, halves=draw(32, 48, dtype=np.float16), **weights), draw(1, 64)
    assert list_constants(model, x) == ["32x48xf16", "48x8xui8", "4x32xf32", "64x16xui8"]
    assert_same([load(model)(x)], ReferenceEvaluator(model).run(None, {"x": x}))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("dtype", "sizes", "options"),
    [
        (INT4, (6, 3), {"axis": -1, "block_size": 4}),
        (INT4, (2, 10), {"axis": 0, "block_size": 3}),
        (ml_dtypes.uint4, (1, 10), {"axis": 0, "block_size": 1000}),
        (ml_dtypes.uint2, (10,), {"axis": 1}),
        (np.int8, (6, 2), {"axis": 1, "block_size": 7}),
        (E4M3, (6, 5), {"axis": 1, "block_size": 2}),
    ],
)
def test_quantization_by_axes_and_blocks(dtype, sizes, options, dynamic):
    x, scale = 4 * draw(6, 10), abs(draw(*sizes)) + 0.25
    zero = (abs(draw(*sizes)) * (dtype is not E4M3)).astype(dtype)
    model, feeds = make_node("QuantizeLinear", [x, scale, zero], opset=25, **options)
    model.graph.node.append(
        helper.make_node("DequantizeLinear", ["y0", "x1", "x2"], ["z"], **options)
    )
    model.graph.output.append(helper.make_empty_tensor_value_info("z"))
    check_reference(model, feeds, dynamic=dynamic)


def test_scales_may_be_powers_of_two():
    q, scale = pick(FLOATS[-1], 2, 8), np.float32([[1, 4], [0.5, 2]])
    y = run_node(
        "DequantizeLinear", [q, scale.astype(POWER)], opset=25, block_size=4, output_dtype=1
    )
    assert_identical(y, q.astype(np.float32) * scale.repeat(4, 1))


@pytest.mark.parametrize(
    ("scale", "options", "message"),
    [
        ((3,), {}, "3 scales or zero points for an axis of 8"),
        ((2, 3), {"block_size": 4}, "axis 1 of its scales or zero points has size 3, not 2"),
        ((2,), {"block_size": 4}, "need rank 2, not 1"),
        ((2, 2), {}, "must be a vector"),
        ((2, 2), {"block_size": -4}, "cannot have -4 elements"),
    ],
)
def test_scales_that_do_not_fit(scale, options, message):
    with pytest.raises(tz.InvalidValueError, match=message):
        run_node("DequantizeLinear", [pick(INT4, 2, 8), draw(*scale)], **options)


def test_operators_that_move_narrow_types():
    text = """(int4[2, 3] x) => (y, sizes, filled, bits) {
        a = Transpose(w)
        b = Concat<axis = 0>(x, a)
        c = Pad(b, pads, fill)
        y = Flatten<axis = 0>(c)
        sizes = Shape(c)
        filled = ConstantOfShape<value = int4[1] {13}>(sizes)
        bits = BitCast<to = 21>(x)
    }"""
    x, w, fill = pick(INT4, 2, 3), pick(INT4, 3, 1), np.array(-2, INT4)
    y, sizes, filled, bits = load(parse(text, opset=26, w=w, pads=[0, 1, 0, 0], fill=fill))(x)
    assert_identical(y, np.hstack([np.full((3, 1), fill), np.vstack([x, w.T])]).reshape(1, 12))
    assert (sizes.tolist(), filled.dtype, filled.tolist()) == ([3, 4], INT4, [[-3] * 4] * 3)
    assert_identical(bits, x.view(ml_dtypes.uint4))


def test_branches_and_loops_carry_narrow_types():
    text = """(float8e4m3fn[3, 3] x, float limit, int64 n) => (chosen, last, all, held, rows) {
        c = Greater(limit, zero)
        chosen = If(c)<then_branch = t () => (a) { a = Transpose(x) }, else_branch = e () => (w) {}>
        last, all = Loop(n, , x)<body = b (i, go, s) => (go, u, s) { u = Transpose(s) }>
        held, rows = Scan<num_scan_inputs = 1, scan_input_axes = [1],
            body = r (p, q) => (p, q) {}>(w, x)
    }"""
    x, w = pick(E4M3, 3, 3), np.eye(3).astype(E4M3)
    net = load(parse(text, w=w, zero=np.float32(0)))
    for pair in zip(net(x, 1.0, 3), (x.T, x.T, np.stack([x, x.T, x]), w, x.T), strict=True):
        assert_identical(*pair)
    assert_identical(net(x, -1.0, 3)[0], w)


def test_other_operators_on_floats_of_8_bits():
    x = np.float32([[1, -np.inf, np.nan]]).astype(FLOATS[2])
    assert run_node("IsNaN", [x]).tolist() == [[False, False, True]]
    assert run_node("IsInf", [x]).tolist() == [[False, True, False]]
    assert_identical(run_node("Dropout", [x], opset=22), x)
    a, one, zero = np.float32([[1.5, 2], [3, -4]]).astype(E4M3), np.float32(1), np.array(0, E4M3)
    y = run_node("QLinearMatMul", [a, one, zero, a, one, zero, np.float32(2), zero])
    assert (y.dtype, y.tolist()) == (E4M3, [[4, -2.5], [-3.75, 11]])
    with pytest.raises(tz.DTypeError, match="cannot take float8_e5m2; cast or dequantize"):
        run_node("Neg", [x])


NEGATE = "(int4[n] x) => (int4[n] y) { a = Cast<to = 3>(x)  b = Neg(a)  y = Cast<to = 22>(b) }"


def test_feeds():
    net = load(parse(NEGATE))
    assert net([3, -2]).tolist() == [-3, 2]
    for wrong in np.uint8([3]), [0.5]:
        with pytest.raises(tz.DTypeError, match="must be an array of int4"):
            net(wrong)


def test_traces_and_libraries_take_codes(tmp_path):
    codes, model = np.uint8([3, 14, 0xF1]), parse(NEGATE)
    assert tz.vmap(load(model))(np.stack([codes, codes])).tolist() == [[13, 2, 15]] * 2
    onnx.save(model, tmp_path / "model.onnx")
    main([str(tmp_path / "model.onnx"), "-o", str(tmp_path / "net.mlir")])
    assert tz.load(tmp_path / "net.mlir").run(codes).tolist() == [13, 2, 15]


def test_zero_points_that_are_all_equal_are_not_stored():
    text = "(float[1, 4] x) => (y) { v = DequantizeLinear(w, s, z)  y = MatMul(x, v) }"
    w, s, x = (50 * draw(4, 300)).astype(np.int8), draw(300), draw(1, 4)
    for zero in 0, 5:
        model = parse(text, w=w, s=s, z=np.full(300, zero, np.int8))
        assert list_constants(model, x) == ["300xf32", "4x300xi8"]
        assert_same([load(model)(x)], [x @ ((w.astype("f4") - zero) * s)])


@pytest.mark.parametrize(
    ("a", "b", "total"),
    [
        (np.uint8([255, 255]), np.int8([127, 127]), 64770),
        (np.int8([-128, -128, 127, 127]), np.int8([-128, -128, 127, 127]), 65026),
    ],
)
@pytest.mark.parametrize("copies", [1, 32])
def test_products_of_bytes_never_saturate(a, b, total, copies):
    rows, w = np.tile(a, (copies, copies)), np.tile(b[:, None], (copies, copies))
    expected = np.full((copies, copies), total * copies)
    assert (run_node("MatMulInteger", [rows, w]) == expected).all()
    text = f"""({a.dtype}[m, k] q) => (sums, y) {{
        sums = MatMulInteger(q, w)
        a = DequantizeLinear(q, one)  b = DequantizeLinear(w, one)  y = MatMul(a, b)
    }}"""
    for y in load(parse(text, w=w, one=np.float32(1)))(rows):
        assert (y == expected).all()


def test_a_quantized_convolution_pads_with_the_zero_point():
    text = """(uint8[1, 1, 3] q) => (sums, y, rounded) {
        sums = ConvInteger<pads = [1, 1]>(q, w, z)
        a = DequantizeLinear(q, one, z)  b = DequantizeLinear(w, one)
        y = Conv<pads = [1, 1]>(a, b)
        rounded = QLinearConv<pads = [1, 1]>(q, one, z, w, one, none, one, none)
    }"""
    constants = {"w": np.uint8([[[1, 2, 3]]]), "z": np.uint8(128), "none": np.uint8(0)}
    for y in load(parse(text, one=np.float32(1), **constants))(np.uint8([[[130, 131, 132]]])):
        assert y.tolist() == [[[13, 20, 11]]]


def test_a_negative_scale_turns_a_pool_around():
    text = """(uint8[1, 1, 2] q) => (y) {
        x = DequantizeLinear(q, s)  p = MaxPool<kernel_shape = [2]>(x)  y = QuantizeLinear(p, s)
    }"""
    assert load(parse(text, s=np.float32(-0.5)))(np.uint8([[[1, 5]]])).tolist() == [[[1]]]
