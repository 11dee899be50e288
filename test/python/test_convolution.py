"""Convolutions: their meaning, errors and derivatives, and the routes to their code.

test_drawn_products.py has the sizes that reach the fast paths.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from c_programs import run
from numpy_oracle import assert_same, compile_for_any_sizes, sample, whole_numbers

import tazza as tz
from tazza.testing import check_grads

TOOLS = Path(__file__).parents[2] / "build/bin"

# The shapes of the input and the filters, and the options.
CASES = {
    "1 axis": ((2, 3, 11), (4, 3, 4), {"stride": 3, "padding": 2}),
    "2 axes": ((2, 4, 7, 6), (6, 2, 3, 2), {"stride": (2, 1), "padding": (1, 0), "groups": 2}),
    "dilated": ((2, 3, 9, 8), (3, 1, 2, 3), {"stride": 2, "dilation": (3, 2), "groups": 3}),
    "3 axes": ((2, 2, 4, 5, 3), (3, 2, 2, 3, 1), {"padding": 1}),
}


def make_operands(*shapes):
    return [whole_numbers(shape, seed=seed) - 1 for seed, shape in enumerate(shapes)]


def line(*values):
    return np.float32([[values]])


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("order", ["NCHW", "NHWC"])
def test_values_and_gradients_are_pytorchs(name, order):
    torch = pytest.importorskip("torch")
    x_shape, w_shape, options = CASES[name]
    arrays = make_operands(x_shape, w_shape, w_shape[:1])
    x, w, bias = (torch.tensor(array, requires_grad=True) for array in arrays)
    rank = x.ndim - 2
    y = getattr(torch, f"conv{rank}d")(x, w, bias, **options)
    extra = int(np.min(options.get("stride", 1))) - 1
    z = getattr(torch, f"conv_transpose{rank}d")(y, w, output_padding=extra, **options)
    expected = y, z, *torch.autograd.grad((z.detach().sign() * z).sum(), (x, w, bias))

    def arrange(array):
        return np.moveaxis(array, 1, -1).copy() if order == "NHWC" and array.ndim > 1 else array

    def both(x, w, bias):
        y = tz.conv(x, w, bias, order=order, **options)
        return y, tz.conv_transpose(y, w, output_padding=extra, order=order, **options)

    def everything(*arrays):
        (y, z), pullback = tz.vjp(both, *arrays)
        return y, z, *pullback((np.zeros_like(y), np.sign(z)))

    expected = tuple(arrange(tensor.detach().numpy()) for tensor in expected)
    assert_same(tz.jit(everything)(*map(arrange, arrays)), expected)


def test_a_strided_depthwise_window_with_padding(jit):
    x, ones = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4).repeat(2, 1), np.ones(2, "f4")
    layer = jit(lambda x, w: tz.conv(x, w, ones, stride=2, padding=1, groups=2))
    assert layer(x, np.ones((2, 1, 3, 3), "f4")).tolist() == [[[[11, 25], [52, 91]]] * 2]


def test_a_transpose_with_stride_and_dilation(jit):
    spread = jit(lambda x, w: tz.conv_transpose(x, w, stride=2, dilation=3, padding=1))
    assert_same(spread(line(1, 2, 3), line(1, 10, 100)), line(0, 2, 10, 3, 20, 100, 30, 200, 0))


def test_same_puts_the_odd_zero_at_the_end(jit):
    def slide(x, w):
        options = [{"stride": stride, "padding": "same"} for stride in (1, 2)]
        return [f(x, w, **each) for f in (tz.conv, tz.conv_transpose) for each in options]

    expected = line(21, 32, 3), line(21, 3), line(1, 12, 23), line(1, 10, 2, 20, 3, 30)
    assert_same(jit(slide)(line(1, 2, 3), line(1, 10)), [*expected])


def test_an_infinite_weight_spreads_only_where_it_has_a_term(jit):
    def spread(x, w):
        gradient = tz.vjp(lambda u: tz.conv(u, w, stride=2), tz.zeros((1, 1, 5), "f4"))[1](x)[0]
        return [tz.conv_transpose(x, w, stride=2), gradient]

    assert_same(jit(spread)(line(1, 2), line(1, 3, np.inf)), [line(1, 3, np.inf, 6, np.inf)] * 2)


def test_dtypes_promote():
    x, w = np.int8([[[100, 100, -128]]]), np.int8([[[2, 1]]])
    assert_same(tz.conv(x, w), np.int8([[[44, 72]]]))
    assert_same(tz.conv(x, w, np.float32([0.5])), line(300.5, 72.5))


def test_the_trace_knows_the_dynamic_sizes_of_results():
    def block(x):
        y = x + tz.conv(x, w, padding=1)
        down = tz.conv(y, w, stride=2, padding="same")
        up = tz.conv_transpose(down, w, stride=2, padding=1, output_padding=1)
        return up, tz.zeros(up.shape[2:]), tz.zeros(down.shape[2:])

    compiled, w = tz.jit(block, dynamic=True), sample((2, 2, 3))
    for size in range(3, 9):
        half = (size + 1) // 2
        assert [y.shape[-1] for y in compiled(sample((2, 2, size)))] == [2 * half, 2 * half, half]
    assert compiled.compile_count == 1


@pytest.mark.parametrize("order", ["NCHW", "NHWC"])
@pytest.mark.parametrize("batch", [2, "n"])
def test_a_block_with_affine_residual_relu_and_shuffle_is_one_kernel(order, batch):
    def block(x, w, scale, bias):
        y = tz.affine_channel(tz.conv(x, w, padding=1, order=order), scale, bias, order=order)
        return tz.channel_shuffle(tz.relu(y + x), 4, order=order)

    shapes = [(batch, 64, 14, 14), (64, 64, 3, 3), (64,), (64,)]
    if order == "NHWC":
        shapes[:2] = (batch, 14, 14, 64), (64, 3, 3, 64)
    assert tz.jit(block).lower(*(tz.Spec(shape, "float32") for shape in shapes)).kernel_count == 1


@pytest.mark.parametrize("function", [tz.conv, tz.conv_transpose], ids=lambda f: f.__name__)
def test_two_orders_of_derivatives_in_both_modes(function):
    def layer(x, w, bias):
        return np.sin(function(x, w, bias, stride=2, padding=[(1, 2)], dilation=3, groups=2))

    shapes = (2, 4, 7), (4, 2, 3), (4,)
    check_grads(layer, [sample(shape, "float64", seed) for seed, shape in enumerate(shapes)])


def test_a_stored_program_runs_in_the_tools_and_as_a_library(tmp_path):
    @tz.jit
    def net(x, w, dense):
        return tz.relu(tz.conv(x, w, padding=1, order="NHWC")).reshape(x.shape[0], 5 * 4) @ dense

    arrays = make_operands((3, 5, 2), (4, 3, 2), (20, 6))
    x, w, dense = arrays
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (1, 1), (0, 0)]), 3, 1)
    expected = np.maximum(np.einsum("nick,okc->nio", windows, w), 0).reshape(3, 20) @ dense

    specs = tz.Spec(("n", 5, 2), "float32"), *(tz.Spec(a.shape, a.dtype) for a in arrays[1:])
    text = net.lower(*specs).text()
    decomposed = run(TOOLS / "tazza-opt", "--tazza-decompose", input=text, text=True, check=True)
    inputs = []
    for index, array in enumerate(arrays):
        np.save(tmp_path / f"{index}.npy", array)
        inputs += ["--input", f"{index}.npy"]
    for source in text, decomposed.stdout:
        (tmp_path / "net.mlir").write_text(source)
        run(TOOLS / "tazza-run", "net.mlir", *inputs, "--output", "y.npy", cwd=tmp_path, check=True)
        assert_same(np.load(tmp_path / "y.npy"), expected)
    _, library = net.export(tmp_path / "net", *specs, shared=True)
    assert_same(tz.load(library).net(*arrays), expected)


@pytest.mark.parametrize(
    ("function", "shapes", "options", "message"),
    [
        (tz.conv, [(2, 2, 4), (3, 2, 7)], {"padding": 1}, "spans 7 .* size 4 with padding 1 and 1"),
        (tz.conv, [(2, 2, 4), (3, 2, 3)], {"dilation": 2}, "spans 5 .* size 4"),
        (tz.conv, [(2, 5, 4), (4, 2, 3)], {"groups": 2}, "5 input and 4 output channels into 2"),
        (tz.conv, [(2, 4, 4), (3, 2, 3)], {"groups": 2}, "4 input and 3 output channels into 2"),
        (tz.conv, [(2, 4, 4), (3, 2, 3)], {}, r"has 4 channels .* \[3, 2, 3\] take 1 groups of 2"),
        (tz.conv, [(2, 2, 4), (3, 2, 3)], {"stride": 0}, r"strides .*\[0\]"),
        (tz.conv, [(2, 2, 4), (3, 2, 3)], {"stride": (1, 1)}, r"each of 1 axes, not \[1, 1\]"),
        (tz.conv, [(2, 2, 4), (3, 2, 3)], {"padding": -1}, r"padding .*\[-1\]"),
        (tz.conv, [(2, 2, 4), (3, 2, 3)], {"padding": "valid"}, "not 'valid'"),
        (tz.conv, [(2, 2, 4), (3, 2, 3)], {"groups": 0}, "groups, not 0"),
        (tz.conv, [(2, 2, 4), (3, 2, 3)], {"order": "CHWN"}, "NHWC"),
        (tz.conv, [(2, 2, 4), (3, 2, 0)], {}, r"filters of shape \[3, 2, 0\]"),
        (
            tz.conv,
            [(2, 2, 4), (3, 2, 3), (2,)],
            {},
            r"3 output channels, but a bias of shape \[2\]",
        ),
        (tz.conv, [(2, 2, 4), (3, 2, 3, 3)], {}, "of one rank"),
        (tz.conv, [(2, 4), (3, 4)], {}, "from 3 to 5"),
        (tz.conv_transpose, [(2, 2, 4), (3, 2, 3)], {}, "has 2 channels .* take 3"),
        (tz.conv_transpose, [(2, 3, 4), (3, 2, 3)], {"groups": 2}, "3 input channels into 2"),
        (tz.conv_transpose, [(2, 3, 4), (3, 2, 3)], {"padding": 3}, "size 4 .* padding 3 and 3"),
        (tz.conv_transpose, [(2, 3, 4), (3, 2, 3)], {"output_padding": 1}, "stride of 1 .*not 1"),
    ],
)
def test_errors_name_the_numbers(function, shapes, options, message):
    operands = make_operands(*shapes)
    with pytest.raises(tz.InvalidValueError, match=message):
        function(*operands, **options)
    with pytest.raises(tz.InvalidValueError, match=message):
        compile_for_any_sizes(partial(function, **options), *operands)(*operands)


def test_filters_that_are_arguments_take_images_of_any_size():
    x, w = whole_numbers((2, 5, 4, 96)), whole_numbers((3, 3, 96, 96))

    def convolve(x, w):
        return tz.conv(x, w.transpose(3, 0, 1, 2), padding=1, order="NHWC")

    specs = tz.Spec(("n", "h", "w", 96), "float32"), tz.Spec(w.shape, "float32")
    text = tz.jit(convolve).lower(*specs).text("tazza")
    assert_same(tz.parse(text).convolve(x, w), convolve(x, w))
