"""Caffe2's explicit gradient ops, which exist in the dialect alone."""

import numpy as np
import pytest

import tazza as tz

pytestmark = pytest.mark.parametrize("optimize", [True, False])


def compile_op(op, operands, results, optimize):
    names = [f"%in{i}" for i in range(len(operands))]
    outputs = ", ".join(f"%out{i}" for i in range(len(results)))
    arguments = ", ".join(f"{name}: {type_}" for name, type_ in zip(names, operands, strict=True))
    name, _, attributes = op.partition(" ")
    returned = ", ".join(results)
    text = f"""func.func @run({arguments}) -> ({returned}) {{
      {outputs} = {name} {", ".join(names)} {attributes} : ({", ".join(operands)}) -> ({returned})
      return {outputs} : {returned}
    }}"""
    return tz.parse(text, optimize=optimize).run


def small_integers(*shape):
    return np.random.default_rng(sum(shape)).integers(-9, 9, shape).astype(np.float32)


@pytest.mark.parametrize("sizes", ["3x5x37", "?x?x?"])
@pytest.mark.parametrize(("order", "axis"), [("NCHW", 1), ("NHWC", 2)])
def test_affine_channel_gradient(optimize, sizes, order, axis):
    maps, channels = f"tensor<{sizes}xf32>", f"tensor<{sizes.split('x')[axis]}xf32>"
    dy = small_integers(3, 5, 37)
    x, scale = dy[::-1] + 1, small_integers(dy.shape[axis])
    others = (0, 3 - axis)
    op = f'tazza.affine_channel_gradient {{order = "{order}"}}'

    frozen = compile_op(op, [maps, channels], [maps], optimize)
    np.testing.assert_array_equal(frozen(dy, scale), dy * np.expand_dims(scale, others))

    learnable = compile_op(op, [maps, channels, maps], [maps, channels, channels], optimize)
    dx, dscale, dbias = learnable(dy, scale, x)
    np.testing.assert_array_equal(dx, dy * np.expand_dims(scale, others))
    np.testing.assert_array_equal(dscale, (dy * x).sum(others))
    np.testing.assert_array_equal(dbias, dy.sum(others))


def test_integral_image_gradient_keeps_caffe2s_formula(optimize):
    planes = "tensor<?x?x?xf32>"
    run = compile_op("tazza.caffe2_integral_image_gradient", [planes] * 2, [planes], optimize)
    ones = np.ones((1, 3, 3), np.float32)
    assert run(ones[:, 1:, 1:], ones).tolist() == [[[1, 2], [2, 4]]]

    for height, width in [(19, 37), (0, 4)]:
        dy = small_integers(2, height + 1, width + 1)
        expected = dy[:, :-1, :-1].cumsum(1).cumsum(2)
        np.testing.assert_array_equal(run(expected, dy), expected, strict=True)

    with pytest.raises(ValueError, match=r"dy of shape \[1, 4, 4\] .* not \[1, 3, 3\]"):
        run(ones, ones)
