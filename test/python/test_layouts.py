"""An NCHW network runs channels-last, in as many kernels as the same one written in NHWC."""

import re

import numpy as np
import pytest

import tazza as tz

# No weight, and no other axis, is as long as a row of any map.
BATCH, CHANNELS, HEIGHT, WIDTH = 5, 8, 14, 22
ROWS = {WIDTH, WIDTH // 2, WIDTH + 2}


class Layers:
    """Layers for one order of axes. They draw their weights, or else take the given ones."""

    def __init__(self, order, weights=None):
        self.order = order
        self.axis = 1 if order == "NCHW" else 3
        self.plane = (2, 3) if order == "NCHW" else (1, 2)
        self.drawn = []
        self._given = None if weights is None else iter(weights)
        self._random = np.random.default_rng(0)

    def arrange(self, x):
        return x if self.order == "NCHW" or x.ndim != 4 else x.transpose(0, 2, 3, 1)

    def weight(self, *shape):
        if self._given:
            return next(self._given)
        values = self._random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        self.drawn.append(np.ascontiguousarray(self.arrange(values)))
        return self.drawn[-1]

    def per_channel(self, x):
        weight = self.weight(x.shape[self.axis])
        return weight[:, None, None] if self.order == "NCHW" else weight

    def conv(self, x, channels, window=1, stride=1, groups=1):
        filters = self.weight(channels, x.shape[self.axis] // groups, window, window)
        options = {"stride": stride, "padding": window // 2, "groups": groups}
        return tz.conv(x, filters, self.weight(channels), **options, order=self.order)

    def conv_transpose(self, x, channels):
        filters = self.weight(x.shape[self.axis], channels, 2, 2)
        return tz.conv_transpose(x, filters, stride=2, order=self.order)

    def affine(self, x):
        return x * self.per_channel(x) + self.per_channel(x)

    def batch_norm(self, x):
        axes = (0, *self.plane)
        centered = x - x.mean(axes, keepdims=True)
        return self.affine(centered / np.sqrt((centered**2).mean(axes, keepdims=True) + 1e-5))

    def classify(self, x):
        return x.mean(self.plane) @ self.weight(x.shape[self.axis], 3)


def resnet(n, x, norm=Layers.affine):
    x = tz.relu(norm(n, n.conv(x, 16, 3)))
    y = tz.relu(norm(n, n.conv(x, 16, 3)))
    x = tz.relu(norm(n, n.conv(y, 16, 3)) + x)
    y = tz.relu(norm(n, n.conv(x, 32, 3, stride=2)))
    return tz.relu(norm(n, n.conv(y, 32, 3)) + norm(n, n.conv(x, 32, stride=2)))


def resnet_in_training(n, x):
    return n.classify(resnet(n, x, Layers.batch_norm))


def mobilenet(n, x):
    x = n.conv(x, 16)
    y = np.clip(n.affine(n.conv(x, 32)), 0, 6)
    y = np.clip(n.affine(n.conv(y, 32, 3, groups=32)), 0, 6)
    squeezed = tz.relu(n.conv(y.mean(n.plane, keepdims=True), 4))
    y = y * tz.sigmoid(n.conv(squeezed, 32))
    return x + n.affine(n.conv(y, 16))


def shufflenet(n, x):
    def branch(y, stride):
        y = n.conv(tz.relu(n.conv(y, 16)), 16, 3, stride, groups=16)
        return tz.relu(n.conv(y, 16))

    def join(*halves):
        return tz.channel_shuffle(np.concatenate(halves, n.axis), 2, order=n.order)

    x = join(tz.relu(n.conv(n.conv(x, 8, 3, 2, groups=8), 16)), branch(x, 2))
    for _ in range(2):
        kept, changed = np.split(x, 2, n.axis)
        x = join(kept, branch(changed, 1))
    return n.classify(tz.relu(n.conv(x, 32, groups=4)))


def unet(n, x):
    skip = tz.silu(tz.group_norm(n.conv(x, 16, 3), 4, order=n.order))
    y = tz.relu(n.conv(tz.max_pool(skip, 2, order=n.order), 32, 3))
    return n.conv(np.concatenate([skip, n.conv_transpose(y, 16)], n.axis), 4, 3)


def pyramid(n, x):
    fine = tz.relu(n.conv(x, 16, 3))
    coarse = n.conv(tz.avg_pool(fine, 2, order=n.order), 16)
    for axis, size in zip(n.plane, (HEIGHT, WIDTH), strict=True):
        coarse = np.take(coarse, np.arange(size) // 2, axis)
    merged = n.conv(np.flip(fine, n.plane[1]) + coarse, 16, 3)
    return merged, n.conv(tz.softmax(merged, axis=n.axis), 4)


def build(network, order, is_gradient, dtype):
    """A function and its arguments, which hold the same numbers in either order."""
    layers = Layers(order)
    maps = np.random.default_rng(1).standard_normal((BATCH, CHANNELS, HEIGHT, WIDTH))
    maps = np.ascontiguousarray(layers.arrange(maps))
    tz.jit(lambda x: network(layers, x)).lower(maps)

    def forward(x, weights):
        results = network(Layers(order, weights), x)
        return results if isinstance(results, tuple) else (results,)

    def gradient(x, weights):
        def loss(x, weights):
            return sum((y * y).sum() for y in forward(x, weights))

        dx, dweights = tz.grad(loss, argnums=(0, 1))(x, weights)
        return dx, *dweights

    weights = [weight.astype(dtype) for weight in layers.drawn]
    return gradient if is_gradient else forward, (maps.astype(dtype), weights)


networks = pytest.mark.parametrize(
    "network", [resnet, resnet_in_training, mobilenet, shufflenet, unet, pyramid]
)
passes = pytest.mark.parametrize("is_gradient", [False, True], ids=["forward", "gradient"])


def lower(network, order, is_gradient, dynamic=False):
    function, arguments = build(network, order, is_gradient, np.float32)
    return tz.jit(function, dynamic=dynamic).lower(*arguments)


@networks
@passes
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_the_order_costs_no_kernel(network, is_gradient, dynamic):
    first, last = (lower(network, order, is_gradient, dynamic) for order in ("NCHW", "NHWC"))
    assert first.kernel_count == last.kernel_count


@pytest.mark.parametrize(
    ("network", "count"),
    # Beside their products, MobileNet has a mean, and ShuffleNet a mean and three joins.
    [(resnet, 6), (mobilenet, 6 + 1), (shufflenet, 13 + 4)],
)
def test_pointwise_work_rides_with_the_convolutions(network, count):
    assert lower(network, "NCHW", is_gradient=False).kernel_count == count


@networks
@passes
def test_only_results_are_stored_with_their_rows_innermost(network, is_gradient):
    text = lower(network, "NCHW", is_gradient).text("linalg")
    signature = re.search(r"func\.func .*\) -> (.*) attributes", text)[1]
    # A contraction's loops are also listed, as a tensor of bytes.
    stored = re.findall(r"tensor\.empty\(\) : tensor<([\dx]+)xf32>", text)

    def count_maps_by_rows(shapes):
        sizes = ([int(size) for size in shape.split("x") if size != "1"] for shape in shapes)
        # The gradient of a strided convolution is stored with its rows split into two phases.
        rows = (size[-2] if size[-1] == 2 else size[-1] for size in sizes if len(size) > 3)
        return sum(row in ROWS for row in rows)

    assert any(shape.startswith(f"{BATCH}x{HEIGHT}x{WIDTH}x") for shape in stored)
    assert count_maps_by_rows(stored) == count_maps_by_rows(
        re.findall(r"<([\dx]+)xf32>", signature)
    )


@networks
@passes
def test_both_orders_give_the_same_values(network, is_gradient):
    function, arguments = build(network, "NHWC", is_gradient, np.float64)
    expected = tz.jit(function, optimize=False)(*arguments)
    function, arguments = build(network, "NCHW", is_gradient, np.float64)
    for actual, wanted in zip(tz.jit(function)(*arguments), expected, strict=True):
        assert actual.flags.c_contiguous
        np.testing.assert_allclose(Layers("NHWC").arrange(actual), wanted, rtol=1e-8, atol=1e-8)
