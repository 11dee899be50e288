"""What ONNX's own cases leave out, against known values and ONNX Runtime."""

import numpy as np
import pytest
from onnx_models import compare, draw, make_node, parse, run_node

import tazza as tz
from tazza.onnx import InferenceSession

INT64 = np.iinfo(np.int64)
f4 = np.float32


@pytest.fixture(params=[False, True], ids=["static", "dynamic"])
def check(request):
    def check(*args, tolerance=1e-5, **kwargs):
        compare(*make_node(*args, **kwargs), tolerance=tolerance, dynamic=request.param)

    return check


def test_gemm_of_no_terms():
    a, b = np.zeros((1, 0), f4), np.zeros((0, 1), f4)
    assert run_node("Gemm", [a, b, f4([3])], beta=2.0).tolist() == [[6]]


def test_nearest_takes_the_given_scale_and_exact_ties():
    assert run_node("Resize", [f4([0, 1, 2]), None, f4([1.5])]).tolist() == [0, 0, 1, 2]
    inputs = [np.arange(20, dtype=f4), None, None, [6]]
    y = run_node("Resize", inputs, nearest_mode="round_prefer_ceil")
    assert y.tolist() == [1, 5, 8, 11, 15, 18]


def test_a_ratio_of_large_sizes_gives_the_size_that_was_meant():
    assert f4(1333 / 1921) < np.float64(1333 / 1921)
    assert run_node("Resize", [draw(1921), None, f4([1333 / 1921])]).shape == (1333,)


def test_the_bounds_of_clip_do_not_broadcast(check):
    check("Clip", [f4(3), f4([0]), f4([0.5])])


def test_integers_divide_toward_zero():
    assert run_node("Div", [[-7, 7, -7, 6], [2, -2, -2, 2]]).tolist() == [-3, -3, 3, 3]
    folded = parse("() => (int64[2] y) { y = Div(a, b) }", a=[-7, 7], b=[2, 2])
    assert InferenceSession(folded).run(None, {})[0].tolist() == [-3, 3]


@pytest.mark.parametrize("dtype", [np.int32, f4])
def test_folded_constants_are_what_the_compiler_gives(dtype):
    calls = [f"{name}(a, b)" for name in ("Div", "Max", "Min", "Mod<fmod = 1>", "Pow")]
    calls += [f"{name}(a)" for name in ("ReduceMax", "ReduceMin", "ReduceSum", "Cast<to = 2>")]
    a, b = np.array([[-7, 0, 4, 3], [2, 3, 2, 1]], dtype)
    if dtype is f4:
        calls += [f"{name}(a)" for name in ("Ceil", "Reciprocal", "Round", "Sqrt")]
        a = f4([-0.5, 0.25, 2.5, 9])
    outputs = ", ".join(f"y{i}" for i in range(len(calls)))
    graph = f"=> ({outputs}) {{ {' '.join(f'y{i} = {x}' for i, x in enumerate(calls))} }}"
    folded = InferenceSession(parse(f"() {graph}", a=a, b=b)).run(None, {})
    compiled = InferenceSession(parse(f"(a, b) {graph}")).run(None, {"a": a, "b": b})
    assert [*map(repr, folded)] == [*map(repr, compiled)]


def test_scatter_checks_its_rows():
    x, row = np.zeros((3, 2), f4), np.ones((1, 2), f4)
    assert run_node("ScatterND", [x, [[-1]], row]).tolist() == [[0, 0], [0, 0], [1, 1]]
    with pytest.raises(IndexError, match=r"'ScatterND' node 'y0':0: .*index 3"):
        run_node("ScatterND", [x, [[3]], row])


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax", "Hardmax"])
def test_old_softmax_flattens(check, operator):
    check(operator, [draw(2, 3, 4)], opset=11)


@pytest.mark.parametrize(
    "bounds",
    [
        (1, INT64.max, 1),
        (-1, INT64.min, -1),
        (-9, INT64.min, -2),
        (9, -9, -3),
        (3, 1, 1),
        (-9, 9, 2),
    ],
)
def test_slice_clamps(check, bounds):
    start, end, step = bounds
    check("Slice", [draw(2, 5), [start], [end], [-1], [step]])


