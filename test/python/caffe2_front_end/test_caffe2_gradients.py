"""Generated and explicit gradients, and the checks that the test helpers make."""

import dataclasses

import numpy as np
import pytest
from caffe2_samples import assert_same, feed, floats, int32s, int64s, make_op, normal, positive, run

import tazza as tz
from tazza.caffe2 import _registry, _workspace
from tazza.caffe2.python import core, workspace
from tazza.caffe2.python import hypothesis_test_util as hu

X, CHANNEL = normal(2, 3, 4), normal(3)
CHECKS = hu.HypothesisTestCase()

TRAINING = {"outputs": ["x0", "x3", "x4", "mean", "rstd"], "is_test": 0}


@pytest.mark.parametrize(
    ("kind", "inputs", "count", "arguments"),
    [
        ("AffineChannel", [X, CHANNEL, CHANNEL], 3, {"is_learnable": 1}),
        ("AffineChannel", [X, CHANNEL, CHANNEL], 1, {"outputs": ["x0"]}),
        ("SpatialBN", [X, CHANNEL, CHANNEL, CHANNEL, positive(3)], 3, {"is_test": 1}),
        ("SpatialBN", [normal(5, 3), CHANNEL, CHANNEL, CHANNEL, positive(3)], 3, TRAINING),
        ("IntegralImage", [X[None]], 1, {}),
        ("ChannelShuffle", [X], 1, {"group": 2, "order": "NHWC"}),
        ("Relu", [X], 1, {"outputs": ["x0"]}),
        ("Sqr", [X], 1, {"outputs": ["x0"]}),
        ("Mul", [X, CHANNEL], 2, {"broadcast": 1, "axis": 1, "outputs": ["x0"]}),
        ("Sum", [X, X], 2, {"outputs": ["x0"]}),
        ("Reshape", [X, int64s(4, -1)], 1, {"outputs": ["x0", "old"]}),
        ("Concat", [X, X], 2, {"outputs": 2}),
        ("Split", [X, int32s(1, 2)], 1, {"outputs": 2}),
        ("ReduceFrontMax", [X[0], int32s(1, 2, 3, 2)], 1, {}),
        ("ReduceL2", [floats([0, 0], [3, 4])], 1, {"axes": [1]}),
        ("Cast", [X], 1, {"to": 13}),
    ],
)
def test_generated_gradients_match_finite_differences(kind, inputs, count, arguments):
    op = make_op(kind, len(inputs), **arguments)
    for i in range(count):
        CHECKS.assertGradientChecks(hu.cpu_do, op, inputs, i, [0], stepsize=0.01)


UNARY_LAYOUTS = {
    "x dy": "Abs Cos Erf Log1p Logit Sin Softsign Tan SumElements AveragedLoss",
    "dy x": "Cosh Cube Gelu Sinh ReduceFrontSum ReduceBackMean",
    "y dy": """Clip Elu HardSigmoid LeakyRelu Reciprocal Relu ReluN Selu Sigmoid Softmax Softplus
        Tanh ThresholdedRelu""",
    "dy y": "Cbrt Rsqrt",
    "x y dy": "Mish Swish RowwiseMax",
    "dy x y": "ReduceSum ReduceMean ReduceL1 ReduceL2 ReduceMin ReduceBackMax",
    "y dy x": "Max",
}


@pytest.mark.parametrize(
    ("kind", "layout"),
    [(kind, layout) for layout, kinds in UNARY_LAYOUTS.items() for kind in kinds.split()],
)
def test_explicit_gradients_match_finite_differences(kind, layout):
    x = floats([[0.2, -0.7, 1.3], [-0.3, 0.6, 0.9]])
    x = abs(x) if kind == "Rsqrt" else x
    gradient = core.CreateOperator(
        f"{kind}Gradient", [{"dy": "y_grad"}.get(role, role) for role in layout.split()], "x_grad"
    )
    op = core.CreateOperator(kind, "x", "y")
    CHECKS.assertGradientChecks(hu.cpu_do, op, [x], 0, [0], grad_ops=[gradient], stepsize=0.002)


def test_explicit_binary_gradients_sum_over_the_broadcast():
    b, dc = CHANNEL[:, None], X[::-1]
    da, db = run("DivGradient", dc, X, CHANNEL, X / b, outputs=2, broadcast=1, axis=1)
    assert_same(da, dc / b)
    assert_same(db, (-dc * X / b**2).sum((0, 2)))
    assert_same(run("DivGradient", b, X / b, dc, outputs=2)[1], db[:, None])
    assert_same(run("SubGradient", dc, X, b, outputs=2)[1], -dc.sum((0, 2))[:, None])


