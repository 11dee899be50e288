"""The functions of `tz.parse` and `tz.load` become part of a traced function."""

import numpy as np
import pytest
from numpy_oracle import assert_same

import tazza as tz

X = np.float32([1, 2, 3])
TEXT = """
func.func private @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = tazza.multiply %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
func.func @squares(%x: tensor<?xf32>, %scale: tensor<f32>) -> (tensor<?xf32>, tensor<f32>) {
  %y = call @main(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %sum = tazza.reduce <sum> %y along [0] : tensor<?xf32> -> tensor<f32>
  %scaled = tazza.multiply %sum, %scale : tensor<f32>
  return %y, %scaled : tensor<?xf32>, tensor<f32>
}
func.func @total(%x: tensor<?xf32>) -> tensor<f32> {
  %y = call @main(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %sum = tazza.reduce <sum> %y along [0] : tensor<?xf32> -> tensor<f32>
  return %sum : tensor<f32>
}
func.func private @slope(tensor<?xf32>) -> tensor<?xf32> attributes {tazza.grad = @total}
func.func @weigh(%x: tensor<3xf32>) -> tensor<3xf32> {
  %weights = arith.constant dense<[1.0, 10.0, 100.0]> : tensor<3xf32>
  %y = tazza.multiply %x, %weights : tensor<3xf32>
  return %y : tensor<3xf32>
}
"""


@pytest.fixture(scope="module")
def module():
    return tz.parse(TEXT)


def test_calls(either_jit, module):
    @either_jit
    def run(x, scale):
        y, total = module.squares(x + 1, scale)
        y[0] = 0
        return module.weigh(y) + module.slope(x), total, module.squares(x, 2)[1]

    assert_same(run(X, 0.5), (np.float32([2, 94, 1606]), np.array(14.5, "f4"), np.array(28, "f4")))


def test_static_sizes_pass_through(module):
    assert tz.jit(lambda x: len(module.slope(x)) + len(module.squares(x, 1.0)[0]))(X) == 6


def test_calls_under_transforms_and_in_loops(module):
    assert_same(tz.grad(module.total)(X), 2 * X)
    assert_same(tz.grad(lambda x: module.slope(x).sum())(X), np.float32([2, 2, 2]))
    assert_same(tz.vmap(module.total)(np.stack([X, 2 * X])), np.float32([14, 56]))
    assert_same(tz.fori_loop(0, 2, lambda i, x: module.squares(x, 1.0)[0], X), X**4)


def test_modules_that_differ_only_in_their_arrays_share_no_result():
    for weight in 100, 7:
        module = tz.parse(TEXT.replace("100.0", f"{weight}.0"))
        gradient = tz.grad(lambda x, module=module: module.weigh(x).sum())(X)
        assert gradient.tolist() == [1, 10, weight]


def test_a_replaced_module_takes_effect(module):
    modules = [module]
    run = tz.jit(lambda x: modules[0].weigh(x) * tz.constant(X))
    assert run(X)[2] == 900
    modules[0] = tz.parse(TEXT.replace("100.0", "7.0"))
    assert run(X)[2] == 63


def test_a_caller_is_exported_alone(module, tmp_path):
    run = tz.jit(lambda x: module.slope(x) + module.total(x))
    _, library = run.export(tmp_path / "k", tz.Spec(("n",), "f4"), shared=True, target="native")
    loaded = tz.load(library)
    assert dir(loaded) == ["lambda"]
    assert_same(loaded["lambda"](X), 2 * X + 14)
    with pytest.raises(tz.TraceError, match="holds only machine code"):
        tz.jit(lambda x: loaded["lambda"](x))(X)


def test_wrong_arguments(module):
    for dynamic in False, True:
        with pytest.raises(tz.InvalidValueError, match=r"module_calls\.py.*3.*2"):
            tz.jit(lambda x: module.weigh(x), dynamic=dynamic)(X[:2])
    with pytest.raises(tz.DTypeError, match=r"must be 'tensor<3xf32>', not 'tensor<3xf64>'"):
        tz.jit(lambda x: module.weigh(x))(X.astype("f8"))
    with pytest.raises(tz.DTypeError, match="takes 1 arguments, not 2"):
        tz.jit(lambda x: module.weigh(x, x))(X)


def test_a_caller_joins_autograd(module):
    torch = pytest.importorskip("torch")

    @tz.jit
    def run(x, steps):
        return module.total(tz.fori_loop(0, steps, lambda i, y: y + module.weigh(x), x))

    x = torch.ones(3, requires_grad=True)
    (gradient,) = torch.autograd.grad(run(x, 2), x, create_graph=True)
    assert gradient.tolist() == [18, 882, 80802]
    assert torch.autograd.grad(gradient.sum(), x)[0].tolist() == [18, 882, 80802]