def test_reshape_with_zeros(check):
    check("Reshape", [draw(2, 3, 4), [0, -1]])
    check("Reshape", [draw(3, 0), [0, 3]], allowzero=1)


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
@pytest.mark.parametrize("strides", [[1, 1], [2, 3]])
def test_even_windows(check, auto_pad, strides):
    x, w = draw(2, 4, 7, 8), draw(4, 2, 2, 4)
    options = {"auto_pad": auto_pad, "strides": strides}
    check("Conv", [x, w, draw(4)], group=2, **options)
    check("ConvTranspose", [x, w, draw(4)], group=2, **options)
    check("MaxPool", [x], 2, kernel_shape=[2, 4], storage_order=1, **options)
    check("AveragePool", [x], kernel_shape=[2, 4], **options)
    check("LpPool", [x], kernel_shape=[2, 4], p=3, **options)


def test_pads_list_the_beginnings_first(check):
    x, w, options = draw(2, 3, 7, 8), draw(3, 3, 3, 4), {"pads": [0, 1, 2, 3], "strides": [2, 3]}
    check("Conv", [x, w], dilations=[2, 1], **options)
    check("ConvTranspose", [x, w, draw(3)], output_padding=[1, 2], **options)
    check("ConvTranspose", [x, w, draw(3)], output_padding=[1, 2], strides=[2, 3])
    check("ConvTranspose", [x, w], output_shape=[14, 22], strides=[2, 3])
    for counts in 0, 1:
        check(
            "AveragePool",
            [x],
            kernel_shape=[3, 4],
            ceil_mode=1,
            count_include_pad=counts,
            **options,
        )
    for mode in "constant", "edge", "reflect":
        check("Pad", [x, [0, 0, 2, -1, 0, 0, -2, 3]], mode=mode)


def test_the_padding_of_integers_is_their_zero_point():
    x, w = np.uint8([[[130, 131, 132]]]), np.uint8([[[1, 2, 3]]])
    assert run_node("ConvInteger", [x, w, np.uint8(128)], pads=[1, 1]).tolist() == [[[13, 20, 11]]]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("transform", ["half_pixel", "align_corners", "asymmetric"])
def test_resize(check, mode, transform):
    x, options = draw(2, 3, 10, 7), {"mode": mode, "coordinate_transformation_mode": transform}
    check("Resize", [x, None, f4([1, 1, 0.7, 2])], **options)
    check("Resize", [x, None, None, [2, 3, 17, 3]], **options)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_resize(check, mode):
    check("Resize", [draw(1, 2, 10, 7), f4([1, 1, 0.6, 1.5])], opset=10, mode=mode)
    check("Upsample", [draw(1, 2, 4, 5)], opset=7, mode=mode, scales=[1.0, 1.0, 2.0, 3.0])


@pytest.mark.parametrize(("operator", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
def test_recurrent_layers(check, operator, gates, direction):
    n = 1 + (direction == "bidirectional")
    weights = [draw(n, gates * 5, 4), draw(n, gates * 5, 5), draw(n, gates * 10)]
    inputs = [draw(6, 3, 4), *weights, np.int32([6, 2, 4]), draw(n, 3, 5)]
    options = {"direction": direction, "hidden_size": 5, "clip": 1.5}
    if operator == "LSTM":
        inputs += [-draw(n, 3, 5), draw(n, 15)]
        check(operator, inputs, 3, input_forget=1, **options)
        names = ["HardSigmoid", "LeakyRelu", "Softsign"] * n
        options |= {"activations": names, "activation_alpha": [0.3, 0.1] * n}
        options["activation_beta"] = [0.4] * n
    if operator == "GRU":
        check(operator, inputs, 2, linear_before_reset=1, **options)
    check(operator, inputs, 2 + (operator == "LSTM"), **options)


@pytest.mark.parametrize("n", [1, 65, 67, 400, 2 * 101, 4096])
def test_fourier_transforms(n):
    x = draw(3, n, 2, dtype=np.float64)
    for inverse, transform in enumerate([np.fft.fft, np.fft.ifft]):
        y = run_node("DFT", [x], inverse=inverse)
        np.testing.assert_allclose(y @ [1, 1j], transform(x @ [1, 1j]), atol=1e-11)
    half = run_node("DFT", [x[..., :1]], onesided=1)
    np.testing.assert_allclose(half @ [1, 1j], np.fft.rfft(x[..., 0]), atol=1e-11)
    back = run_node("DFT", [half, n], inverse=1, onesided=1)
    np.testing.assert_allclose(back, x[..., :1], atol=1e-11)


@pytest.mark.parametrize("count", [0, 200])
@pytest.mark.parametrize("centred", [0, 1])
def test_suppression(check, count, centred):
    boxes, scores = abs(draw(2, count, 4)), draw(2, 3, count)
    check(
        "NonMaxSuppression",
        [boxes, scores, [INT64.max], f4([0.3]), f4([0])],
        center_point_box=centred,
    )
    check("NonMaxSuppression", [boxes, scores, [4], f4([0.5])], center_point_box=centred)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2])