def differentiate(net, ys, *blobs):
    gradients = net.AddGradientOperators(ys)
    workspace.RunNetOnce(net)
    return workspace.FetchBlobs(gradients[blob] for blob in blobs)


def test_integral_image_gets_its_true_derivative():
    feed(x=normal(1, 1, 2, 2))
    net = core.Net("integral")
    (dx,) = differentiate(net, [net.IntegralImage("x", "y")], "x")
    assert_same(dx, [[[[4, 2], [2, 1]]]])


def test_gradients_add_up_and_see_overwritten_values():
    feed(x=floats(3, -2), dy=floats(1, 10))
    net = core.Net("reuse")
    net.Scale("x", "a", scale=5.0)
    net.Mul(["x", "x"], "y")
    net.Sqr("y", "y")
    net.Sum(["y", "a"], "y")
    net.Sum(["y", "x"], "z")
    net.Negative("x", "x")
    assert_same(differentiate(net, {"z": "dy"}, "x")[0], [4 * 27 + 6, 10 * (4 * -8 + 6)])
    assert "x_grad" in workspace.blobs


STEPS = {
    "Sum": (2, np.add),
    "Sub": (2, np.subtract),
    "Mul": (2, np.multiply),
    "Tanh": (1, np.tanh),
    "EnsureDense": (1, np.positive),
    "Relu": (1, lambda x: x * (x.real > 0)),
}


@pytest.mark.parametrize("seed", range(12))
def test_random_nets_that_reuse_three_names(seed):
    """The oracle takes a step of 1e-20j along each blob in turn, which differentiates exactly."""
    rng, net = np.random.default_rng(seed), core.Net("random")
    start = dict(zip("abc", rng.uniform(-1, 1, (3, 1)).astype(np.float32), strict=True))
    values = {blob: start[blob] + 1e-20j * np.eye(3)[i] for i, blob in enumerate(start)}
    for kind in rng.choice([*STEPS], 12).tolist():
        count, function = STEPS[kind]
        output, *inputs = rng.choice([*start], count + 1).tolist()
        if kind != "Sum" or output != inputs[1]:
            getattr(net, kind)(inputs, output)
            values[output] = function(*map(values.get, inputs))
    gradients = net.AddGradientOperators([net.Sum([*start], "loss"), "a"])
    feed(**start)
    workspace.RunNetOnce(net)
    # The gradient of a blob that is written before it is read is that of the written value.
    reached = gradients.keys() & net.external_inputs
    found = [workspace.FetchBlob(gradients[x]).item() if x in reached else 0 for x in start]
    expected = (sum(values.values()) + values["a"]).imag * 1e20
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_a_sum_passes_its_gradient_on_without_an_operator():
    net = core.Net("sum")
    gradients = net.AddGradientOperators({net.Sum(["a", "b"], "y"): "y_grad"})
    assert gradients == {"a": "y_grad", "b": "y_grad", "y": "y_grad"}
    assert len(net.Proto().op) == 1


def test_second_derivative():
    feed(x=floats(2))
    net = core.Net("twice")
    first = net.AddGradientOperators([net.Cube(net.Sqr("x"))])
    assert_same(differentiate(net, [net.Copy(first["x"], "slope")], "x")[0], [30 * 2**4])


def test_gradients_that_are_stopped_negated_or_refused():
    feed(x=floats(2), w=floats(3))
    net = core.Net("special")
    y = net.Mul([net.NegateGradient("x"), net.StopGradient("w")], engine="CUDNN", note=7)
    gradients = net.AddGradientOperators([y])
    workspace.RunNetOnce(net)
    assert_same(workspace.FetchBlob(gradients["x"]), [-3])
    assert "w" not in gradients
    backward = net.Proto().op[4]
    assert (backward.engine, backward.is_gradient_op, backward.arg[0].name) == (
        "CUDNN",
        True,
        "note",
    )

    total, _ = net.ChannelStats("x", 2)
    before = net.Proto().SerializeToString()
    with pytest.raises(RuntimeError, match=r"ChannelStats .* has no gradient"):
        net.AddGradientOperators([total])
    assert net.Proto().SerializeToString() == before


