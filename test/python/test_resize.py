"""`tz.resize`, against PyTorch."""

import numpy as np
import pytest
from numpy_oracle import sample

import tazza as tz
from tazza.testing import check_grads

OPTIONS = [{"mode": "nearest"}] + [
    {"mode": mode, "align_corners": aligns, "antialias": averages}
    for mode in ("linear", "cubic")
    for aligns in (False, True)
    for averages in (False, True)
]
EACH_OPTION = pytest.mark.parametrize(
    "options", OPTIONS, ids=lambda o: "-".join(map(str, o.values()))
)


@EACH_OPTION
def test_it_agrees_with_pytorch(options):
    torch = pytest.importorskip("torch")

    def resize(x, like):
        return tz.resize(x, like.shape, **options)

    specs = tz.Spec((2, 3, "h", "w"), "float64"), tz.Spec(("a", "b"), "bool")
    dynamic = tz.parse(tz.jit(resize).lower(*specs).text()).resize
    mode = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}[options["mode"]]
    cases = [((7, 19), (16, 4)), ((1, 9), (3, 2)), ((12, 5), (4, 5)), ((6, 2), (1, 8))]
    for plane, sizes in cases:
        x = sample((2, 3, *plane), "float64")
        expected = torch.nn.functional.interpolate(
            torch.from_numpy(x), sizes, **options | {"mode": mode}
        )
        np.testing.assert_allclose(dynamic(x, np.empty(sizes, bool)), expected, atol=1e-12)
        if plane == cases[0][0]:
            np.testing.assert_allclose(tz.resize(x, sizes, **options), expected, atol=1e-12)


def test_elements_lie_at_their_centers(jit):
    x = np.arange(0, 50, 10, dtype=np.float32)
    assert jit(lambda x: tz.resize(x, 2))(x).tolist() == [7.5, 32.5]


def test_nearest_misses_no_tie(either_jit):
    y = either_jit(lambda x: tz.resize(x, 82, mode="nearest"))(np.arange(2, dtype=np.uint8))
    assert y.dtype == np.uint8
    assert y.tolist() == [0] * 41 + [1] * 41


def test_channels_may_be_last(either_jit):
    x = sample((2, 3, 4, 5, 6))
    y = either_jit(lambda x: tz.resize(x, 7, order="NHWC"))(np.moveaxis(x, 1, -1).copy())
    np.testing.assert_allclose(np.moveaxis(y, -1, 1), tz.resize(x, (7, 7, 7)), atol=1e-6)


def test_a_weight_of_zero_leaves_its_element_out():
    y = tz.resize(np.array([1, np.inf, 3]), 5, align_corners=True)
    assert y.tolist() == [1, np.inf, np.inf, np.inf, 3]


def test_dtypes():
    assert tz.resize(np.arange(3), 5).dtype == np.float64
    assert tz.resize(np.ones(3, np.float16), 5, mode="cubic").dtype == np.float16


@pytest.mark.parametrize("options", [OPTIONS[0], OPTIONS[1], OPTIONS[-3]])
def test_derivatives(options):
    check_grads(lambda x: tz.resize(x, (3, 9), **options), [sample((1, 2, 7, 4), "float64")], 1)


@pytest.mark.parametrize("antialias", [False, True])
def test_empty_axes(either_jit, antialias):
    resize = either_jit(lambda x: tz.resize(x, (0, 3), antialias=antialias))
    assert resize(sample((2, 4, 5))).shape == resize(sample((2, 0, 5))).shape == (2, 0, 3)
    with pytest.raises(ValueError, match="3 elements of none, on axis 2"):
        resize(sample((2, 4, 0)))


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ((2, -1), {}, "negative"),
        ((2, 2, 2), {}, r"shape \[4, 5\] to \[2, 2, 2\]"),
        (2, {"mode": "area"}, "nearest, linear, cubic"),
        (2, {"mode": "nearest", "antialias": True}, "antialias"),
    ],
)
def test_bad_options(sizes, options, message):
    with pytest.raises(ValueError, match=message):
        tz.resize(sample((4, 5)), sizes, **options)