def test_aligned_regions(check, mode, ratio):
    regions = f4([[1, 2, 17, 9], [-4, -3, 6, 30], [5, 5, 5.5, 5.2]])
    options = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "mode": mode}
    check("RoiAlign", [draw(2, 3, 9, 11), regions, [1, 0, 1]], sampling_ratio=ratio, **options)


def test_pooled_regions(check):
    regions = f4([[1, 1, 2, 17, 9], [0, -4, -3, 6, 30], [1, 40, 40, 50, 50]])
    check("MaxRoiPool", [draw(2, 3, 9, 11), regions], pooled_shape=[2, 3], spatial_scale=0.5)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("border", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grids(mode, border, corners):
    inputs = [draw(2, 3, 5, 6), draw(2, 4, 7, 2)]
    compare(*make_node("GridSample", inputs, mode=mode, padding_mode=border, align_corners=corners))


def test_determinants(check):
    x = draw(4, 6, 6)
    x[0, :, 2], x[1, 0, 0] = 0, 0
    check("Det", [x])


def test_old_versions(check):
    x, channels = draw(2, 3, 4), [abs(draw(3))] * 4
    check("BatchNormalization", [x, *channels], opset=9)
    check("BatchNormalization", [x, *[abs(draw(3, 4))] * 4], opset=7, spatial=0)
    check("Clip", [x], opset=7, min=-0.5)
    check("Pad", [x], opset=7, pads=[0, 1, 2, 0, 0, 1], value=2.0)
    check("Slice", [x], opset=7, starts=[1], ends=[9], axes=[2])
    check("Split", [x], 2, opset=7, axis=2, split=[1, 3])
    check("TopK", [x], 2, opset=7, k=2)
    check("ReduceL2", [x], opset=7, axes=[0, 2])


def test_the_least_of_unsigned_integers():
    assert run_node("TopK", [np.uint8([3, 0, 255, 0]), [3]], 2, largest=0).tolist() == [0, 0, 3]


def test_draws():
    like = np.zeros(20_000, f4)
    normal = run_node("RandomNormalLike", [like], mean=2.0, scale=3.0)
    assert (normal.mean(), normal.std()) == pytest.approx((2, 3), abs=0.2)
    assert run_node("Bernoulli", [like + 0.25]).mean() == pytest.approx(0.25, abs=0.03)
    classes = run_node("Multinomial", [np.log(f4([[1, 3], [1, 1e-30]]))], sample_size=20_000)
    assert classes.mean(1) == pytest.approx([0.75, 0], abs=0.03)
    dropped = run_node("Dropout", [like + 1, f4(0.75), True])
    assert (set(dropped), dropped.mean()) == ({0, 4}, pytest.approx(1, abs=0.1))
    for options, repeats in ({}, False), ({"seed": 1.5}, True):
        model, feeds = make_node("RandomUniformLike", [like], **options)
        session = InferenceSession(model)
        assert np.array_equal(session.run(None, feeds), session.run(None, feeds)) == repeats


def test_operands_are_not_promoted():
    with pytest.raises(tz.DTypeError, match="one type, not float32 and int64"):
        run_node("Add", [f4([1]), [1]])


def test_attributes_that_do_not_fit_name_their_node():
    with pytest.raises(
        tz.InvalidValueError, match=r"'DepthToSpace' node 'y0':0: .*float32\[2, 3\]"
    ):
        run_node("DepthToSpace", [draw(2, 3)], blocksize=2)
