"""ONNX Runtime's own operators and the models that its tools write, against its results."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import assert_same, compare, draw, make_node, open_peer, parse

import tazza as tz
from tazza.onnx import InferenceSession, load


def draw_bytes(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)


def make_contrib(operator, inputs, fed=(0,), opset=None, **attributes):
    """The inputs that are not `fed` are initializers."""
    model, arrays = make_node(operator, inputs, domain="com.microsoft", **attributes)
    model.opset_import.add(domain="com.microsoft", version=1)
    if opset:
        model.graph.node[0].attribute.append(helper.make_attribute("opset", opset))
    feeds = {f"x{i}": arrays.pop(f"x{i}") for i in fed}
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in arrays.items())
    for declared in [x for x in model.graph.input if x.name in arrays]:
        model.graph.input.remove(declared)
    return model, feeds


def check(operator, inputs, tolerance=1e-5, dynamic=False, **options):
    model, feeds = make_contrib(operator, inputs, **options)
    (ours,) = InferenceSession(model, dynamic=dynamic).run(None, feeds)
    (theirs,) = open_peer(model).run(None, feeds)
    if theirs.dtype.kind == "f":
        assert_same([ours], [theirs], tolerance)
        return
    # The order of the float operations moves a few results across a tie.
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    errors = abs(ours.astype(int) - theirs)
    assert errors.max() <= 1
    assert errors.mean() < 0.02
    assert len(np.unique(theirs)) > 3


def make_blocks(k, n, bits, size, zeros=None, dtype=np.float32):
    count = -(-k // size)
    points = {
        None: None,
        "packed": draw_bytes(n, -(-count * bits // 8)),
        "floats": 2 ** (bits - 1) + draw(n, count, dtype=dtype),
    }[zeros]
    weights = [draw_bytes(n, count, size * bits // 8), draw(n, count, dtype=dtype), points]
    return weights, {"K": k, "N": n, "bits": bits, "block_size": size}


@pytest.mark.parametrize("k", [64, 70])
@pytest.mark.parametrize(
    ("bits", "zeros"),
    [(4, None), (4, "packed"), (4, "floats"), (8, None), (8, "packed"), (2, None), (2, "packed")],
)
def test_a_product_with_blocks(bits, zeros, k):
    weights, options = make_blocks(k, 9, bits, 32, zeros)
    check("MatMulNBits", [draw(2, 3, k), *weights, None, draw(9)], **options)


def test_other_forms_of_a_product_with_blocks():
    (b, scales, zeros), options = make_blocks(40, 20, 4, 16, "packed")
    check("MatMulNBits", [draw(40), b, scales.ravel(), zeros.ravel()], **options)
    check("MatMulNBits", [draw(5, 40), b, scales], dynamic=True, fed=(0, 1, 2), **options)
    check("MatMulNBits", [draw(0, 40), b, scales], **options)
    check("MatMulNBits", [draw(1, 40), b[:0], scales, None, None, draw(20)], **options)
    halves = [draw(1, 40, dtype=np.float16), b, scales.astype(np.float16)]
    check("MatMulNBits", halves, tolerance=4e-3, **options)


def test_a_product_with_blocks_has_a_gradient_and_packed_weights():
    weights, options = make_blocks(64, 30, 4, 16)
    net = load(make_contrib("MatMulNBits", [draw(1, 64), *weights], accuracy_level=4, **options)[0])
    slopes = tz.grad(lambda x: net(x).sum())(draw(1, 64))
    assert_same([slopes[0]], [net(np.eye(64, dtype=np.float32)).sum(1)])
    assert "tensor<30x4x8xui8>" in tz.jit(net).lower(draw(1, 64)).text("tazza")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"K": 48}, "its rows have 64 elements, but its weights take 48"),
        ({"N": 5}, r"its weights have 96 elements, but the shape \[5, 4, 8\] has 160"),
        ({"block_size": 24}, "a power of 2 from 16 on, not 24"),
        ({"bits": 3}, "'MatMulNBits' with bits = 3"),
        ({"weight_prepacked": 1}, "with weight_prepacked = 1"),
        ({"sparse": 1}, "the attribute 'sparse'"),
        ({"K": None}, "lacks the attribute 'K'"),
    ],
)
def test_blocks_that_do_not_fit(change, message):
    weights, options = make_blocks(64, 3, 4, 16)
    model, feeds = make_contrib("MatMulNBits", [draw(1, 64), *weights], **options | change)
    with pytest.raises(tz.Error, match=message):
        load(model)(**feeds)


def test_what_is_unknown_is_refused_at_load():
    with pytest.raises(tz.UnsupportedError, match=r"the operator 'com\.microsoft\.Tokenizer'"):
        load(make_contrib("Tokenizer", [draw(2)])[0])
    weights, options = make_blocks(16, 3, 4, 16)
    model, _ = make_contrib("MatMulNBits", [draw(16), *weights, np.zeros(16, "i4")], **options)
    with pytest.raises(tz.UnsupportedError, match="the input 'g_idx' of 'MatMulNBits'"):
        load(model)
    model.opset_import[-1].version = 2
    with pytest.raises(tz.UnsupportedError, match=r"opset 2 of 'com\.microsoft'"):
        load(model)


@pytest.mark.parametrize("table", [0, 1])
def test_a_product_with_a_table(table):
    inputs = [draw(3, 21), draw_bytes((21 * 7 + 1) // 2), draw(10)]
    check("MatMulBnb4", inputs, K=21, N=7, block_size=16, quant_type=table)


def count_bytes_read(model, x):
    return sum(kernel.bytes for kernel in tz.profile(tz.jit(load(model)), x).kernels)


def test_weights_from_a_table_stay_packed():
    inputs = [draw(1, 512), draw_bytes(512 * 256), draw(512 * 8)]
    options = {"K": 512, "N": 512, "block_size": 64, "quant_type": 1}
    check("MatMulBnb4", inputs, **options)
    model, _ = make_contrib("MatMulBnb4", inputs, **options)
    assert count_bytes_read(model, inputs[0]) < 1.1 * sum(x.nbytes for x in inputs)


@pytest.mark.parametrize(
    ("dtype", "columns", "block", "has_zeros"),
    [
        (ml_dtypes.int4, 512, 32, True),
        (ml_dtypes.int4, 509, 0, False),
        (ml_dtypes.uint4, 512, 0, True),
        (ml_dtypes.int2, 512, 64, False),
        (ml_dtypes.float4_e2m1fn, 512, 32, False),
    ],
)
def test_a_dequantized_matrix_stays_packed(dtype, columns, block, has_zeros):
    bits, x = 2 if dtype == ml_dtypes.int2 else 4, draw(1, 1024)
    shape = (1024 // block, columns) if block else (columns,)
    q, zeros = ((draw_bytes(*s) % 2**bits).view(dtype) for s in ((1024, columns), shape))
    arrays = {"q": q, "scales": draw(*shape), **({"zeros": zeros} if has_zeros else {})}
    model = onnx.parser.parse_model(f"""
        <ir_version: 11, opset_import: ["": 25]>
        layer (float[1, 1024] x) => (float[1, {columns}] y) {{
            w = DequantizeLinear<axis = {int(not block)}, block_size = {block}>({",".join(arrays)})
            y = MatMul(x, w)
        }}""")
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    steps = q.astype("f4").reshape(-1, block or 1024, columns)
    steps -= has_zeros * zeros.astype("f4").reshape(-1, 1, columns)
    weights = (steps * arrays["scales"].reshape(-1, 1, columns)).reshape(q.shape)
    assert_same([load(model)(x)], [x @ weights], 1e-4)
    stored = q.size * bits // 8 + arrays["scales"].nbytes
    assert count_bytes_read(model, x) < 1.2 * stored


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(
    ("dtype", "shape", "scales", "zeros", "options"),
    [
        (ml_dtypes.int4, (5, 40), (5, 3), (5, 3), {}),
        (ml_dtypes.uint4, (5, 33), (5, 3), (5, 3), {"gather_axis": -1}),
        (ml_dtypes.uint4, (40, 5), (3, 5), (3, 5), {"gather_axis": 1, "quantize_axis": 0}),
        (np.uint8, (5, 24), (5, 3), (5, 2), {}),
        (np.uint8, (5, 12), (5, 3), (5, 1), {"bits": 2}),
        (np.uint8, (5, 48), (5, 3), (5, 3), {"bits": 8}),
    ],
)
def test_a_gather_of_blocks(dtype, shape, scales, zeros, options, has_zeros):
    indices = np.int64([[4, 0, -1], [-5, 2, 99]])
    inputs = [draw_bytes(*shape, dtype=dtype), indices, draw(*scales)]
    inputs += [draw_bytes(*zeros, dtype=dtype)] * has_zeros
    check("GatherBlockQuantized", inputs, fed=(1,), block_size=16, **options)


def test_a_gather_of_floats_with_one_scale():
    inputs = [draw(5, 20).astype(ml_dtypes.float8_e4m3fn), np.int32([3, 1]), draw(1, 1)]
    check("GatherBlockQuantized", inputs, fed=(1,), block_size=0)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_operators_on_bytes(dtype):
    def quantized(scale, zero, *shape):
        point = dtype(zero + np.iinfo(dtype).min)
        return [draw_bytes(*shape, dtype=dtype), np.float32(scale), point][not shape :]

    a, b = quantized(0.0313, 120, 2, 5, 6, 7), quantized(0.0171, 128, 5, 1, 7)
    y, unit = quantized(0.0437, 101), quantized(1 / 256, 0)
    check("QLinearAdd", [*a, *b, *y])
    check("QLinearMul", [*a, *b, *y])
    check("QLinearSigmoid", [*a, *unit])
    check("QLinearLeakyRelu", [*a, *y], alpha=0.2)
    check("QLinearWhere", [draw(6, 7) > 0, *a, *b, *y])
    check("QLinearConcat", [*y, *a, *quantized(0.0437, 101, 2, 3, 6, 7)], fed=(2,), axis=-3)
    if dtype is np.uint8:
        check("QLinearSoftmax", [*a, *unit], axis=1, opset=13)
        check("QLinearSoftmax", [*a, *unit], axis=2, opset=11)
    else:
        check("QLinearGlobalAveragePool", [*a, *quantized(0.011, 90)])
        check("QLinearAveragePool", [*a, *y], kernel_shape=[2, 2], ceil_mode=1, strides=[2, 2])
    layout = {"channels_last": int(dtype is np.int8)}
    check("QLinearGlobalAveragePool", [*a, *quantized(0.011, 90)], **layout)
    check("QLinearAveragePool", [*a, *y], kernel_shape=[3, 2], pads=[1, 0, 1, 1], **layout)
    overhanging = {"kernel_shape": [3, 4], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
    check("QLinearAveragePool", [*a, *y], count_include_pad=1, **overhanging, **layout)


def test_zero_points_may_be_left_out():
    half = np.float32(0.5)
    model, feeds = make_contrib("QLinearAdd", [np.int8([-5, 99]), half, None] * 2 + [half])
    assert load(model)(**feeds).tolist() == [-10, 127]


def test_products_of_bytes():
    # Without VNNI, ONNX Runtime is exact only on unsigned weights.
    a, b, c = draw_bytes(6, 20), draw_bytes(20, 9), (3000 * draw(9)).astype(np.int32)
    left, right = [np.float32(0.02), np.uint8(131)], [abs(draw(9)) / 50, draw_bytes(9) // 8 + 110]
    check("QGemm", [a, *left, b, *right])
    result = [np.float32(0.11), np.uint8(100)]
    check("QGemm", [a.T, *left, b.T, *right, c, *result], alpha=0.5, transA=1, transB=1)
    check("MatMulIntegerToFloat", [a, b, left[0], right[0], left[1], right[1], draw(9)])
    check("DynamicQuantizeMatMul", [draw(2, 6, 20), b, *right, draw(9)])


def test_quantization_to_16_bits():
    parameters = [abs(draw(5)) / 100, np.arange(5, dtype=np.int16)]
    check("QuantizeLinear", [draw(5, 40), *parameters], axis=0)
    check("DequantizeLinear", [draw_bytes(5, 40, dtype=np.int16), *parameters], axis=0)


@pytest.mark.parametrize("form", ["QOperator", "QDQ"])
def test_a_model_from_quantize_static(form, tmp_path):
    from onnxruntime import quantization

    text = """(float[1, 4, 8, 8] x) => (float[1, 10] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, filters, biases)
        b = LeakyRelu(a)  c = Sigmoid(a)  d = Mul(b, c)  e = Add(d, x)
        f = MaxPool<kernel_shape = [2, 2]>(e)
        g = AveragePool<kernel_shape = [2, 2]>(e)
        h = Concat<axis = 1>(f, g)
        i = GlobalAveragePool(h)  j = Flatten(i)  y = Gemm<transB = 1>(j, w, shifts)
    }"""
    weights = {"filters": draw(4, 4, 3, 3) / 6, "biases": draw(4), "shifts": draw(10)}
    samples = [{"x": x} for x in draw(3, 1, 4, 8, 8)]

    class Reader(quantization.CalibrationDataReader):
        left = iter(samples)

        def get_next(self):
            return next(self.left, None)

    model = parse(text, w=draw(10, 8), **weights)
    del model.opset_import[1]
    onnx.save(model, tmp_path / "floats.onnx")
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        tmp_path / "floats.onnx",
        tmp_path / "bytes.onnx",
        Reader(),
        quantization.QuantFormat[form],
        activation_type=unsigned,
        weight_type=unsigned,
    )
    model = onnx.load(tmp_path / "bytes.onnx")
    assert ("QGemm" in {x.op_type for x in model.graph.node}) == (form == "QOperator")
    # One step of the result is under a hundredth of its greatest element.
    compare(model, *samples, tolerance=0.01)
