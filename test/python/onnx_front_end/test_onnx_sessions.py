"""The session, the function that `load` gives, and the back end."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx_models import assert_same, compare, draw, open_peer, parse

import tazza as tz
import tazza.onnx
from tazza.onnx import InferenceSession, backend

WEIGHTS, BIAS = draw(40, 3), draw(3)
LAYER = """(float[batch, 40] x, float[3] bias) => (float[batch, 3] y, float[batch, 3] z) {
    y = Gemm(x, w, bias)
    z = Tanh(y)
}"""


@pytest.fixture
def model():
    return parse(LAYER, w=WEIGHTS, bias=BIAS)


def expect(x, bias=BIAS):
    return [x @ WEIGHTS + bias, np.tanh(x @ WEIGHTS + bias)]


def test_declarations_are_onnx_runtimes(model):
    onnx.helper.set_model_props(model, {"labels": "a,b,c"})
    ours, theirs = InferenceSession(model), open_peer(model)
    for method in "get_inputs", "get_outputs", "get_overridable_initializers":
        lists = [[(x.name, x.type, x.shape) for x in getattr(s, method)()] for s in (ours, theirs)]
        assert lists[0] == lists[1] != []
    assert ours.get_modelmeta().custom_metadata_map == {"labels": "a,b,c"}
    assert ours.get_modelmeta().graph_name == theirs.get_modelmeta().graph_name


def test_a_feed_overrides_an_initializer(model):
    session, x = InferenceSession(model), draw(5, 40)
    assert_same(session.run(None, {"x": x, "bias": -BIAS}), expect(x, -BIAS))
    assert_same(session.run(["z", "y"], {"x": x}), expect(x)[::-1])
    assert_same(session.run(["y"], {"x": x.tolist()}), expect(x)[:1])


def test_results_are_new_arrays():
    text = "(float x) => (float x, float w, float y) { y = Identity(x) }"
    session, x = InferenceSession(parse(text, w=np.float32(2))), np.array(1, np.float32)
    for result in session.run(None, {"x": x}):
        result[...] = 9
    assert [*map(float, session.run(None, {"x": x}))] == [1, 2, 1]


EXPECTED = r"the input 'x' must be an array of float32 with the shape \[batch, 40\]"


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, "nothing is fed to the input 'x', which is an array of float32"),
        ({"X": draw(2, 40)}, r"no input 'X', but \['x'\]"),
        ({"x": np.zeros((2, 40))}, f"{EXPECTED}, but is of float64"),
        ({"x": draw(2, 41)}, rf"{EXPECTED}, but has the shape \[2, 41\]"),
        ({"x": draw(40)}, rf"{EXPECTED}, but has the shape \[40\]"),
        ({"x": "cat.png"}, f"{EXPECTED}, but is a str"),
        ({"x": [[1], [2, 3]]}, EXPECTED),
        ([draw(2, 40)], "must map names to arrays"),
    ],
)
def test_a_wrong_feed(model, feeds, message):
    with pytest.raises(tz.Error, match=message):
        InferenceSession(model).run(None, feeds)


def test_a_feed_that_is_compiled_in_may_have_any_form(tmp_path):
    torch = pytest.importorskip("torch")
    text = "(float[2, 3] x, int64[1] a) => (y) { b = Sub(a, one)  y = ReduceSum(x, b) }"
    session, x = InferenceSession(parse(text, one=[1])), draw(2, 3)
    np.save(tmp_path / "a.npy", [2])
    for a in np.array([2], ">i8"), np.load(tmp_path / "a.npy", "r"), torch.tensor([2]), [2]:
        assert_same(session.run(None, {"x": x, "a": a}), [x.sum(1, keepdims=True)])


def test_results_are_row_major():
    torch = pytest.importorskip("torch")
    session, x = InferenceSession(parse("(float[a, b] x) => (y) { y = Neg(x) }")), draw(30, 40)
    for feed in x.T, torch.tensor(x).T:
        (y,) = session.run(None, {"x": feed})
        assert y.flags.c_contiguous
        assert_same([y], [-x.T])


@pytest.mark.parametrize("dynamic", [False, True])
def test_an_empty_shape_binds_no_feed(dynamic):
    model = parse("(float x) => (y) { y = Neg(x) }")
    compare(model, {"x": draw()}, {"x": draw(1)}, {"x": draw(2, 3)}, dynamic=dynamic)


def test_a_session_pickles():
    text = """(float[n, 40] x) => (y) { a = MatMul(x, w)  b = Mish(a)  y = local.f(b) }
        <domain: "local", opset_import: ["": 21]> f (a) => (b) { b = Sin(a) }"""
    session, feeds = InferenceSession(parse(text, w=WEIGHTS)), {"x": draw(5, 40)}
    expected = session.run(None, feeds)
    assert_same(pickle.loads(pickle.dumps(session)).run(None, feeds), expected, tolerance=0)


@pytest.mark.parametrize(
    "options",
    [{"providers": [("CPUExecutionProvider",)]}, {"provider_options": {"device_id": 0}}],
)
def test_malformed_providers(model, options):
    with pytest.raises(tz.DTypeError, match="dict"):
        InferenceSession(model, **options)


def test_a_wrong_output(model):
    with pytest.raises(tz.DTypeError, match="the names of the outputs come first"):
        InferenceSession(model).run({"x": draw(2, 40)}, None)
    with pytest.raises(tz.InvalidValueError, match=r"no output 'w', but \['y', 'z'\]"):
        InferenceSession(model).run(["w"], {"x": draw(2, 40)})


def test_threads_share_a_session(model):
    session, batches = InferenceSession(model), [draw(n % 7 + 1, 40) for n in range(200)]
    with ThreadPoolExecutor(8) as threads:
        results = threads.map(lambda x: session.run(None, {"x": x}), batches)
    for x, result in zip(batches, results, strict=True):
        assert_same(result, expect(x))
    assert session.compile_count <= 3


def test_providers(model, cuda):
    session = InferenceSession(
        model, providers=["TensorrtExecutionProvider", "CUDAExecutionProvider"]
    )
    assert session.get_providers() == ["CUDAExecutionProvider"]
    assert_same(session.run(None, {"x": draw(5, 40)}), expect(draw(5, 40)))
    with pytest.raises(tz.UnsupportedError, match="none of the providers"):
        InferenceSession(model, providers=["TensorrtExecutionProvider"])


def test_a_network_is_traced_like_any_function(model):
    net, x = tazza.onnx.load(model), draw(5, 40)
    fused = tz.jit(lambda x: net(x / 2)[1])
    assert_same([fused(x)], expect(x / 2)[1:])
    assert (fused.lower(x).kernel_count, fused(x).shape, fused.compile_count) == (1, (5, 3), 1)
    slopes = tz.grad(lambda bias: net(x, bias=bias)[0].sum())(BIAS)
    assert slopes.tolist() == [5, 5, 5]
    assert_same(tz.vmap(net)(x[:, None]), expect(x[:, None]))


def test_a_network_sees_a_captured_array_change(model):
    net, bias, x = tazza.onnx.load(model), BIAS.copy(), draw(5, 40)
    run = tz.jit(lambda x: net(x, bias=bias))
    run(x)
    bias += 1
    assert_same(run(x), expect(x, bias))


def test_a_network_joins_autograd(model):
    torch = pytest.importorskip("torch")
    x = torch.zeros(2, 40, requires_grad=True)
    tazza.onnx.load(model)(x)[0].sum().backward()
    np.testing.assert_allclose(x.grad[0], WEIGHTS.sum(1), atol=1e-6)


def test_the_back_end(model):
    assert issubclass(backend.Backend, onnx.backend.base.Backend)
    assert backend.supports_device("CPU")
    assert_same([backend.run_model(model, draw(2, 40))["z"]], expect(draw(2, 40))[1:])
    (y,) = backend.run_node(onnx.helper.make_node("Sub", ["a", "b"], ["y"]), [[5, 7], [1, 2]])
    assert y.tolist() == [4, 5]
    with pytest.raises(tz.UnsupportedError, match="the operator 'Fused'"):
        backend.run_node(onnx.helper.make_node("Fused", ["a"], ["y"]), [[5]])