def test_sharded_batch_norm_reads_the_callers_totals():
    op = make_op("SpatialBN", 7, ["y", "x3", "x4", "mean", "rstd"], is_test=0, num_batches=2)
    (backward,), gradients = core.GradientRegistry.GetGradientForOp(op, ["dy", *[None] * 4])
    assert backward.type == "SpatialBNGradient"
    assert backward.input == ["x0", "x1", "dy", "mean", "rstd", "x1_grad", "x2_grad"]
    assert gradients == ["x0_grad", "x1_grad", "x2_grad", *[None] * 4]


def test_the_registry_refuses_where_it_would_need_a_copy():
    with pytest.raises(RuntimeError, match="'x0', which is overwritten"):
        core.GradientRegistry.GetGradientForOp(make_op("Sqr", 1, ["x0"]), ["dy"])


def enter_kernel(monkeypatch, name, kernel):
    schema = dataclasses.replace(_registry.SCHEMAS["Relu", ""], entry=lambda op: kernel)
    monkeypatch.setitem(_registry.SCHEMAS, (name, ""), schema)
    return make_op(name, 1)


def test_the_reference_check_fails_on_a_wrong_kernel(monkeypatch):
    CHECKS.assertReferenceChecks(hu.cpu_do, make_op("Sqr", 1), [X, 2], lambda x, n: [x**n])
    op = enter_kernel(monkeypatch, "WrongSqr", lambda x: x * x * 1.001)
    with pytest.raises(AssertionError, match="'y0' differs from the reference"):
        CHECKS.assertReferenceChecks(hu.cpu_do, op, [X], lambda x: [x * x])
    with pytest.raises(ValueError, match="0 are given"):
        CHECKS.assertReferenceChecks(hu.cpu_do, op, [], lambda: [X])


def test_the_gradient_checks_fail_on_a_wrong_derivative(monkeypatch):
    op = enter_kernel(monkeypatch, "HalfSlope", lambda x: x * tz.stop_gradient(x))
    with pytest.raises(AssertionError, match="differs from finite differences"):
        CHECKS.assertGradientChecks(hu.cpu_do, op, [X], 0, [0])
    with pytest.raises(AssertionError, match="gradient of 'x0' differs from the reference"):
        CHECKS.assertReferenceChecks(
            hu.cpu_do,
            op,
            [X],
            lambda x: [x * x],
            output_to_grad="y0",
            grad_reference=lambda dy, outputs, inputs: [2 * dy * inputs[0]],
        )


def test_the_gradient_check_fails_on_caffe2s_integral_image_formula():
    wrong = core.CreateOperator("IntegralImageGradient", ["x0", "y0_grad"], "x0_grad")
    with pytest.raises(AssertionError, match="differs from finite differences"):
        CHECKS.assertGradientChecks(
            hu.cpu_do, make_op("IntegralImage", 1), [X[None]], 0, [0], [wrong]
        )


def test_the_device_check_fails_where_the_pipelines_differ(monkeypatch):
    CHECKS.assertDeviceChecks([hu.cpu_do], make_op("GaussianFill", 1), [X], [0])

    def plan_with_a_fault_when_tuned(net, optimize, plan=_workspace.Plan):
        if optimize:
            net.op[0].type = "Abs"
        return plan(net, optimize=optimize)

    monkeypatch.setattr(_workspace, "Plan", plan_with_a_fault_when_tuned)
    with pytest.raises(AssertionError, match="tuned pipeline on the CPU and the plain one"):
        CHECKS.assertDeviceChecks([hu.cpu_do], make_op("Relu", 1), [X], [0])


def test_the_inference_check_fails_on_a_size_from_data():
    with pytest.raises(AssertionError, match="'y0' is int32"):
        CHECKS.assertReferenceChecks(
            hu.cpu_do,
            make_op("LengthsRangeFill", 1),
            [int32s(2)],
            lambda lengths: [np.arange(2)],
            ensure_outputs_are_inferred=True,
        )


def test_integers_have_gradients():
    feed(a=int32s(2, -3), b=int32s(5, 7), seed=int32s(10))
    net = core.Net("integers")
    net.ReduceSum(net.Sub([net.Mul(["a", "b"]), "b"]), "y")
    gradients = net.AddGradientOperators({"y": "seed"})
    workspace.RunNetOnce(net)
    assert_same(workspace.FetchBlob(gradients["a"]), [50, 70], np.int32)
    assert_same(workspace.FetchBlob(gradients["b"]), [10, -40], np.int32)
